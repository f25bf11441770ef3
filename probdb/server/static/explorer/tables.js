// The explorer's tables: clusters, studies, and the terms and topics of a place or an image.

/** @import { Field } from "./cards.js" */

import { button, element } from "../common/dom.js";
import { inFull, pointText } from "../common/format.js";
import { allRows, bestFirst, numberAt } from "../common/frame.js";
import { gradeBadge } from "../common/grades.js";
import { listing } from "./cards.js";
import { linkTo } from "./link.js";
import { subjectAt } from "./subjects.js";

/** @type {Record<string, (value: number) => string>} */
const FORMS = {
  whole: (value) => Math.round(value).toLocaleString("en"),
  score: (value) => value.toFixed(2).replace("-", "−"),
  share: (value) => `${(100 * value).toFixed(1)}%`,
  small: (value) => (value < 0.001 ? "< 0.001" : value.toFixed(3)),
};

/** Nothing if the result lacks the column.
 * @type {(frame: Frame, name: string, title: string, form: string, kind?: string) => Field | undefined} */
const numberField = (frame, name, title, form, kind = "") => {
  const column = frame.named(name);
  const cell = (/** @type {number} */ row) => {
    const value = column ? numberAt(column, row) : NaN;
    return Number.isNaN(value) ? "" : FORMS[form](value);
  };
  return column && { title, kind: `number ${kind}`, cell };
};

/** @type {(frame: Frame, name: string, row: number) => string} */
const textAt = (frame, name, row) => inFull(frame.named(name)?.values[row]);

/** @type {(frame: Frame, onPick: (point: Point) => void) => HTMLElement} */
export const clusterTable = (frame, onPick) => {
  const peak = (/** @type {number} */ row) => (frame.axes ?? []).map((axis) => numberAt(axis, row));
  /** @type {Field} */
  const place = {
    title: "Place",
    cell: (row) =>
      element(
        "a",
        { href: linkTo({ subject: subjectAt(peak(row)) }), title: textAt(frame, "regions", row) },
        textAt(frame, "region", row) || "Explore",
      ),
  };
  const attributes = { class: "link", title: "Show on the map" };
  const fields = [
    {
      title: "Peak",
      cell: (/** @type {number} */ row) => button(pointText(peak(row)), () => onPick(peak(row)), attributes),
    },
    place,
    numberField(frame, "volume_mm3", "mm³", "whole"),
    numberField(frame, "z_score", "z", "score"),
    numberField(frame, "cluster_p_fwe", "p (FWE)", "small") ??
      numberField(frame, "q_value", "q", "small", "minor"),
  ];
  return listing(allRows(frame), fields, "No voxel passes the correction.");
};

/** @param {Frame} frame */
export function studyTable(frame) {
  /** @type {(label: string, base: string, id: string) => Child} */
  const link = (label, base, id) => {
    const href = base + id.split("/").map(encodeURIComponent).join("/");
    return id && element("a", { href, target: "_blank", rel: "noreferrer" }, label);
  };
  const cell = (/** @type {number} */ row) => {
    const [title, authors, journal, study, doi, pubmed] = [
      "title",
      "authors",
      "journal",
      "study",
      "doi",
      "pubmed",
    ].map((name) => textAt(frame, name, row));
    const links = [
      link("DOI", "https://doi.org/", doi.replace(/^(https?:\/\/(dx\.)?doi\.org\/|doi: ?)/i, "")),
      link("PubMed", "https://pubmed.ncbi.nlm.nih.gov/", pubmed),
    ];
    const details = element("span", {}, [authors, journal].filter(Boolean).join(" · "));
    return [title || study, element("small", {}, links, details)];
  };
  const fields = [
    { title: "Study", cell },
    allRows(frame).some((row) => textAt(frame, "year", row)) && {
      title: "Year",
      kind: "number",
      cell: (/** @type {number} */ row) => textAt(frame, "year", row),
    },
    numberField(frame, "weight", "Weight", "score", "minor") ??
      numberField(frame, "peaks", "Peaks", "whole", "minor"),
  ];
  return listing(allRows(frame), fields, "No study is listed.");
}

/** The rows of one `kind`, term or topic, each with a link to its map and a bar for its score.
 * @type {(frame: Frame, kind: string, score: Column, rows?: Rows) => HTMLElement} */
export const wordTable = (frame, kind, score, rows = bestFirst(frame)) => {
  const own = rows.filter((row) => textAt(frame, "kind", row) === kind);
  const largest = own.reduce((most, row) => Math.max(most, Math.abs(numberAt(score, row)) || 0), 0);
  const grade = frame.find("grade");
  const word = (/** @type {number} */ row) => {
    const subject = { kind, name: textAt(frame, "name", row), source: textAt(frame, "source", row) };
    return element("a", { href: linkTo({ subject }), title: subject.source }, subject.name);
  };
  const bar = (/** @type {number} */ row) => {
    const made = element("i", { class: numberAt(score, row) < 0 ? "meter lower" : "meter" });
    made.style.width = `${(100 * Math.abs(numberAt(score, row))) / largest}%`;
    return made;
  };
  const fields = [
    { title: kind === "term" ? "Term" : "Topic", cell: word },
    numberField(frame, score.name, score.measure === "z_score" ? "z" : "r", "score"),
    { title: "", kind: "meters", cell: bar },
    numberField(frame, "p_fwe", "p (FWE)", "small"),
    grade && { title: "Evidence", cell: (/** @type {number} */ row) => gradeBadge(frame, grade, row) },
    numberField(frame, "studies", "Studies", "whole", "minor"),
  ];
  return listing(own, fields, `No ${kind} goes with it.`);
};
