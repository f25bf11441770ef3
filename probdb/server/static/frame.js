// A result as columns, each with the role that the server gave it.

import { tableFromIPC } from "./vendor/flechette.js";

export const GRADES = ["none", "moderate", "strong", "very strong", "decisive"];

const INTEGER = 2;
const NUMBER_TYPES = [INTEGER, 3, 7]; // Arrow's integers, reals and decimals
const NAMING_ROLES = ["key", "coordinate", "label", "value"];
const FOR_NULL = " for null";

export function readFrame(bytes) {
  const table = tableFromIPC(bytes, { useBigInt: true, useDate: true });
  const columns = table.schema.fields.map(({ name, type, metadata }, place) => {
    const [role, measure, of] = ["role", "measure", "of"].map((key) => metadata?.get(`probdb.${key}`));
    const values = table.getChildAt(place).toArray();
    const isInteger = type.typeId === INTEGER;
    return {
      name,
      values: isInteger && type.bitWidth === 64 ? Array.from(values, narrowed) : values,
      isNumber: NUMBER_TYPES.includes(type.typeId),
      isInteger,
      role,
      measure,
      of,
      isMeasure: !NAMING_ROLES.includes(role),
      isP: ["p_value", "q_value", "log10_p"].includes(measure), // the smaller, the stronger
    };
  });
  const notes = JSON.parse(table.schema.metadata.get("probdb"));
  const named = (name) => columns.find((column) => column.name === name);
  /** The column that holds a measure. Of several, it is the one that kept the measure's name. */
  const find = (measure, of) => {
    const found = columns.filter((column) => column.measure === measure && column.of === of);
    return found.length === 1 ? found[0] : found.find((column) => column.name === measure);
  };
  const axes = [..."xyz"].map((axis) => find(axis));
  return {
    columns,
    rows: table.numRows,
    warnings: notes.warnings,
    provenance: notes.provenance,
    find,
    axes: axes.every(Boolean) ? axes : undefined,
    numbers: columns.filter((column) => column.isNumber && column.role !== "coordinate"),
    usual: named(notes.value),
    rankedBy: named(notes.ranked_by),
  };
}

/** From -4 for "decisive for null" to 4 for "decisive"; null for any other text. */
export function strengthOf(grade) {
  const place = GRADES.indexOf(String(grade).replace(FOR_NULL, ""));
  return place < 0 ? null : grade.endsWith(FOR_NULL) ? -place : place;
}

const narrowed = (value) => (value !== null && Number.isSafeInteger(Number(value)) ? Number(value) : value);

export const numberAt = (column, row) => Number(column.values[row] ?? NaN);

export const allRows = (frame) => Uint32Array.from({ length: frame.rows }, (_, row) => row);

/**
 * Sorts the rows in place. Missing values come last either way, and grades go by their strength.
 * Ties go by the rows' numbers, unless the sort is `stable`.
 */
export function sortRows(rows, column, descending, stable = false) {
  const keys = column.role === "grade" ? Array.from(column.values, strengthOf) : column.values;
  const isMissing = (key) => key === null || key !== key;
  const sign = descending ? -1 : 1;
  return rows.sort((first, second) => {
    const [a, b] = [keys[first], keys[second]];
    if (a < b || a > b) return isMissing(a) - isMissing(b) || (a < b ? -sign : sign);
    return isMissing(a) - isMissing(b) || (stable ? 0 : first - second);
  });
}

export function inFull(value) {
  if (value === null || value === undefined) return "";
  if (value instanceof Date) return isNaN(value) ? "" : value.toISOString().replace("T00:00:00.000Z", "");
  if (typeof value !== "object") return String(value);
  const plain = (_, part) =>
    ArrayBuffer.isView(part) ? [...part] : typeof part === "bigint" ? `${part}` : part;
  return JSON.stringify(value, plain);
}

export function inShort(value) {
  if (typeof value !== "number" || !Number.isFinite(value)) return inFull(value);
  const size = Math.abs(value);
  if (Number.isSafeInteger(value)) return String(value);
  if (size < 1e-3 || size >= 1e9) return value.toExponential(2);
  return size >= 1000 ? value.toFixed(0) : value.toPrecision(4);
}

export const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

/** Evidence for the null, or for a lower probability, must not look like evidence for a higher one. */
export function gradeClass(frame, column, row) {
  const strength = strengthOf(column?.values[row]);
  if (strength === null) return "";
  const isLower = strength > 0 && frame.find("z_score")?.values[row] < 0;
  return strength < 0 ? "grade-null" : isLower ? "grade-lower" : `grade-${strength}`;
}
