// The view of a word or a place, or of the comparison of two: a map, its clusters, words and studies.

/** @import { View } from "./link.js" */
/** @import { Stage } from "./explorer.js" */

import { fetchJson } from "../common/api.js";
import { button, element, fill } from "../common/dom.js";
import { downloadButtons } from "../common/downloads.js";
import { allRows, numberAt, sortRows } from "../common/frame.js";
import { known } from "../common/known.js";
import { warningMessages } from "../common/messages.js";
import { mapOf } from "../views/map.js";
import { answerTo } from "./answers.js";
import { card, heading, programLink } from "./cards.js";
import { go, linkTo } from "./link.js";
import { searchBox } from "./search.js";
import { bodyOf, isPlace, pointIn, subjectAt, titleOf } from "./subjects.js";
import { clusterTable, studyTable, wordTable } from "./tables.js";

const PERMUTATIONS = "1000";
const COLUMNS = {
  association: "Association (z), corrected",
  z_score: "Association (z), uncorrected",
  prob: "Forward: P(activity | studies)",
  posterior: "Reverse: P(studies | activity)",
};
const MAP_QUERY = new URLSearchParams([
  ["format", "display"],
  ["keep", "true"],
  ...Object.keys(COLUMNS).map((name) => ["columns", name]),
]);

/** The map comes first, and has the workers to itself.
 * @type {(view: View & {subject: Subject}, stage: Stage) => Promise<void>} */
export const showSubject = async (view, { job, show }) => {
  const { subject, versus, settings } = view;
  const body = {
    ...bodyOf(subject),
    ...(versus && { versus: bodyOf(versus) }),
    ...(settings?.permutations && { permutations: Number(settings.permutations) || settings.permutations }),
  };
  const frame = await answerTo(`${isPlace(subject) ? "coactivation" : "map"}?${MAP_QUERY}`, body, job);
  const map = await mapOf(frame, COLUMNS);
  const title = [subject, versus].flatMap((each) => (each ? titleOf(each) : [])).join(" versus ");
  const explore = element("a", { class: "button primary end" }, "Explore this place");
  map.readout.append(explore);
  map.onMove = () => explore.setAttribute("href", linkTo({ subject: subjectAt(map.viewer.point) }));
  map.viewer.element.ondblclick = () => explore.click();
  map.viewer.onPick = (event) => event.type === "keydown" && explore.click();
  map.viewer.point = (subject.kind === "at" && pointIn(subject.name)) || map.viewer.point;

  const picture = card(isPlace(subject) ? "Coactivation" : "Map");
  picture.show({
    count: versus && `Red: more for ${titleOf(subject)}. Blue: more for ${titleOf(versus)}.`,
    tools: [
      downloadButtons(frame, title, ["png", "nifti", "csv", "xlsx"], { column: () => map.column?.name }),
    ],
    content: [map.element, methods(frame)],
  });
  const clusters = card("Clusters");
  const kinds = ["term", "topic"].filter(
    (kind) => isPlace(subject) && known.catalog.sources[`${kind}s`].length,
  );
  const words = kinds.map((kind) => card(kind === "term" ? "Terms" : "Topics"));
  const sides = [subject, ...(versus ? [versus] : [])];
  const studies = sides.map((side) => card(versus ? `Studies: ${titleOf(side)}` : "Studies"));
  const name = element("span");
  const source = !isPlace(subject) && !versus && frame.provenance.parameters?.source;
  const facts = [source && `${subject.kind} of ${source}`, frame.provenance.question]
    .filter(Boolean)
    .join(" · ");
  const comparing = element("div", { class: "comparing" });
  const cards = [...words, clusters, ...studies].map((each) => each.element);
  show(
    title,
    heading(
      title,
      element("span", {}, name, facts),
      ...actions(view, comparing),
      programLink(frame.provenance),
    ),
    comparing,
    warningMessages(frame.warnings),
    picture.element,
    element("div", { class: versus ? "cards compared" : "cards" }, cards),
  );

  const decoded = kinds.length ? answerTo("decode?format=arrow&keep=true", body, job) : null;
  const onMap = (/** @type {Point} */ point) => {
    map.viewer.point = point;
    map.viewer.element.scrollIntoView({ block: "nearest" });
  };
  await Promise.all([
    subject.kind === "at" && !versus && placeName(subject).then((text) => fill(name, text && `${text} · `)),
    ...kinds.map(
      (kind, at) => decoded && words[at].showLater(wordParts(decoded, kind, title, Boolean(versus))),
    ),
    clusters.showLater(clusterParts(frame, title, onMap)),
    ...sides.map((side, at) => studies[at].showLater(studyParts(side))),
  ]);
};

/** @type {(view: View, comparing: HTMLElement) => Child[]} */
const actions = (view, comparing) => {
  const search = searchBox("Compare with", "Compare with a word or a place", (versus) =>
    go({ subject: view.subject, versus }),
  );
  const compare = button("Compare with…", () => {
    fill(comparing, search.element);
    search.input.focus();
  });
  const isCorrected = Boolean(view.settings?.permutations);
  const correct = button(isCorrected ? "Correct by FDR" : "Correct by permutation", () =>
    go({ ...view, settings: isCorrected ? {} : { permutations: PERMUTATIONS } }),
  );
  return [compare, correct];
};

/** @param {Frame} frame */
const methods = ({ notes, methods }) =>
  element(
    "details",
    { class: "methods" },
    element("summary", {}, notes.join(" ") || "Methods"),
    element("p", {}, methods),
  );

/** @param {Subject} subject */
async function placeName({ name }) {
  const [x, y, z] = pointIn(name) ?? [];
  const { region, brodmann } = await fetchJson(`place?x=${x}&y=${y}&z=${z}`).catch(() => ({}));
  return [region, brodmann].filter(Boolean).join(", ");
}

/** In a comparison, the words of both sides lead.
 * @param {Promise<Frame>} decoded
 * @param {string} kind
 * @param {string} title
 * @param {boolean} isComparison */
async function wordParts(decoded, kind, title, isComparison) {
  const frame = await decoded;
  const score = /** @type {Column} */ (frame.find("z_score"));
  const sizes = { values: Array.from(allRows(frame), (row) => Math.abs(numberAt(score, row))) };
  return {
    tools: [programLink(frame.provenance), downloadButtons(frame, `${title} decoded`, ["png", "csv"])],
    content: [
      wordTable(frame, kind, score, isComparison ? sortRows(allRows(frame), sizes, true) : undefined),
    ],
  };
}

/** @param {Frame} map
 * @param {string} title
 * @param {(point: Point) => void} onPick */
async function clusterParts(map, title, onPick) {
  const frame = await answerTo(`results/${map.id}?format=arrow&part=clusters`);
  return {
    count: frame.rows.toLocaleString("en"),
    tools: [downloadButtons(map, `${title} clusters`, ["csv"], { part: "clusters" })],
    content: [clusterTable(frame, onPick)],
  };
}

/** @param {Subject} subject */
async function studyParts(subject) {
  const frame = await answerTo("studies?format=arrow&keep=true", { subject: bodyOf(subject) });
  return {
    count: frame.rows.toLocaleString("en") + (subject.kind === "topic" ? " that load at least 0.05" : ""),
    tools: [downloadButtons(frame, `${titleOf(subject)} studies`, ["csv"])],
    content: [studyTable(frame)],
  };
}
