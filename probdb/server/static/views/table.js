// A sortable table that has elements only for the rows in view.

import { button, element, fill, notice } from "../common/dom.js";
import { counted, inFull, inShort } from "../common/format.js";
import { bestFirst, sortRows } from "../common/frame.js";
import { gradeBadge } from "../common/grades.js";

const ROW_HEIGHT = 26;
const TALLEST = 8_000_000; // pixels: browsers make no element much taller
const SAMPLE_ROWS = 200;
const MOST_RECORDS = 20;

/** `onPick` is given the row on which Enter is pressed or that is double-clicked.
 * @param {Frame} frame
 * @param {(row: number) => void} [onPick] */
export function tableOf(frame, onPick) {
  if (!frame.rows) return notice("The result has no rows.");
  if (frame.rows <= MOST_RECORDS && frame.columns.some(hasLines)) return records(frame);
  const columns = inShownOrder(frame);
  let order = { column: frame.rankedBy, descending: true };
  const sorted = bestFirst(frame);
  let rows = sorted;
  let current = -1;

  const headers = columns.map((column) => header(column, widthOf(column, sorted), () => sortBy(column)));
  const body = element("tbody");
  const table = element("table", {}, element("thead", {}, element("tr", {}, headers)), body);
  const spacer = element("div", { class: "spacer" }, table);
  const scroller = element(
    "div",
    { class: "rows", tabindex: 0, role: "group", "aria-label": "Rows", onscroll: draw, onkeydown: move },
    spacer,
  );
  const count = element("span", { class: "quiet", role: "status" });
  const search = element("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter",
    oninput: filter,
  });
  const hint =
    onPick && element("span", { class: "quiet end" }, "Enter or a double click shows a row on the map");
  new ResizeObserver(draw).observe(scroller);
  filter();
  return element("div", { class: "table" }, element("div", { class: "bar" }, search, count, hint), scroller);

  /** @param {Column} column */
  function sortBy(column) {
    const bestIsHigh = column.role === "grade" || (column.isNumber && !column.isP);
    order = { column, descending: order.column === column ? !order.descending : bestIsHigh };
    sortRows(sorted, column, order.descending);
    filter();
  }

  function filter() {
    const wanted = search.value.trim().toLowerCase();
    rows = wanted ? sorted.filter(matcher(columns, wanted)) : sorted;
    count.textContent =
      (wanted ? `${rows.length.toLocaleString("en")} of ` : "") + counted(frame.rows, "row");
    for (const [place, cell] of headers.entries()) {
      cell.ariaSort =
        columns[place] === order.column ? (order.descending ? "descending" : "ascending") : null;
    }
    table.ariaRowCount = String(rows.length + 1);
    spacer.style.height = `${Math.min((rows.length + 2) * ROW_HEIGHT, TALLEST)}px`;
    current = -1;
    scroller.scrollTop = 0;
    draw();
  }

  function viewport() {
    const fitting = Math.max(1, Math.floor(scroller.clientHeight / ROW_HEIGHT) - 1);
    const pixelsPerRow = Math.max(1, scroller.scrollHeight - scroller.clientHeight) / (rows.length - fitting);
    return {
      fitting,
      pixelsPerRow,
      first: pixelsPerRow > 0 ? Math.round(scroller.scrollTop / pixelsPerRow) : 0,
    };
  }

  function draw() {
    const { first, fitting } = viewport();
    const lines = Array.from(rows.subarray(first, first + fitting), (row, at) => line(row, first + at));
    fill(body, lines);
  }

  /** @param {number} row
   * @param {number} place */
  function line(row, place) {
    const select = (/** @type {Event} */ event) => {
      current = place;
      for (const each of body.children) each.ariaCurrent = each === event.currentTarget ? "true" : null;
    };
    const attributes = {
      "aria-rowindex": place + 2,
      "aria-current": place === current && "true",
      onclick: select,
      ondblclick: () => onPick?.(row),
    };
    const cells = columns.map((column) => cell(frame, column, row));
    return element("tr", attributes, cells);
  }

  /** @param {KeyboardEvent} event */
  function move(event) {
    if (event.target !== scroller || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter" && current >= 0) return onPick?.(rows[current]);
    const { first, fitting, pixelsPerRow } = viewport();
    const steps = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: fitting,
      PageUp: -fitting,
      End: Infinity,
      Home: -Infinity,
    }[event.key];
    if (!steps) return;
    event.preventDefault();
    current = Math.max(0, Math.min(rows.length - 1, current + steps));
    scroller.scrollTop = Math.min(current, Math.max(first, current - fitting + 1)) * pixelsPerRow;
    draw();
  }
}

/** Text matches anywhere. A number matches if it rounds to the one that is typed, at the typed decimals;
 * without decimals, it must be equal.
 * @type {(columns: Column[], wanted: string) => (row: number) => boolean} */
const matcher = (columns, wanted) => {
  const typed = wanted.replace("−", "-");
  const number = Number(typed);
  const decimals = typed.match(/\.(\d+)$/)?.[1].length;
  const slack = decimals ? 0.5 * 10 ** -decimals : 0;
  const searched = columns.filter((column) => !column.isNumber || !Number.isNaN(number));
  return (row) =>
    searched.some(({ values, isNumber }) =>
      isNumber
        ? Math.abs(Number(values[row] ?? NaN) - number) <= slack
        : inFull(values[row]).toLowerCase().includes(wanted),
    );
};

/** @param {Column} column */
const hasLines = (column) => Array.from(column.values).some((value) => inFull(value).trim().includes("\n"));

/** A few rows with text of several lines, such as SQL's EXPLAIN, are shown whole, one under another.
 * @param {Frame} frame */
function records(frame) {
  const fields = (/** @type {number} */ row) =>
    frame.columns.map(({ name, values }) => [
      element("dt", {}, name),
      element("dd", {}, element("pre", {}, inFull(values[row]))),
    ]);
  const lists = Array.from(bestFirst(frame), (row) => element("dl", {}, fields(row)));
  return element("div", { class: "records", tabindex: 0, role: "group", "aria-label": "Rows" }, lists);
}

/** The grade would be the last of fourteen evidence columns, far out of sight.
 * @param {Frame} frame */
function inShownOrder({ columns, find }) {
  const first = columns.findIndex((column) => column.measure === "count_both");
  if (first < 0) return columns;
  const verdict = ["z_score", "q_value", "p_fwe", "grade"].flatMap((measure) => find(measure) ?? []);
  return [...new Set([...columns.slice(0, first), ...verdict, ...columns])];
}

/** @type {(column: Column, rows: Rows) => number} */
const widthOf = (column, rows) => {
  const lengths = Array.from(rows.subarray(0, SAMPLE_ROWS), (row) => inShort(column.values[row]).length);
  const least = column.role === "grade" ? 20 : column.isMeasure && !column.isInteger ? 9 : 4;
  return Math.min(70, Math.max(least, column.name.length + 1, ...lengths)) + 2;
};

/** @type {(column: Column, width: number, onclick: () => void) => HTMLElement} */
const header = (column, width, onclick) => {
  const made = element(
    "th",
    { scope: "col", class: column.isNumber && "number" },
    button(column.name, onclick),
  );
  made.style.width = `${width}ch`;
  return made;
};

/** @type {(frame: Frame, column: Column, row: number) => HTMLElement} */
const cell = (frame, column, row) => {
  const content = column.role === "grade" ? gradeBadge(frame, column, row) : inShort(column.values[row]);
  return element("td", { class: column.isNumber && "number", title: inFull(column.values[row]) }, content);
};
