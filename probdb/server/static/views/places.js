// Where in the brain the rows of a result lie: at their coordinates, or over an atlas's regions.

import { fetchFrame, numberAt, numbersOf } from "../common/frame.js";
import { known } from "../common/known.js";
import { voxelFinder } from "./grid.js";

const REGION_VOXELS = "SELECT region, x, y, z FROM region_voxels WHERE strongest AND atlas = $atlas";

/** @typedef {object} Places
 * @property {(row: number) => Point | undefined} point A point among the row's voxels.
 * @property {(rows: Rows, rowAt: Int32Array) => void} mark Writes each row's number at its voxels. */

/** @type {(frame: Frame) => Promise<Places>} */
export const placesOf = async (frame) => {
  const find = voxelFinder(known.catalog.grid);
  const region = frame.named(frame.maps?.region);
  if (!region) {
    const [x, y, z] = (frame.axes ?? []).map(numbersOf);
    return {
      point: (row) => [x[row], y[row], z[row]],
      mark(rows, rowAt) {
        for (let at = 0; at < rows.length; at += 1) {
          const voxel = find(x[rows[at]], y[rows[at]], z[rows[at]]);
          if (voxel >= 0) rowAt[voxel] = rows[at];
        }
      },
    };
  }
  const atlas = await pointsOfRegions(frame.maps?.atlas);
  const points = (/** @type {number} */ row) => atlas.get(region.values[row]) ?? [];
  return {
    point: (row) => middleOf(points(row)),
    mark(rows, rowAt) {
      for (const row of rows) for (const [x, y, z] of points(row)) rowAt[find(x, y, z)] = row;
    },
  };
};

/** @param {string | null | undefined} atlas */
async function pointsOfRegions(atlas) {
  const voxels = await fetchFrame("sql?format=arrow", { sql: REGION_VOXELS, params: { atlas } });
  const [region, ...axes] = voxels.columns;
  const points = Array.from({ length: voxels.rows }, (_, row) => axes.map((axis) => numberAt(axis, row)));
  return Map.groupBy(points, (_, row) => region.values[row]);
}

/** The point nearest to the mean, which may itself lie outside a bent region.
 * @param {Point[]} points */
function middleOf(points) {
  const mean = [0, 1, 2].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
  const distance = (/** @type {Point} */ point) => Math.hypot(...point.map((mm, axis) => mm - mean[axis]));
  return points.reduce((best, point) => (distance(point) < distance(best) ? point : best), points[0]);
}
