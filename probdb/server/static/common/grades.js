// Grades of evidence. The server lists them, each with its strength.

import { element } from "./dom.js";
import { known } from "./known.js";

/** From -4 for "decisive for null" to 4 for "decisive"; null for any other text.
 * @param {Cell | undefined} grade */
export function strengthOf(grade) {
  const { grades } = known.catalog;
  return Object.hasOwn(grades, String(grade)) ? grades[String(grade)] : null;
}

/** From "none" to "decisive". */
export const gradesForAnEffect = () =>
  Object.entries(known.catalog.grades).flatMap(([grade, strength]) => (strength >= 0 ? grade : []));

/** @type {(frame: Frame, row: number) => boolean} */
const isLower = ({ find }, row) => {
  const [z, prob, otherwise] = ["z_score", "prob", "prob_otherwise"].map((each) => find(each)?.values[row]);
  return z === undefined ? Number(prob) < Number(otherwise ?? NaN) : Number(z) < 0;
};

/** Evidence for the null, or for a lower probability, must not look like evidence for a higher one.
 * @type {(frame: Frame, column: Column | undefined, row: number) => string} */
export const gradeClass = (frame, column, row) => {
  const strength = strengthOf(column?.values[row]);
  if (strength === null) return "";
  return strength < 0 ? "grade-null" : strength && isLower(frame, row) ? "grade-lower" : `grade-${strength}`;
};

/** @type {(frame: Frame, column: Column, row: number) => Child} */
export const gradeBadge = (frame, column, row) => {
  const [kind, text] = [gradeClass(frame, column, row), String(column.values[row] ?? "")];
  return kind ? element("span", { class: `grade ${kind}` }, text) : text;
};
