// The map of a result: the choice of column, threshold and evidence, and what lies under the crosshair.

import { chooser, element, notice } from "./dom.js";
import { GRADES, counted, gradeClass, inShort, numberAt, strengthOf } from "./frame.js";
import { placesOf, voxelCentre, voxelFinder } from "./places.js";

const Z_THRESHOLD = 3.1; // a one-sided p of 0.001
const SHOWN_SHARE = 0.1;

let viewer = null;
let started = null;

/** Gives the column that is shown, and a way to go to a row. */
export async function showMap(panel, frame, region, catalog) {
  const places = await placesOf(frame, region, catalog);
  const { Viewer } = await import("./viewer.js");
  if (!panel.isConnected) return null; // a later result has taken its place
  const controls = element("div", { class: "bar" });
  const readout = element("div", { class: "bar readout" });
  viewer ??= new Viewer();
  panel.replaceChildren(controls, viewer.frame, readout);
  try {
    await (started ??= viewer.start());
  } catch (error) {
    viewer = started = null;
    panel.replaceChildren(notice(`The viewer, which needs WebGL 2, could not start: ${error.message}`));
    return null;
  }
  const map = new BrainMap(frame, region, places, catalog.grid, controls, readout);
  await map.reset();
  return map;
}

class BrainMap {
  #frame;
  #region;
  #places;
  #grid;
  #label;
  #leastGrade = 0;
  #rowAt;
  #top = 1;
  #threshold = element("input", { type: "number", min: 0, step: "any", onchange: () => this.#paint() });
  #slider = element("input", { type: "range", min: 0, max: 1, step: 0.01, "aria-label": "Threshold slider" });
  #mapChooser = element("span");
  #legend = element("span", { class: "legend" });
  #values = element("span", { role: "status" });
  #coordinates = [..."xyz"].map(() =>
    element("input", { type: "number", step: 2, onchange: () => this.#jump() }),
  );

  constructor(frame, region, places, grid, controls, readout) {
    [this.#frame, this.#region, this.#places, this.#grid] = [frame, region, places, grid];
    this.column = frame.usual;
    [this.#label] = places.maps.keys();
    this.#slider.oninput = () => (this.#threshold.value = rounded(this.#slider.value * this.#top));
    this.#slider.onchange = () => this.#paint();
    controls.append(...this.#choosers());
    const labelled = this.#coordinates.map((input, axis) => element("label", {}, "xyz"[axis], input));
    const toPeak = element("button", { onclick: () => this.#goToPeak() }, "Go to peak");
    readout.append(...labelled, toPeak, this.#values, this.#legend);
    viewer.onMove = () => this.#read();
  }

  /** A threshold that suits the column, and the crosshair at its peak. */
  async reset() {
    const sizes = Float64Array.from(this.#rows, (row) => Math.abs(this.#value(row)))
      .filter(Number.isFinite)
      .sort();
    this.#top = sizes.at(-1) || 1;
    const isZ = this.column?.measure === "z_score" && this.#top > Z_THRESHOLD;
    const usual =
      this.#region || sizes.length < 5000 ? 0 : sizes[Math.floor(sizes.length * (1 - SHOWN_SHARE))];
    this.#threshold.value = isZ ? Z_THRESHOLD : usual < this.#top ? rounded(usual) : 0;
    await this.#paint();
    this.#goToPeak();
  }

  async goTo(row) {
    const [label] = [...this.#places.maps].find(([, rows]) => rows.includes(row));
    if (label !== this.#label) {
      this.#label = label;
      this.#showMapChooser();
      await this.reset();
    }
    this.#moveTo(row);
    viewer.focus();
  }

  get #rows() {
    return this.#places.maps.get(this.#label);
  }

  #value(row) {
    if (!this.column) return 1;
    const value = numberAt(this.column, row);
    if (this.column.measure === "log10_p") return -value;
    return this.column.isP ? -Math.log10(value) : value;
  }

  #choosers() {
    const { numbers, find } = this.#frame;
    const names = numbers.map(({ name, measure, isP }) =>
      measure === "log10_p" ? `−${name}` : isP ? `−log10 ${name}` : name,
    );
    const column = chooser("Column", names, numbers.indexOf(this.column), (at) => {
      this.column = numbers[at];
      this.reset();
    });
    const grades = ["any", ...GRADES.slice(1).map((grade) => `at least ${grade}`)];
    const evidence = chooser("Evidence", grades, 0, (at) => {
      this.#leastGrade = at;
      this.#paint();
    });
    this.#showMapChooser();
    const threshold = element("label", {}, "Threshold", this.#threshold);
    const all = [
      this.#mapChooser,
      this.column && column,
      threshold,
      this.#slider,
      find("grade") && evidence,
    ];
    return all.filter(Boolean);
  }

  #showMapChooser() {
    const labels = [...this.#places.maps.keys()];
    const list = chooser("Map of", labels, labels.indexOf(this.#label), (at) => {
      this.#label = labels[at];
      this.reset();
    });
    this.#mapChooser.replaceChildren(list);
    this.#mapChooser.hidden = labels.length === 1;
  }

  async #paint() {
    const threshold = Math.abs(this.#threshold.valueAsNumber) || 0;
    const grade = this.#frame.find("grade");
    const size = this.#grid.shape.reduce((product, length) => product * length);
    const shades = new Uint8Array(size);
    const shown = { positive: 0, negative: 0 };
    this.#rowAt = new Int32Array(size).fill(-1);
    for (const row of this.#rows) {
      const value = this.#value(row);
      const isGraded = !this.#leastGrade || strengthOf(grade.values[row]) >= this.#leastGrade;
      const isShown = value !== 0 && Math.abs(value) >= threshold && isGraded;
      const strength =
        this.#top > threshold ? Math.min(1, (Math.abs(value) - threshold) / (this.#top - threshold)) : 1;
      for (const voxel of this.#places.voxels(row)) {
        this.#rowAt[voxel] = row;
        if (isShown) shades[voxel] = (value > 0 ? 130 : 3) + Math.round(122 * strength);
      }
      if (isShown) shown[value > 0 ? "positive" : "negative"] += 1;
    }
    this.#slider.value = threshold / this.#top;
    await viewer.show(shades, this.#grid);
    this.#showLegend(threshold, shown);
  }

  #showLegend(threshold, { positive, negative }) {
    const ramp = (kind, from, to) => [`${rounded(from)}`, element("i", { class: kind }), `${rounded(to)}`];
    const count = counted(positive + negative, this.#region ? "region" : "voxel");
    const parts = [
      negative > 0 && element("span", {}, ramp("cold", -this.#top, -threshold)),
      positive > 0 && element("span", {}, ramp("warm", threshold, this.#top)),
      element("span", { class: "quiet" }, `${count} shown`),
    ];
    this.#legend.replaceChildren(...parts.filter(Boolean));
  }

  /** To the highest value or, in a map with none above 0, to the lowest. */
  #goToPeak() {
    const sign = this.#rows.some((row) => this.#value(row) > 0) ? 1 : -1;
    const height = (row) => (Number.isNaN(this.#value(row)) ? -Infinity : sign * this.#value(row));
    this.#moveTo(this.#rows.reduce((best, row) => (height(row) > height(best) ? row : best)));
  }

  #moveTo(row) {
    const point = this.#places.point(row);
    viewer.point = point?.every(Number.isFinite) ? point : viewer.point;
  }

  #jump() {
    viewer.point = this.#coordinates.map((input) => input.valueAsNumber || 0);
  }

  #read() {
    const point = voxelCentre(this.#grid, viewer.point);
    this.#coordinates.forEach((input, axis) => (input.value = Number(point[axis].toFixed(2))));
    const row = this.#rowAt?.[voxelFinder(this.#grid)(point)] ?? -1;
    if (row < 0) return this.#values.replaceChildren(element("span", { class: "quiet" }, "No row here"));
    const frame = this.#frame;
    const labels = frame.columns.filter((column) => column.role === "label");
    const measures = ["prob", "z_score", "q_value", "grade"].map((measure) => frame.find(measure));
    const columns = new Set([this.#region, ...labels, this.column, ...measures]);
    const described = [...columns].filter(Boolean).map((column) => {
      const [name, value] = [column.name, inShort(column.values[row])];
      if (column.role === "grade") {
        return element("span", { class: `grade ${gradeClass(frame, column, row)}` }, value);
      }
      return element("span", {}, element("span", { class: "quiet" }, `${name} `), value);
    });
    this.#values.replaceChildren(...described);
  }
}

const rounded = (value) => Number(value.toPrecision(3));
