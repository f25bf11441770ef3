// Where in the brain the rows of a result lie: at their coordinates, or over an atlas's regions.

import { fetchFrame, numberAt } from "../common/frame.js";
import { known } from "../common/known.js";
import { voxelFinder } from "./grid.js";

const REGION_VOXELS = "SELECT region, x, y, z FROM region_voxels WHERE strongest AND atlas = $atlas";

/** @typedef {object} Places
 * @property {(row: number) => Point | undefined} point A point among the row's voxels.
 * @property {(row: number, rowAt: Int32Array) => void} mark Writes the row's number at each of its voxels. */

/** @type {(frame: Frame) => Promise<Places>} */
export const placesOf = async (frame) => {
  const find = voxelFinder(known.catalog.grid);
  const region = frame.named(frame.maps?.region);
  if (!region) {
    const [x, y, z] = frame.axes ?? [];
    return {
      point: (row) => [x, y, z].map((axis) => numberAt(axis, row)),
      mark(row, rowAt) {
        const voxel = find(numberAt(x, row), numberAt(y, row), numberAt(z, row));
        if (voxel >= 0) rowAt[voxel] = row;
      },
    };
  }
  const atlas = await pointsOfRegions(frame.maps?.atlas);
  const points = (/** @type {number} */ row) => atlas.get(region.values[row]) ?? [];
  return {
    point: (row) => middleOf(points(row)),
    mark(row, rowAt) {
      for (const [x, y, z] of points(row)) rowAt[find(x, y, z)] = row;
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
