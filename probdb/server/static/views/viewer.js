// Three slices through a point: the template, under a volume of shades. The left hemisphere is on the left.

/** @import { Volume } from "./template.js" */

import { element } from "../common/dom.js";
import { known } from "../common/known.js";
import { offsetFinders, stepsOf, voxelCentre } from "./grid.js";

/** The millimetres that are shown along x, y and z. The ends are edges of the template's voxels. */
const BOX = [
  [-81, 81],
  [-113, 81],
  [-73, 89],
];
const PLANES = [
  { name: "sagittal", across: 1, up: 2, through: 0 },
  { name: "coronal", across: 0, up: 2, through: 1 },
  { name: "axial", across: 0, up: 1, through: 2 },
];
/** @type {Record<string, [axis: number, steps: number]>} */
const MOVES = {
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  ArrowDown: [1, -1],
  ArrowUp: [1, 1],
  PageDown: [2, -1],
  PageUp: [2, 1],
};

/** @param {(byte: number) => number[]} colour Red, green, blue and opacity. */
const palette = (colour) =>
  new Uint32Array(
    Uint8ClampedArray.from(Array.from({ length: 256 }, (_, byte) => colour(byte)).flat()).buffer,
  );

/** @type {(from: number[], to: number[], share: number) => number[]} */
const blend = (from, to, share) => [...from.map((part, at) => part + share * (to[at] - part)), 255];

const GREYS = palette((byte) => blend([0, 0, 0], [255, 255, 255], (byte - 50) / 240));
// Shade 0 is clear; 1 to 127 run from blue to cyan, and 128 to 255 from red to yellow.
const SHADES = palette((shade) => {
  if (shade >= 128) return blend([200, 30, 30], [255, 240, 80], (shade - 128) / 127);
  return shade ? blend([30, 70, 220], [150, 240, 255], (shade - 1) / 126) : [0, 0, 0, 0];
});

/** @type {(isPositive: boolean, strength: number) => number} `strength` runs from 0 to 1. */
export const shadeOf = (isPositive, strength) =>
  isPositive ? 128 + Math.round(127 * strength) : 1 + Math.round(126 * strength);

export class Viewer {
  onMove = () => {};
  /** Called when the pointer is released, and on Enter.
   * @type {(event: UIEvent) => void} */
  onPick = () => {};
  #point = [0, -18, 8];
  #template;
  /** @type {Volume | null} */
  #shades = null;
  #slices = PLANES.map((plane) => this.#slice(plane));
  legend = element("div", { class: "legend" });
  element = element(
    "div",
    {
      class: "viewer",
      tabindex: 0,
      role: "application",
      "aria-label": "Brain. The arrow keys, Page Up and Page Down move the crosshair.",
      onkeydown: (/** @type {KeyboardEvent} */ event) => this.#press(event),
    },
    element(
      "div",
      { class: "slices" },
      this.#slices.map((slice) => slice.box),
      this.legend,
    ),
  );

  /** @param {Volume} template */
  constructor(template) {
    this.#template = template;
    this.#draw();
  }

  /** @param {Uint8Array} voxels A shade for each voxel of the database's grid. */
  show(voxels) {
    this.#shades = { grid: known.catalog.grid, voxels };
    this.#draw();
  }

  /** Always the centre of a voxel. */
  get point() {
    return voxelCentre(known.catalog.grid, this.#point);
  }

  set point(point) {
    this.#point = point.map((mm, axis) => Math.max(BOX[axis][0] + 1, Math.min(BOX[axis][1] - 1, mm)));
    this.#draw();
    this.onMove();
  }

  /** @param {(typeof PLANES)[0]} plane */
  #slice(plane) {
    const [anatomy, overlay] = [element("canvas"), element("canvas", { class: "overlay" })];
    const caption = element("span", { class: "caption" });
    const side = plane.across === 0 && element("span", { class: "side" }, "L");
    const hairs = ["upright", "level"].map((kind) => element("i", { class: `hair ${kind}` }));
    const box = element("div", { class: `slice ${plane.name}` }, anatomy, overlay, hairs, caption, side);
    const follow = (/** @type {PointerEvent} */ event) => {
      const { left, bottom, width, height } = box.getBoundingClientRect();
      const [across, up] = [(event.clientX - left) / width, (bottom - event.clientY) / height];
      this.point = this.point
        .with(plane.across, mmAt(plane.across, across))
        .with(plane.up, mmAt(plane.up, up));
    };
    box.onpointerdown = (event) => {
      if (event.button !== 0) return;
      box.setPointerCapture(event.pointerId);
      follow(event);
    };
    box.onpointermove = (event) => box.hasPointerCapture(event.pointerId) && follow(event);
    box.onpointerup = (event) => event.button === 0 && this.onPick(event);
    box.onwheel = (event) => {
      if (document.activeElement !== this.element) return; // else the wheel scrolls the page
      event.preventDefault();
      this.#step(plane.through, -Math.sign(event.deltaY));
    };
    return { plane, box, anatomy, overlay, caption };
  }

  #draw() {
    const { point } = this;
    for (const { plane, box, anatomy, overlay, caption } of this.#slices) {
      const depth = point[plane.through];
      paint(anatomy, this.#template, GREYS, plane, depth, 2);
      if (this.#shades) paint(overlay, this.#shades, SHADES, plane, depth, 1);
      box.style.setProperty("--across", `${100 * shareAt(plane.across, point[plane.across])}%`);
      box.style.setProperty("--up", `${100 * shareAt(plane.up, point[plane.up])}%`);
      caption.textContent = `${"xyz"[plane.through]} = ${depth}`.replace("-", "−");
    }
  }

  /** @type {(axis: number, steps: number) => void} */
  #step(axis, steps) {
    this.point = this.point.with(axis, this.point[axis] + steps * stepsOf(known.catalog.grid)[axis]);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") this.onPick(event);
    if (!(event.key in MOVES)) return;
    event.preventDefault();
    this.#step(...MOVES[event.key]);
  }
}

/** @type {(axis: number, share: number) => number} */
const mmAt = (axis, share) => BOX[axis][0] + share * (BOX[axis][1] - BOX[axis][0]);

/** @type {(axis: number, mm: number) => number} */
const shareAt = (axis, mm) => (mm - BOX[axis][0]) / (BOX[axis][1] - BOX[axis][0]);

/** @type {(canvas: HTMLCanvasElement, volume: Volume, colours: Uint32Array, plane: (typeof PLANES)[0],
 *     depth: number, pixelMm: number) => void} */
const paint = (canvas, { grid, voxels }, colours, plane, depth, pixelMm) => {
  const offsets = offsetFinders(grid);
  const [columns, lines] = [plane.across, plane.up].map((axis) => {
    const length = (BOX[axis][1] - BOX[axis][0]) / pixelMm;
    return Array.from({ length }, (_, pixel) => offsets[axis](mmAt(axis, (pixel + 0.5) / length)));
  });
  const image = new ImageData(columns.length, lines.length);
  const pixels = new Uint32Array(image.data.buffer);
  let pixel = 0;
  for (const line of lines.reverse()) {
    const start = line + offsets[plane.through](depth);
    for (const column of columns) pixels[pixel++] = colours[start + column >= 0 ? voxels[start + column] : 0];
  }
  Object.assign(canvas, { width: image.width, height: image.height });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
};

/** Fields for the crosshair's x, y and z. `update` makes them follow it.
 * @param {Viewer} viewer */
export function coordinateFields(viewer) {
  const inputs = stepsOf(known.catalog.grid).map((step) =>
    element("input", { type: "number", step, onchange: jump }),
  );
  function jump() {
    viewer.point = inputs.map((input) => input.valueAsNumber || 0);
  }
  return {
    labels: inputs.map((input, axis) => element("label", {}, "xyz"[axis], input)),
    update() {
      for (const [axis, mm] of viewer.point.entries()) inputs[axis].value = String(mm);
    },
  };
}
