// From millimetres to the voxels of a grid whose axes lie along x, y and z, in the order of a NIfTI file.

/** For each axis, a function that gives what a place along it adds to a voxel's number; NaN outside the grid.
 * @param {Grid} grid */
export function offsetFinders({ matrix, shape }) {
  const strides = [1, shape[0], shape[0] * shape[1]];
  return matrix.map((row) => {
    const along = row.findIndex((entry) => entry !== 0);
    const [origin, step, length, stride] = [row[3], row[along], shape[along], strides[along]];
    return (/** @type {number} */ mm) => {
      const index = Math.round((mm - origin) / step);
      return index >= 0 && index < length ? index * stride : NaN;
    };
  });
}

/** Gives the number of the voxel nearest to a point, or -1 outside the grid.
 * @param {Grid} grid
 * @returns {(x: number, y: number, z: number) => number} */
export function voxelFinder(grid) {
  const [ofX, ofY, ofZ] = offsetFinders(grid);
  return (x, y, z) => {
    const voxel = ofX(x) + ofY(y) + ofZ(z);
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
