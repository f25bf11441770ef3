// Where in the brain the rows of a result lie: at their coordinates, or over an atlas's regions.

import { fetchBytes } from "./api.js";
import { allRows, inFull, numberAt, readFrame, sortRows } from "./frame.js";

const MOST_MAPS = 2000;
const atlases = new Map(); // by the database's version

/** The number of the voxel nearest to a point, in the order of a NIfTI file; -1 outside the grid. */
export function voxelFinder({ matrix, shape }) {
  const strides = [1, shape[0], shape[0] * shape[1]];
  const along = matrix.map((row) => row.findIndex((entry) => entry !== 0));
  return (point) => {
    let voxel = 0;
    for (let axis = 0; axis < 3; axis += 1) {
      const index = Math.round((point[axis] - matrix[axis][3]) / matrix[axis][along[axis]]);
      if (!(index >= 0 && index < shape[along[axis]])) return -1;
      voxel += index * strides[along[axis]];
    }
    return voxel;
  };
}

/** The centre of the voxel nearest to a point. */
export function voxelCentre({ matrix }, point) {
  return matrix.map((row, axis) => {
    const step = row.find((entry) => entry !== 0);
    return row[3] + step * Math.round((point[axis] - row[3]) / step);
  });
}

/** The column that names regions, if there is one. Of two, it is the one with more of them. */
export function regionColumn(frame, regions) {
  const known = new Set(regions);
  const fitting = frame.columns.filter(
    (c) => !c.isNumber && frame.rows && c.values.every((v) => known.has(v)),
  );
  return fitting.sort((a, b) => new Set(b.values).size - new Set(a.values).size)[0];
}

/** Gives each row's `voxels`, a `point` among them, and the rows of each of the `maps`, by its label. */
export async function placesOf(frame, region, catalog) {
  const find = voxelFinder(catalog.grid);
  if (frame.axes) {
    const point = (row) => frame.axes.map((axis) => numberAt(axis, row));
    const numbers = Int32Array.from(allRows(frame), (row) => find(point(row)));
    const voxels = (row) => (numbers[row] < 0 ? [] : [numbers[row]]);
    return { point, voxels, maps: mapsOf(frame, frame.axes, (row) => (numbers[row] < 0 ? -1 - row : numbers[row])) };
  }
  const all = await regionsOfAtlases(catalog, find);
  const fitting = [...all.keys()].filter((name) => region.values.some((value) => all.get(name).has(value)));
  const share = (name) => region.values.filter((value) => all.get(name).has(value)).length;
  const best = fitting.sort((a, b) => share(b) - share(a))[0];
  const atlas = all.get(fitting.includes(frame.provenance.atlas) ? frame.provenance.atlas : best);
  const regionAt = (row) => atlas?.get(region.values[row]) ?? { voxels: [], points: [] };
  return {
    point: (row) => middleOf(regionAt(row).points),
    voxels: (row) => regionAt(row).voxels,
    maps: mapsOf(frame, [region], (row) => region.values[row]),
  };
}

/** The maps are the volumes of the result's NIfTI image, in their order: see key_columns in render/maps.py. */
function mapsOf(frame, placing, placeOf) {
  const rows = allRows(frame);
  const others = frame.columns.filter((c) => !placing.includes(c) && !c.isMeasure && c !== frame.usual);
  const isNaming = (column) => !column.isNumber && (column.role === "key" || !frame.usual);
  const lateness = (column) => 2 * (column.role === "value") + !column.isInteger;
  const spare = others.filter((column) => !isNaming(column)).sort((a, b) => lateness(a) - lateness(b));
  const blends = (members) => new Set(Array.from(members, placeOf)).size < members.length;
  const inOrder = () => others.filter((column) => !spare.includes(column));
  let maps = grouped(rows, inOrder());
  while (spare.length && maps.size <= MOST_MAPS && [...maps.values()].some(blends)) {
    spare.shift();
    maps = grouped(rows, inOrder());
  }
  const isList = maps.size > MOST_MAPS || maps.size > rows.length / 2; // such as peaks with their studies
  if (isList) return grouped(rows, []);
  const labels = new Map([...maps].map(([label, members]) => [members[0], label]));
  const firsts = inOrder().reduceRight((sorted, key) => sortRows(sorted, key, false, true), [...labels.keys()]);
  return new Map(firsts.map((row) => [labels.get(row), maps.get(labels.get(row))]));
}

function grouped(rows, keys) {
  if (!keys.length) return new Map([["", rows]]);
  const maps = new Map();
  for (const row of rows) {
    const label = keys.map((key) => inFull(key.values[row])).join(", ");
    if (!maps.has(label)) maps.set(label, []);
    maps.get(label).push(row);
  }
  return maps;
}

async function regionsOfAtlases(catalog, find) {
  if (!atlases.has(catalog.version)) {
    const sql = "SELECT atlas, region, x, y, z FROM region_voxels WHERE strongest";
    const frame = readFrame(await fetchBytes("sql?format=arrow", { sql }));
    const found = new Map();
    for (const row of allRows(frame)) {
      const [atlas, region, ...point] = frame.columns.map((column) => column.values[row]);
      if (!found.has(atlas)) found.set(atlas, new Map());
      if (!found.get(atlas).has(region)) found.get(atlas).set(region, { voxels: [], points: [] });
      found.get(atlas).get(region).voxels.push(find(point));
      found.get(atlas).get(region).points.push(point);
    }
    atlases.clear();
    atlases.set(catalog.version, found);
  }
  return atlases.get(catalog.version);
}

/** The point nearest to the mean, which may itself lie outside a bent region. */
function middleOf(points) {
  const mean = [0, 1, 2].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
  const distance = (point) => Math.hypot(...point.map((mm, axis) => mm - mean[axis]));
  return points.reduce((best, point) => (distance(point) < distance(best) ? point : best), points[0]);
}
