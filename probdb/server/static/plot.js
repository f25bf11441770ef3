// A plot of one column: the leading rows as bars, a curve over a number, or a histogram.

import { chooser, element, notice, shape } from "./dom.js";
import { GRADES, allRows, counted, gradeClass, inFull, inShort, numberAt, sortRows } from "./frame.js";

const WIDTH = 900;
const BAR = 22;
const MOST_BARS = 30;
const MOST_POINTS = 2000;
const BINS = 60;
const FIELD = { left: 70, right: WIDTH - 20, top: 15, bottom: 320 };
const LEGEND = [
  ...GRADES.map((grade, strength) => [`grade-${strength}`, grade]),
  ["grade-null", "for null"],
  ["grade-lower", "lower than otherwise"],
];

export function showPlot(panel, frame) {
  if (!frame.rows || !frame.numbers.length) {
    return panel.replaceChildren(notice("A plot needs rows and a column of numbers."));
  }
  const keys = frame.columns.filter((column) => !column.isMeasure && column !== frame.usual);
  const across = keys.length === 1 && keys[0].isNumber && frame.rows <= MOST_POINTS && keys[0];
  const kinds = {
    "Leading rows": bars,
    Histogram: histogram,
    ...(across && { [`By ${across.name}`]: curve }),
  };
  const names = Object.keys(kinds);
  let kind = across ? 2 : frame.axes && frame.rows > MOST_BARS ? 1 : 0;
  let column = frame.usual;

  const figure = element("div", { class: "figure", tabindex: 0, role: "group", "aria-label": "Plot" });
  const draw = () => {
    const rows = allRows(frame).filter((row) => Number.isFinite(numberAt(column, row)));
    const parts = rows.length
      ? kinds[names[kind]](frame, column, rows, keys)
      : [notice("No value is finite.")];
    figure.replaceChildren(...parts);
  };
  const columnChooser = chooser(
    "Column",
    frame.numbers.map((each) => each.name),
    frame.numbers.indexOf(column),
    (at) => {
      column = frame.numbers[at];
      draw();
    },
  );
  const kindChooser = chooser("Show", names, kind, (at) => {
    kind = at;
    draw();
  });
  panel.replaceChildren(element("div", { class: "bar" }, columnChooser, kindChooser), figure);
  draw();
}

function bars(frame, column, rows, keys) {
  const sizes = column.isP ? column : { values: Array.from(column.values, (value) => Math.abs(Number(value))) };
  const largest = sortRows(rows, sizes, !column.isP).slice(0, MOST_BARS);
  const leading = [...sortRows(largest, column, !column.isP)];
  const [low, high] = ["low", "high"].map((bound) => frame.find(bound, column.name));
  const grade = frame.find("grade");
  const drawn = [column, low, high]
    .filter(Boolean)
    .flatMap((each) => leading.map((row) => numberAt(each, row)));
  const labels = leading.map((row) => keys.map((key) => inShort(key.values[row])).join(", "));
  const left = 20 + 7 * Math.min(45, Math.max(...labels.map((label) => label.length)));
  const x = scale([0, ...drawn], left, WIDTH - 70);
  const bottom = leading.length * BAR + 4;
  const marks = leading.map((row, place) => {
    const [value, y, label] = [numberAt(column, row), place * BAR + BAR / 2, labels[place]];
    const interval = low && high ? [low, high].map((each) => x(numberAt(each, row))) : [NaN];
    const hasInterval = interval.every(Number.isFinite);
    const box = { x: Math.min(x(0), x(value)), y: y - 8, width: Math.abs(x(value) - x(0)), height: 16 };
    return shape(
      "g",
      {},
      shape("title", {}, `${label}: ${inFull(value)}`),
      text(left - 8, y + 4, "end", label.length > 45 ? `${label.slice(0, 44)}…` : label),
      shape("rect", { ...box, class: `mark ${gradeClass(frame, grade, row)}` }),
      hasInterval && shape("path", { class: "line", d: `M${interval[0]} ${y}H${interval[1]}` }),
      text(
        Math.max(x(0), x(value), ...(hasInterval ? interval : [])) + 6,
        y + 4,
        "start",
        inShort(value),
        "quiet",
      ),
    );
  });
  const caption =
    rows.length > leading.length ? `The strongest ${leading.length} of ${counted(rows.length, "row")}.` : "";
  const shown = new Set(leading.map((row) => gradeClass(frame, grade, row)));
  const legend = LEGEND.filter(([kind]) => shown.has(kind)).map(([kind, words]) =>
    element("span", { class: `grade ${kind}` }, words),
  );
  return [
    chart(bottom, `Bars of ${column.name}`, xAxis(x, 0, bottom, column.name), marks),
    element("p", { class: "legend quiet" }, caption, grade && " Evidence:", legend),
  ];
}

function curve(_frame, column, rows, [across]) {
  const placed = [...sortRows(rows, across, false)].filter((row) => Number.isFinite(numberAt(across, row)));
  const x = scale(
    placed.map((row) => numberAt(across, row)),
    FIELD.left,
    FIELD.right,
  );
  const y = scale([0, ...placed.map((row) => numberAt(column, row))], FIELD.bottom, FIELD.top);
  const points = placed.map((row) => [x(numberAt(across, row)), y(numberAt(column, row))]);
  const dots = points.map(([cx, cy]) => shape("circle", { class: "mark", cx, cy, r: 3.5 }));
  const line = shape("polyline", { class: "line", points: points.join(" ") });
  const axes = [xAxis(x, FIELD.top, FIELD.bottom, across.name), yAxis(y, column.name)];
  return [chart(FIELD.bottom, `${column.name} by ${across.name}`, axes, line, dots)];
}

function histogram(_frame, column, rows) {
  const values = Float64Array.from(rows, (row) => numberAt(column, row));
  const x = scale(values, FIELD.left, FIELD.right);
  const width = (FIELD.right - FIELD.left) / BINS;
  const counts = new Array(BINS).fill(0);
  for (const value of values) counts[Math.min(BINS - 1, Math.floor((x(value) - FIELD.left) / width))] += 1;
  const y = scale([0, ...counts], FIELD.bottom, FIELD.top);
  const marks = counts.map((count, bin) => {
    const height = count && Math.max(1, y(0) - y(count));
    const box = { x: FIELD.left + bin * width, y: y(0) - height, width: width - 1, height };
    return shape("rect", { ...box, class: "mark" }, shape("title", {}, counted(count, "row")));
  });
  const axes = [xAxis(x, FIELD.top, FIELD.bottom, column.name), yAxis(y, "rows")];
  return [chart(FIELD.bottom, `Histogram of ${column.name}`, axes, marks)];
}

/** A function from values to pixels, with round `ticks`. */
function scale(values, start, end) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values.filter(Number.isFinite))
    [low, high] = [Math.min(low, value), Math.max(high, value)];
  const span = high - low || Math.abs(high) || 1;
  const magnitude = 10 ** Math.floor(Math.log10(span / 8));
  const step = [1, 2, 5, 10].map((each) => each * magnitude).find((each) => span / each <= 8);
  const ticks = Array.from({ length: 9 }, (_, count) => (Math.ceil(low / step) + count) * step);
  const place = (value) => start + ((value - low) / span) * (end - start);
  return Object.assign(place, { ticks: ticks.filter((tick) => tick <= low + span) });
}

const tickLabel = (tick) => String(Number(tick.toPrecision(10)));

function text(x, y, anchor, content, kind) {
  return shape("text", { x, y, "text-anchor": anchor, class: kind }, content);
}

function xAxis(x, top, bottom, title) {
  const ticks = x.ticks.flatMap((tick) => [
    shape("path", { class: "rule", d: `M${x(tick)} ${top}V${bottom}` }),
    text(x(tick), bottom + 16, "middle", tickLabel(tick), "quiet"),
  ]);
  return shape("g", {}, ticks, text(WIDTH / 2, bottom + 36, "middle", title));
}

function yAxis(y, title) {
  const ticks = y.ticks.flatMap((tick) => [
    shape("path", { class: "rule", d: `M${FIELD.left} ${y(tick)}H${FIELD.right}` }),
    text(FIELD.left - 8, y(tick) + 4, "end", tickLabel(tick), "quiet"),
  ]);
  const turned = shape("g", { transform: "rotate(-90)" }, text(-FIELD.bottom / 2, 12, "middle", title));
  return shape("g", {}, ticks, turned);
}

function chart(bottom, label, ...parts) {
  return shape("svg", { viewBox: `0 0 ${WIDTH} ${bottom + 44}`, role: "img", "aria-label": label }, ...parts);
}
