// The parts of which the explorer's views are made.

import { button, element, fill, linkButton, notice, quiet } from "../common/dom.js";
import { isStop } from "../common/jobs.js";
import { asProblem, errorMessage } from "../common/messages.js";
import { fragmentOf, questionBehind } from "../workbench/link.js";

/** A column of a listing. A `minor` one is left out on a narrow screen.
 * @typedef {{title: string, cell: (row: number) => Child | Child[], kind?: string}} Field */

const FIRST_ROWS = 10;
const FURTHER_ROWS = 50;

/** @type {(title: string, subtitle: Child, ...actions: Child[]) => HTMLElement} */
export const heading = (title, subtitle, ...actions) =>
  element(
    "div",
    { class: "heading" },
    element("div", {}, element("h1", {}, title), element("p", { class: "quiet" }, subtitle)),
    element("div", { class: "actions" }, actions, linkButton()),
  );

/** @param {Provenance} provenance */
export function programLink(provenance) {
  const question = questionBehind(provenance);
  return question && element("a", { class: "button", href: fragmentOf(question) }, "Open as program");
}

/** A titled part of a view, which may be filled later.
 * @param {string} title */
export function card(title) {
  const [count, tools] = [quiet(""), element("div", { class: "tools" })];
  const body = element("div", {}, notice("…"));
  const top = element("div", { class: "top" }, element("h2", {}, title), count, tools);
  const made = element("section", { class: "card", "aria-label": title, "aria-busy": "true" }, top, body);
  /** @param {{content: Children, count?: string, tools?: Child[]}} parts */
  function show(parts) {
    count.textContent = parts.count ?? "";
    fill(tools, parts.tools);
    fill(body, ...parts.content);
    made.ariaBusy = null;
  }
  return {
    element: made,
    show,
    /** A failure stays in the card, so that the rest of the view stands.
     * @param {Promise<Parameters<typeof show>[0]>} parts */
    showLater: (parts) =>
      parts.then(show, (error) => {
        if (isStop(error)) throw error;
        show({ content: [errorMessage(asProblem(error))] });
      }),
  };
}

/** A table of the first rows, and a button that shows more.
 * @param {ArrayLike<number>} rows
 * @param {(Field | false | undefined)[]} given
 * @param {string} ifEmpty */
export function listing(rows, given, ifEmpty) {
  if (!rows.length) return notice(ifEmpty);
  const fields = given.flatMap((field) => field || []);
  const titles = fields.map(({ title, kind }) => element("th", { scope: "col", class: kind }, title));
  const body = element("tbody");
  const more = button("Show more", () => extend(FURTHER_ROWS), { class: "more" });
  /** @param {number} count */
  function extend(count) {
    for (const row of Array.from(rows).slice(body.children.length, body.children.length + count)) {
      const cells = fields.map(({ cell, kind }) => element("td", { class: kind }, cell(row)));
      body.append(element("tr", {}, cells));
    }
    more.hidden = body.children.length === rows.length;
  }
  extend(FIRST_ROWS);
  const table = element("table", {}, element("thead", {}, element("tr", {}, titles)), body);
  return element("div", { class: "listing" }, element("div", { class: "scroll" }, table), more);
}
