// From millimetres to the voxels of a grid whose axes lie along x, y and z, in the order of a NIfTI file.

/** Gives, for an axis and a place along it, what that adds to a voxel's number; NaN outside the grid.
 * @param {Grid} grid */
export function offsetFinder({ matrix, shape }) {
  const strides = [1, shape[0], shape[0] * shape[1]];
  const along = matrix.map((row) => row.findIndex((entry) => entry !== 0));
  return (/** @type {number} */ axis, /** @type {number} */ mm) => {
    const index = Math.round((mm - matrix[axis][3]) / matrix[axis][along[axis]]);
    return index >= 0 && index < shape[along[axis]] ? index * strides[along[axis]] : NaN;
  };
}

/** Gives the number of the voxel nearest to a point, or -1 outside the grid.
 * @param {Grid} grid
 * @returns {(x: number, y: number, z: number) => number} */
export function voxelFinder(grid) {
  const offset = offsetFinder(grid);
  return (x, y, z) => {
    const voxel = offset(0, x) + offset(1, y) + offset(2, z);
    return Number.isNaN(voxel) ? -1 : voxel;
  };
}

/** The distance between voxels along each axis.
 * @param {Grid} grid */
export const stepsOf = ({ matrix }) => matrix.map((row) => Math.hypot(...row.slice(0, 3)));

/** The centre of the voxel nearest to a point.
 * @type {(grid: Grid, point: Point) => Point} */
export const voxelCentre = (grid, point) =>
  stepsOf(grid).map((step, axis) => {
    const origin = grid.matrix[axis][3];
    return Number((origin + step * Math.round((point[axis] - origin) / step)).toFixed(3));
  });
