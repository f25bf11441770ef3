// The things that the explorer can be asked about, and the requests that name them.

import { pointText } from "../common/format.js";
import { known } from "../common/known.js";

/** @param {Subject} subject */
export const isPlace = ({ kind }) => ["at", "region", "network"].includes(kind);

/** Three numbers, also as papers print them: in brackets, with x = and so on, or with a true minus sign.
 * @param {string} text */
export function pointIn(text) {
  const parts = text.replace(/[−–]\s*/g, "-").split(/(?:[\s,;/()[\]]|\b[xyz]\s*[=:])+/i);
  const point = parts.filter(Boolean).map(Number);
  return point.length === 3 && point.every(Number.isFinite) ? point : null;
}

/** @type {(point: Point) => Subject} */
export const subjectAt = (point) => ({ kind: "at", name: point.join(",") });

/** @param {Subject} subject */
export function titleOf({ kind, name }) {
  const point = kind === "at" && pointIn(name);
  return point ? `(${pointText(point)})` : name;
}

/** @type {(subject: Subject) => object} */
export const bodyOf = (subject) => {
  const { kind, name, source } = subject;
  if (kind === "at" && !pointIn(name)) throw new Error(`a point is three numbers, x, y and z, not “${name}”`);
  if (kind === "at") return { at: pointIn(name) };
  if (isPlace(subject)) return { region: name, atlas: source };
  if (kind === "concept") return { concept: name, source };
  const sources = known.catalog.sources[`${kind}s`]; // a term and a topic may have one name
  return { name, source: source ?? (sources.length === 1 ? sources[0] : undefined) };
};
