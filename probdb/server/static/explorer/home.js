// The first page: a brain to click, some words to try, and a place for files.

/** @import { Stage } from "./explorer.js" */

import { button, element, notice } from "../common/dom.js";
import { known, rowsOfTable } from "../common/known.js";
import { template } from "../views/template.js";
import { coordinateFields, Viewer } from "../views/viewer.js";
import { card } from "./cards.js";
import { go, linkTo } from "./link.js";
import { subjectAt } from "./subjects.js";

const FAMILIAR = ["reading", "memory", "pain", "emotion", "attention", "faces", "reward", "motor"];
const MOST_SUGGESTIONS = 6;

/** @type {(stage: Stage) => Promise<void>} */
export const showHome = async ({ show, chooseFiles }) => {
  const viewer = new Viewer(await template());
  const fields = coordinateFields(viewer);
  const explore = () => go({ subject: subjectAt(viewer.point) });
  Object.assign(viewer, { onMove: fields.update, onPick: explore });
  fields.update();
  const place = card("Click a place");
  const open = button("Explore this place", explore, { class: "primary end" });
  place.show({
    count: "for its name, its terms and topics, its coactivation and its studies",
    content: rowsOfTable("studies")
      ? [
          element(
            "div",
            { class: "map" },
            viewer.element,
            element("div", { class: "bar readout" }, fields.labels, open),
          ),
        ]
      : [notice("This database has no studies yet. Add some with probdb fetch or probdb load.")],
  });
  /** @type {(title: string, words: string, label: string) => HTMLElement} */
  const target = (title, words, label) =>
    element(
      "section",
      { class: "target" },
      element("h2", {}, title),
      element("p", {}, words),
      button(label, chooseFiles),
    );
  const links = suggestions().map((subject) =>
    element("a", { class: "chip", href: linkTo({ subject }) }, subject.name),
  );
  show(
    "",
    links.length > 0 && element("p", { class: "chips quiet" }, "Try", links),
    place.element,
    element(
      "div",
      { class: "cards" },
      target(
        "Decode an image",
        "Drop a NIfTI map here to rank the terms and topics that are like it.",
        "Choose an image",
      ),
      target(
        "Run an ALE",
        "Drop a file of foci here, with a sheet of studies if you have one.",
        "Choose files of foci",
      ),
    ),
  );
};

/** Familiar words that this database has; or else its first ones. */
function suggestions() {
  const all = ["term", "topic"].flatMap((kind) => known.names[kind].map((name) => ({ kind, name })));
  const familiar = FAMILIAR.flatMap(
    (word) =>
      all.find(({ name }) => name === word) ??
      all.find(({ kind, name }) => kind === "topic" && name.includes(word)) ??
      [],
  );
  return [...new Set([...familiar, ...all.slice(0, MOST_SUGGESTIONS)])].slice(0, MOST_SUGGESTIONS);
}
