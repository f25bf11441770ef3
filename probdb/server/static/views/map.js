// The map of a result: the choice of column, threshold and evidence, and what lies under the crosshair.

/** @import { Places } from "./places.js" */

import { button, chooser, element, fill, quiet } from "../common/dom.js";
import { counted, inShort } from "../common/format.js";
import { allRows, numbersOf } from "../common/frame.js";
import { gradeBadge, gradesForAnEffect, strengthOf } from "../common/grades.js";
import { known } from "../common/known.js";
import { voxelFinder } from "./grid.js";
import { placesOf } from "./places.js";
import { template } from "./template.js";
import { coordinateFields, shadeOf, Viewer } from "./viewer.js";

const Z_THRESHOLD = 3.1; // a one-sided p of 0.001
const SHOWN_SHARE = 0.1;
const FEW_ROWS = 5000;

/** `titles` names the columns that may be chosen; by default, all numbers can be.
 * @type {(frame: Frame, titles?: Record<string, string>) => Promise<BrainMap>} */
export const mapOf = async (frame, titles) => {
  const [places, anatomy] = await Promise.all([placesOf(frame), template()]);
  return new BrainMap(frame, places, new Viewer(anatomy), titles);
};

export class BrainMap {
  #frame;
  #places;
  #map = 0;
  #leastGrade = 0;
  /** The rows of the chosen map, and the one at each voxel or -1.
   * @type {Rows} */
  #rows = new Uint32Array();
  #rowAt = new Int32Array();
  /** The chosen column as it is drawn, and its largest size in any of the maps.
   * @type {Float64Array} */
  #heights = new Float64Array(0);
  #top = 1;
  #isClipped = false;
  #threshold = element("input", { type: "number", min: 0, step: "any", onchange: () => this.#paint() });
  #slider = element("input", { type: "range", min: 0, max: 1, step: 0.01, "aria-label": "Threshold slider" });
  #mapChooser = element("span");
  #values = element("span", { class: "values", role: "status" });
  #coordinates;
  /** @type {Column | undefined} */
  column;
  onMove = () => {};

  /** @param {Frame} frame
   * @param {Places} places
   * @param {Viewer} viewer
   * @param {Record<string, string>} [titles] */
  constructor(frame, places, viewer, titles) {
    this.#frame = frame;
    this.#places = places;
    this.viewer = viewer;
    this.#coordinates = coordinateFields(viewer);
    const toPeak = button("Go to peak", () => this.#goToPeak());
    this.readout = element("div", { class: "bar readout" }, this.#coordinates.labels, toPeak, this.#values);
    const controls = element("div", { class: "bar" }, this.#controls(titles));
    this.element = element("div", { class: "map" }, controls, viewer.element, this.readout);
    viewer.onMove = () => this.#read();
    this.#chooseMap(0);
    this.#chooseColumn(frame.usual);
    this.#goToPeak();
  }

  /** @param {number} row */
  goTo(row) {
    this.#chooseMap(Number(this.#frame.mapOfRow?.[row] ?? 0));
    this.#paint();
    this.#moveTo(row);
    this.viewer.element.focus();
  }

  /** @param {Record<string, string>} [titles] */
  #controls(titles) {
    const { numbers, maps, usual, find } = this.#frame;
    const columns = numbers.filter(({ name }) => (titles ? name in titles : !maps?.keys.includes(name)));
    const names = columns.map(
      ({ name, measure, isP }) =>
        titles?.[name] ?? (measure === "log10_p" ? `−${name}` : isP ? `−log10 ${name}` : name),
    );
    const grades = gradesForAnEffect().map((grade, strength) => (strength ? `at least ${grade}` : "any"));
    this.#slider.oninput = () => {
      this.#threshold.value = String(rounded(this.#slider.valueAsNumber * this.#top));
      this.#paint();
    };
    return [
      this.#mapChooser,
      usual && chooser("Column", names, columns.indexOf(usual), (at) => this.#chooseColumn(columns[at])),
      element("label", {}, "Threshold", this.#threshold),
      this.#slider,
      find("grade") &&
        chooser("Evidence", grades, 0, (at) => {
          this.#leastGrade = at;
          this.#paint();
        }),
    ];
  }

  /** The threshold, the colours and the crosshair stay, so that maps can be compared.
   * @param {number} map */
  #chooseMap(map) {
    const { mapOfRow, maps } = this.#frame;
    this.#map = map;
    this.#rows = mapOfRow
      ? allRows(this.#frame).filter((row) => mapOfRow[row] === map)
      : allRows(this.#frame);
    this.#rowAt = new Int32Array(known.catalog.grid.shape.reduce((size, length) => size * length)).fill(-1);
    this.#places.mark(this.#rows, this.#rowAt);
    const list = chooser("Map of", maps?.labels ?? [], this.#map, (at) => {
      this.#chooseMap(at);
      this.#paint();
      this.#mapChooser.querySelector("select")?.focus();
    });
    fill(this.#mapChooser, list).hidden = !mapOfRow;
  }

  /** @param {Column | undefined} column Without one, the map is a mask. */
  #chooseColumn(column) {
    this.column = column;
    const { heights, largest, zeros } = heightsOf(column, this.#frame.rows);
    this.#heights = heights;
    // A seed would outshine its network.
    this.#top = this.#frame.provenance.largest_beyond_seed?.[column?.name ?? ""] || largest || 1;
    this.#isClipped = largest > this.#top * 1.001;
    const isThresholded = zeros > heights.length / 4;
    this.#threshold.value = String(isThresholded ? 0 : this.#usualThreshold());
    this.#paint();
  }

  #usualThreshold() {
    if (this.column?.measure === "z_score" && this.#top > Z_THRESHOLD) return Z_THRESHOLD;
    if (this.#frame.maps?.region || this.#rows.length < FEW_ROWS) return 0;
    const stride = Math.ceil(this.#heights.length / 20_000);
    const sizes = this.#heights.filter((height, row) => row % stride === 0 && Number.isFinite(height));
    sizes.set(sizes.map(Math.abs).sort());
    const size = sizes[Math.floor(sizes.length * (1 - SHOWN_SHARE))];
    return size < this.#top ? rounded(size) : 0;
  }

  #paint() {
    const threshold = Math.abs(this.#threshold.valueAsNumber) || 0;
    const grade = this.#frame.find("grade");
    const shades = new Uint8Array(this.#frame.rows);
    let [positive, negative] = [0, 0];
    const [rows, heights] = [this.#rows, this.#heights];
    for (let at = 0; at < rows.length; at += 1) {
      const row = rows[at];
      const height = heights[row];
      if (height === 0 || !(Math.abs(height) >= threshold)) continue;
      if (this.#leastGrade && (strengthOf(grade?.values[row]) ?? 0) < this.#leastGrade) continue;
      const strength = this.#top > threshold ? (Math.abs(height) - threshold) / (this.#top - threshold) : 1;
      shades[row] = shadeOf(height > 0, Math.min(1, strength));
      if (height > 0) positive += 1;
      else negative += 1;
    }
    this.#slider.value = String(threshold / this.#top);
    const [rowAt, voxels] = [this.#rowAt, new Uint8Array(this.#rowAt.length)];
    for (let voxel = 0; voxel < voxels.length; voxel += 1)
      if (rowAt[voxel] >= 0) voxels[voxel] = shades[rowAt[voxel]];
    this.viewer.show(voxels);
    fill(
      this.viewer.legend,
      negative > 0 &&
        ramp("cold", `${this.#isClipped ? "≤ " : ""}${rounded(-this.#top)}`, `${rounded(-threshold)}`),
      positive > 0 &&
        ramp("warm", `${rounded(threshold)}`, `${this.#isClipped ? "≥ " : ""}${rounded(this.#top)}`),
      quiet(`${counted(positive + negative, this.#frame.maps?.region ? "region" : "voxel")} shown`),
    );
    this.#read();
  }

  /** To the largest value of either sign. A Bayes factor's peak is its highest value. */
  #goToPeak() {
    const isOneSided = ["log10_bfb", "log10_jab"].includes(this.column?.measure ?? "");
    let [peak, largest] = [this.#rows[0], -Infinity];
    for (let at = 0; at < this.#rows.length; at += 1) {
      const row = this.#rows[at];
      const size = isOneSided ? this.#heights[row] : Math.abs(this.#heights[row]);
      if (size > largest) [peak, largest] = [row, size];
    }
    if (largest !== 0) this.#moveTo(peak);
  }

  /** @param {number} row */
  #moveTo(row) {
    const point = this.#places.point(row);
    if (point?.every(Number.isFinite)) this.viewer.point = point;
  }

  #read() {
    const frame = this.#frame;
    const [x, y, z] = this.viewer.point;
    const row = this.#rowAt[voxelFinder(known.catalog.grid)(x, y, z)] ?? -1;
    const labels = frame.columns.filter((column) => column.role === "label");
    const measures = ["prob", "z_score", "q_value", "p_fwe", "grade"].map((measure) => frame.find(measure));
    const columns = [...new Set([frame.named(frame.maps?.region), ...labels, this.column, ...measures])];
    const describe = (/** @type {Column | undefined} */ column) =>
      column?.role === "grade"
        ? gradeBadge(frame, column, row)
        : column && element("span", {}, quiet(`${column.name} `), inShort(column.values[row]));
    fill(this.#values, row < 0 ? quiet("No value here") : columns.map(describe));
    this.#coordinates.update();
    this.onMove();
  }
}

/** p and q values are drawn as −log10, so that the strongest is the highest.
 * @type {(column: Column | undefined, rows: number) => {heights: Float64Array, largest: number, zeros: number}} */
const heightsOf = (column, rows) => {
  const heights = column ? numbersOf(column) : new Float64Array(rows).fill(1);
  const isLogarithm = column?.measure === "log10_p";
  let [largest, zeros] = [0, 0];
  for (let row = 0; row < rows; row += 1) {
    if (column?.isP) heights[row] = isLogarithm ? -heights[row] : -Math.log10(heights[row]);
    const size = Math.abs(heights[row]);
    if (size > largest && size < Infinity) largest = size;
    if (size === 0) zeros += 1;
  }
  return { heights, largest, zeros };
};

/** @param {number} value */
const rounded = (value) => Number(value.toPrecision(3));

/** @type {(kind: string, from: string, to: string) => HTMLElement} */
const ramp = (kind, from, to) => element("span", {}, from, element("i", { class: kind }), to);
