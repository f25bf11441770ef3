// A sortable table that has elements only for the rows in view.

import { element, notice } from "./dom.js";
import { allRows, counted, gradeClass, inFull, inShort, sortRows } from "./frame.js";

const ROW_HEIGHT = 26;
const TALLEST = 8_000_000; // pixels: browsers make no element much taller
const SAMPLE_ROWS = 200;

/** `onPick` is given the row on which Enter is pressed or that is double-clicked. */
export function showTable(panel, frame, onPick) {
  if (!frame.rows) return panel.replaceChildren(notice("The result has no rows."));
  const columns = inShownOrder(frame);
  let order = { column: frame.rankedBy, descending: true };
  let sorted = order.column ? sortRows(allRows(frame), order.column, true) : allRows(frame);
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
  const texts = columns.filter((column) => !column.isNumber);
  const search = element("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter",
    oninput: filter,
  });
  const hint =
    onPick && element("span", { class: "quiet end" }, "Enter or a double click shows a row on the map");
  panel.replaceChildren(element("div", { class: "bar" }, texts.length > 0 && search, count, hint), scroller);
  new ResizeObserver(draw).observe(scroller);
  filter();

  function sortBy(column) {
    const bestIsHigh = column.role === "grade" || (column.isNumber && !column.isP);
    order = { column, descending: order.column === column ? !order.descending : bestIsHigh };
    sorted = sortRows(sorted, column, order.descending);
    filter();
  }

  function filter() {
    const wanted = search.value.trim().toLowerCase();
    const matches = (row) => texts.some(({ values }) => inFull(values[row]).toLowerCase().includes(wanted));
    rows = wanted ? sorted.filter(matches) : sorted;
    count.textContent =
      (wanted ? `${rows.length.toLocaleString("en")} of ` : "") + counted(frame.rows, "row");
    headers.forEach((cell, place) => {
      cell.ariaSort =
        columns[place] === order.column ? (order.descending ? "descending" : "ascending") : null;
    });
    table.ariaRowCount = rows.length + 1;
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
    body.replaceChildren(
      ...Array.from(rows.subarray(first, first + fitting), (row, at) => line(row, first + at)),
    );
  }

  function line(row, place) {
    const select = (event) => {
      current = place;
      for (const each of body.children) each.ariaCurrent = each === event.currentTarget ? "true" : null;
    };
    const attributes = {
      "aria-rowindex": place + 2,
      "aria-current": place === current && "true",
      onclick: select,
      ondblclick: () => onPick?.(row),
    };
    return element(
      "tr",
      attributes,
      columns.map((column) => cell(frame, column, row)),
    );
  }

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
    };
    if (!(event.key in steps)) return;
    event.preventDefault();
    current = Math.max(0, Math.min(rows.length - 1, current + steps[event.key]));
    scroller.scrollTop = Math.min(current, Math.max(first, current - fitting + 1)) * pixelsPerRow;
    draw();
  }
}

/** The grade would be the last of fourteen evidence columns, far out of sight. */
function inShownOrder({ columns, find }) {
  const first = columns.findIndex((column) => column.measure === "count_both");
  if (first < 0) return columns;
  const verdict = ["z_score", "q_value", "grade"].map((measure) => find(measure)).filter(Boolean);
  return [...new Set([...columns.slice(0, first), ...verdict, ...columns])];
}

function widthOf(column, rows) {
  const lengths = Array.from(rows.subarray(0, SAMPLE_ROWS), (row) => inShort(column.values[row]).length);
  const least = column.role === "grade" ? 20 : column.isMeasure && !column.isInteger ? 9 : 4;
  return Math.min(70, Math.max(least, column.name.length + 1, ...lengths)) + 2;
}

function header(column, width, onclick) {
  const attributes = { scope: "col", class: column.isNumber && "number" };
  const made = element("th", attributes, element("button", { onclick }, column.name));
  made.style.width = `${width}ch`;
  return made;
}

function cell(frame, column, row) {
  const { role, values, isNumber } = column;
  const value = values[row];
  const grade = role === "grade" && gradeClass(frame, column, row);
  const content = grade ? element("span", { class: `grade ${grade}` }, value) : inShort(value);
  return element("td", { class: isNumber && "number", title: inFull(value) }, content);
}
