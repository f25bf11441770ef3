// The leading rows of a column as bars, coloured by their evidence.

import { element, shape } from "../common/dom.js";
import { counted, inFull, inShort } from "../common/format.js";
import { numberAt, sortRows } from "../common/frame.js";
import { gradeClass, gradesForAnEffect } from "../common/grades.js";
import { chart, scale, text, xAxis } from "./axes.js";

export const MOST_BARS = 30;
const LETTER_PX = 7;
const NARROW_PX = 560; // in a narrower plot, each label stands above its bar

/** What a plot draws: the finite `rows` of a column, named by the `keys`.
 * @typedef {{frame: Frame, column: Column, rows: Rows, keys: Column[], width: number}} Plot */

/** @type {(frame: Frame, column: Column) => Column[]} */
export const intervalOf = (frame, column) => {
  const bounds = ["low", "high"].flatMap((bound) => frame.find(bound, column.name) ?? []);
  return bounds.length === 2 ? bounds : [];
};

/** @param {Plot} plot */
export function bars({ frame, column, rows, keys, width }) {
  const leading = leadingRows(rows, column);
  const [bounds, grade] = [intervalOf(frame, column), frame.find("grade")];
  const labels = leading.map((row) => keys.map((key) => inShort(key.values[row])).join(", "));
  const isNarrow = width < NARROW_PX;
  const room = Math.floor((isNarrow ? width - 20 : width / 3) / LETTER_PX);
  const left = isNarrow
    ? 14
    : 20 + LETTER_PX * Math.min(room, Math.max(...labels.map((label) => label.length)));
  const drawn = [column, ...bounds].flatMap((each) => leading.map((row) => numberAt(each, row)));
  const x = scale([0, ...drawn], left, width - 70);
  const pitch = isNarrow ? 38 : 22;
  const marks = leading.map((row, place) => {
    const [value, y, label] = [numberAt(column, row), (place + 1) * pitch - 11, labels[place]];
    const ends = bounds.map((each) => x(numberAt(each, row))).filter(Number.isFinite);
    const box = { x: Math.min(x(0), x(value)), y: y - 8, width: Math.abs(x(value) - x(0)), height: 16 };
    const shown = label.length > room ? `${label.slice(0, room - 1)}…` : label;
    return shape(
      "g",
      {},
      shape("title", {}, `${label}: ${inFull(value)}`),
      isNarrow ? text(left, y - 12, "start", shown) : text(left - 8, y + 4, "end", shown),
      shape("rect", { ...box, class: `mark ${gradeClass(frame, grade, row)}` }),
      ends.length === 2 && shape("path", { class: "line", d: `M${ends[0]} ${y}H${ends[1]}` }),
      text(Math.max(x(0), x(value), ...ends) + 6, y + 4, "start", inShort(value), "quiet"),
    );
  });
  const bottom = leading.length * pitch + 4;
  const cut =
    rows.length > leading.length && `The strongest ${leading.length} of ${counted(rows.length, "row")}.`;
  return [
    element(
      "p",
      { class: "key quiet" },
      cut,
      " ",
      onIntervals(frame, column),
      grade && legend(frame, grade, leading),
    ),
    chart(width, bottom, `Bars of ${column.name}`, xAxis(x, 0, bottom, column.name), marks),
  ];
}

/** Of a column with both signs, each side gets half of the bars, or more if the other has too few.
 * @type {(rows: Rows, column: Column) => number[]} */
const leadingRows = (rows, column) => {
  const sorted = [...sortRows(rows, column, !column.isP)];
  const below = column.isP ? 0 : sorted.filter((row) => numberAt(column, row) < 0).length;
  const last = Math.min(below, Math.max(MOST_BARS / 2, MOST_BARS - (sorted.length - below)));
  return sorted.filter((_, place) => place < MOST_BARS - last || place >= sorted.length - last);
};

/** @type {(frame: Frame, column: Column) => string} */
const onIntervals = (frame, column) => {
  const bounded = frame.numbers.filter((each) => intervalOf(frame, each).length).map((each) => each.name);
  const { subsamples, worlds } = frame.provenance;
  if (!bounded.includes(column.name))
    return bounded.length ? `For intervals, choose ${bounded.join(" or ")}.` : "";
  if (worlds && !subsamples)
    return `Whiskers are 95% intervals, from ${counted(Number(worlds), "sampled world")}.`;
  return subsamples
    ? `Whiskers are 95% intervals, from ${counted(Number(subsamples), "subsample")} of the studies.`
    : `Whiskers run from ${column.name}_low to ${column.name}_high.`;
};

/** @type {(frame: Frame, grade: Column, rows: number[]) => Child[]} */
const legend = (frame, grade, rows) => {
  const shown = new Set(rows.map((row) => gradeClass(frame, grade, row)));
  const kinds = [
    ...gradesForAnEffect().map((words, strength) => [`grade-${strength}`, words]),
    ["grade-null", "for null"],
    ["grade-lower", "lower than otherwise"],
  ];
  const badges = kinds.map(
    ([kind, words]) => shown.has(kind) && element("span", { class: `grade ${kind}` }, words),
  );
  return [" Evidence:", ...badges];
};
