// The MNI152 template, on which maps are drawn. The server sends it as a NIfTI image of bytes.

import { request } from "../common/api.js";

/** A byte for each voxel of a grid.
 * @typedef {{grid: Grid, voxels: Uint8Array}} Volume */

const [SHAPE_AT, DATA_OFFSET_AT, AFFINE_AT] = [42, 108, 280]; // bytes into the header

/** @type {Promise<Volume> | null} */
let loading = null;

export function template() {
  loading ??= load().catch((error) => {
    loading = null;
    throw error;
  });
  return loading;
}

async function load() {
  const { body } = await request("template");
  const file = await new Response(body?.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
  const [start] = new Float32Array(file, DATA_OFFSET_AT, 1);
  const matrix = [0, 1, 2].map((row) => [...new Float32Array(file, AFFINE_AT + 16 * row, 4)]);
  return {
    grid: { matrix, shape: [...new Int16Array(file, SHAPE_AT, 3)] },
    voxels: new Uint8Array(file, start),
  };
}
