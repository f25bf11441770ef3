// A plot of one column: the leading rows as bars, a curve over a number, or a histogram.

/** @import { Plot } from "./bars.js" */

import { chooser, element, fill, notice, shape } from "../common/dom.js";
import { counted } from "../common/format.js";
import { allRows, numberAt, sortRows } from "../common/frame.js";
import { chart, scale, xAxis, yAxis } from "./axes.js";
import { bars, intervalOf, MOST_BARS } from "./bars.js";

const WIDEST = 960;
const MOST_POINTS = 2000;
const BINS = 60;
const [LEFT, RIGHT_MARGIN, TOP, BOTTOM] = [70, 20, 15, 320];

/** @param {Frame} frame */
export function plotOf(frame) {
  let column = frame.usual;
  if (!frame.rows || !column) return notice("A plot needs rows and a column of numbers.");
  const keys = frame.columns.filter((each) => !each.isMeasure && each !== frame.usual);
  const isCurve = keys.length === 1 && keys[0].isNumber && frame.rows <= MOST_POINTS;
  const kinds = Object.entries({
    "Leading rows": bars,
    Histogram: histogram,
    ...(isCurve && { [`By ${keys[0].name}`]: curve }),
  });
  let kind = isCurve ? 2 : frame.axes && frame.rows > MOST_BARS ? 1 : 0;
  let width = 0;

  const figure = element("div", { class: "figure", tabindex: 0, role: "group", "aria-label": "Plot" });
  function draw() {
    const shown = /** @type {Column} */ (column);
    const rows = allRows(frame).filter((row) => Number.isFinite(numberAt(shown, row)));
    const plot = { frame, column: shown, rows, keys, width };
    fill(figure, rows.length ? kinds[kind][1](plot) : notice("No value is finite."));
  }
  new ResizeObserver(([{ contentRect }]) => {
    const fitting = Math.min(WIDEST, Math.floor(contentRect.width));
    if (!fitting || fitting === width) return;
    width = fitting;
    draw();
  }).observe(figure);

  const names = frame.numbers.map(
    (each) => each.name + (intervalOf(frame, each).length ? ", with intervals" : ""),
  );
  const columnChooser = chooser("Column", names, frame.numbers.indexOf(column), (at) => {
    column = frame.numbers[at];
    draw();
  });
  const titles = kinds.map(([title]) => title);
  const kindChooser = chooser("Show", titles, kind, (at) => {
    kind = at;
    draw();
  });
  const controls = element("div", { class: "bar" }, columnChooser, kindChooser);
  return element("div", { class: "plot" }, controls, figure);
}

/** @param {Plot} plot */
function curve({ column, rows, keys: [across], width }) {
  const placed = [...sortRows(rows, across, false)].filter((row) => Number.isFinite(numberAt(across, row)));
  const [xs, ys] = [across, column].map((each) => placed.map((row) => numberAt(each, row)));
  const [x, y] = [scale(xs, LEFT, width - RIGHT_MARGIN), scale([0, ...ys], BOTTOM, TOP)];
  const points = xs.map((value, place) => [x(value), y(ys[place])]);
  const dots = points.map(([cx, cy]) => shape("circle", { class: "mark", cx, cy, r: 3.5 }));
  const line = shape("polyline", { class: "line", points: points.join(" ") });
  const axes = [xAxis(x, TOP, BOTTOM, across.name), yAxis(y, x.start, x.end, column.name)];
  return [chart(width, BOTTOM, `${column.name} by ${across.name}`, axes, line, dots)];
}

/** @param {Plot} plot */
function histogram({ column, rows, width }) {
  const values = Float64Array.from(rows, (row) => numberAt(column, row));
  const x = scale(values, LEFT, width - RIGHT_MARGIN);
  const binPx = (x.end - x.start) / BINS;
  const counts = new Array(BINS).fill(0);
  for (const value of values) counts[Math.min(BINS - 1, Math.floor((x(value) - LEFT) / binPx))] += 1;
  const y = scale([0, ...counts], BOTTOM, TOP);
  const marks = counts.map((count, bin) => {
    const height = count && Math.max(1, y(0) - y(count));
    const box = { x: LEFT + bin * binPx, y: y(0) - height, width: binPx - 1, height };
    return shape("rect", { ...box, class: "mark" }, shape("title", {}, counted(count, "row")));
  });
  const axes = [xAxis(x, TOP, BOTTOM, column.name), yAxis(y, x.start, x.end, "rows")];
  return [chart(width, BOTTOM, `Histogram of ${column.name}`, axes, marks)];
}
