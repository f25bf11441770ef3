// The examples, relations, tables, published results and functions, each a click away.

import { byId, element, fill } from "../common/dom.js";
import { counted } from "../common/format.js";
import { known } from "../common/known.js";
import { lastDraft } from "./drafts.js";

/** `insert` is given the text for the cursor's place, and a whole query for an editor that is empty.
 * @typedef {object} Actions
 * @property {(question: Question, isRun: boolean) => void} open
 * @property {(part: string, whole: string) => void} insert */

/** @param {string} name */
const quoted = (name) => (/^[a-z_]\w*$/i.test(name) ? name : `"${name.replaceAll('"', '""')}"`);

/** @type {(title: Child, description: string, onclick: () => void) => HTMLElement} */
const entry = (title, description, onclick) =>
  element(
    "li",
    {},
    element(
      "button",
      { onclick },
      title,
      description && element("small", {}, description.replaceAll("`", "")),
    ),
  );

/** @type {(name: string, parts: string[]) => string} */
const call = (name, parts) => `${name}(${parts.join(", ")})`;

/** @type {(name: string, parts: string[]) => HTMLElement} */
const signature = (name, parts) => element("code", {}, element("b", {}, name), call("", parts));

/** @type {(title: string, entries: Child[], isOpen: boolean) => HTMLElement} */
const section = (title, entries, isOpen) => {
  const before = document.querySelector(`#sidebar details[data-title="${title}"]`);
  const attributes = {
    "data-title": title,
    open: before?.hasAttribute("open") ?? isOpen,
    hidden: !entries.length,
  };
  return element("details", attributes, element("summary", {}, title), element("ul", {}, entries));
};

/** @type {(example: Known["examples"][0]) => Question} */
export const questionOf = ({ language, text, params, evidence }) => ({
  language,
  text,
  params,
  options: Object.fromEntries(evidence ? [["evidence", "1"]] : []),
});

/** @type {(publication: Publication) => Question} */
const publishedQuery = ({ name, parameters }) => {
  const given = Object.entries(parameters).map(
    ([each, usual]) => `${quoted(each)} := ${usual ?? `$${each}`}`,
  );
  const text = `FROM ${given.length ? call(quoted(name), given) : quoted(name)}\n`;
  return { language: "sql", text, params: {}, options: {} };
};

/** The entries insert text in the editor's language.
 * @type {(language: Language, actions: Actions) => void} */
export const showSidebar = (language, { open, insert }) => {
  const { catalog, examples, published, functions } = known;
  const isSql = language === "sql";

  /** @type {(name: string, columns: string[], description: string, table?: string) => HTMLElement} */
  const relation = (name, columns, description, table) => {
    const variables = columns.map((column, place) => (/^[a-z]\w*$/.test(column) ? column : `v${place + 1}`));
    const rule = `${call("ans", variables)} :- ${call(name, variables)}`;
    const source = table ?? `datalog($$ ${rule} $$)`;
    const [part, whole] = isSql ? [source, `FROM ${source}`] : [call(name, variables), rule];
    return entry(signature(name, columns), description, () => insert(part, whole));
  };
  const tables = catalog.tables
    .filter((table) => table.rows && !["published", "derived"].includes(table.kind))
    .map(({ name, columns, rows, description, probability, choice }) => {
      const names = columns.map((each) => each.name).filter((each) => ![probability, choice].includes(each));
      return relation(name, names, `${counted(rows, "row")}. ${description}`, quoted(name));
    });
  const callable = functions
    .filter(({ name }) => isSql || [...catalog.words.functions, ...catalog.words.aggregates].includes(name))
    .map(({ name, parameters, description }) =>
      entry(signature(name, parameters), description, () =>
        insert(call(name, parameters), call(name, parameters)),
      ),
    );
  const publications = published.map((each) => {
    const state = each.stale ? "Due for a refresh." : each.live ? "Live." : "Stored.";
    return entry(each.name, `${state} ${each.description}`, () => open(publishedQuery(each), true));
  });
  const draft = lastDraft();
  const openings = [
    draft && entry("Your last draft", "", () => open(lastDraft() ?? draft, false)),
    ...examples.map((each) => entry(each.title, "", () => open(questionOf(each), true))),
  ];
  const relations = catalog.relations.map((each) => relation(each.name, each.columns, each.description));
  fill(
    byId("sidebar"),
    section("Examples", openings, true),
    section("Published", publications, true),
    section("Relations", relations, true),
    section("Tables", tables, false),
    section("Evidence functions", callable, false),
  );
};
