// A result as columns, each with the role that the server gave it.

import { tableFromIPC } from "../vendor/flechette.js";
import { request } from "./api.js";
import { strengthOf } from "./grades.js";

const INTEGER = 2;
const NUMBER_TYPES = [INTEGER, 3, 7]; // Arrow's integers, reals and decimals
const NAMING_ROLES = ["key", "coordinate", "label", "value"];

/** The route must ask for the format display or arrow.
 * @param {Parameters<typeof request>} given
 * @returns {Promise<Frame>} */
export async function fetchFrame(...given) {
  const response = await request(...given);
  const table = tableFromIPC(await response.arrayBuffer(), { useBigInt: true });
  const notes = JSON.parse(table.schema.metadata?.get("probdb") ?? "{}");
  const columns = table.schema.fields.map((field, place) =>
    columnOf(field, table.getChildAt(place).toArray()),
  );
  const mapOfRow = notes.maps?.keys?.length ? columns.pop()?.values : undefined;
  /** @type {Frame["named"]} */
  const named = (name) => columns.find((column) => column.name === name);
  /** The column that holds a measure. Of several, it is the one that kept the measure's name.
   * @type {Frame["find"]} */
  const find = (measure, of) => {
    const found = columns.filter((column) => column.measure === measure && column.of === of);
    return found.length === 1 ? found[0] : found.find((column) => column.name === measure);
  };
  const axes = [..."xyz"].flatMap((axis) => find(axis) ?? []);
  return {
    id: response.headers.get("Probdb-Result"),
    columns,
    rows: table.numRows,
    warnings: notes.warnings,
    notes: notes.notes,
    methods: notes.methods,
    provenance: notes.provenance,
    named,
    find,
    axes: axes.length === 3 ? axes : undefined,
    numbers: columns.filter((column) => column.isNumber && column.role !== "coordinate"),
    usual: named(notes.value),
    rankedBy: named(notes.ranked_by),
    maps: notes.maps ?? null,
    mapOfRow,
  };
}

/** @type {(field: import("@uwdata/flechette").Field, values: ArrayLike<Cell>) => Column} */
const columnOf = ({ name, type, metadata }, values) => {
  const [role = "key", measure, of] = ["role", "measure", "of"].map((key) => metadata?.get(`probdb.${key}`));
  return {
    name,
    values: type.typeId === INTEGER && type.bitWidth === 64 ? Array.from(values, narrowed) : values,
    isNumber: NUMBER_TYPES.includes(type.typeId),
    isInteger: type.typeId === INTEGER,
    role,
    measure,
    of,
    isMeasure: !NAMING_ROLES.includes(role),
    isP: ["p_value", "q_value", "log10_p", "p_fwe", "cluster_p_fwe"].includes(measure ?? ""),
  };
};

/** @param {Cell} value */
const narrowed = (value) => (value !== null && Number.isSafeInteger(Number(value)) ? Number(value) : value);

/** @type {(column: Pick<Column, "values">, row: number) => number} */
export const numberAt = (column, row) => Number(column.values[row] ?? NaN);

/** A copy of the values, with NaN for those that are missing.
 * @param {Column} column */
export const numbersOf = ({ values }) =>
  ArrayBuffer.isView(values)
    ? new Float64Array(/** @type {ArrayLike<number>} */ (values))
    : Float64Array.from(values, (value) => Number(value ?? NaN));

/** @param {Frame} frame */
export function allRows(frame) {
  const rows = new Uint32Array(frame.rows);
  for (let row = 0; row < rows.length; row += 1) rows[row] = row;
  return rows;
}

/** The rows with the best first, or in the order that SQL gave them.
 * @param {Frame} frame */
export const bestFirst = (frame) =>
  frame.rankedBy ? sortRows(allRows(frame), frame.rankedBy, true) : allRows(frame);

/** Sorts the rows in place. Missing values come last either way, and grades go by their strength.
 * @type {(rows: Rows, column: Pick<Column, "values"> & {role?: string}, descending: boolean) => Rows} */
export const sortRows = (rows, column, descending) => {
  const keys = column.role === "grade" ? Array.from(column.values, strengthOf) : column.values;
  const sign = descending ? -1 : 1;
  return rows.sort((first, second) => {
    const [a, b] = [keys[first], keys[second]];
    const [lacksA, lacksB] = [a === null || Number.isNaN(a), b === null || Number.isNaN(b)];
    if (a === null || b === null || lacksA || lacksB)
      return Number(lacksA) - Number(lacksB) || first - second;
    return a < b ? -sign : a > b ? sign : first - second;
  });
};
