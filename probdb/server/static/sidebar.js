// The examples, relations, tables, published results and functions, each a click away.

import { byId, element } from "./dom.js";
import { counted } from "./frame.js";

const quoted = (name) => (/^[a-z_]\w*$/i.test(name) ? name : `"${name.replaceAll('"', '""')}"`);

function entry(title, description, onclick) {
  return element(
    "li",
    {},
    element("button", { onclick }, title, description && element("small", {}, description)),
  );
}

function signature(name, parts) {
  return element("code", {}, element("b", {}, name), `(${parts.join(", ")})`);
}

function section(title, entries, isOpen) {
  const before = document.querySelector(`#sidebar details[data-title="${title}"]`);
  const attributes = { "data-title": title, open: before?.open ?? isOpen, hidden: entries.length === 0 };
  return element("details", attributes, element("summary", {}, title), element("ul", {}, entries));
}

function publishedQuery({ name, parameters }) {
  const required = Object.keys(parameters).filter((each) => parameters[each] === null);
  const given = Object.keys(parameters).map(
    (each) => `${quoted(each)} := ${required.includes(each) ? `$${each}` : parameters[each]}`,
  );
  return { language: "sql", text: `FROM ${quoted(name)}${given.length ? `(${given.join(", ")})` : ""}\n` };
}

/** `open` is given a whole question, and `insert` the text for each language. */
export function showSidebar({ catalog, examples, published, functions }, { open, insert }) {
  const callable = (name, parts, description, sql) => {
    const datalog = `${name}(${parts.join(", ")})`;
    return entry(signature(name, parts), description, () => insert({ datalog, sql: sql ?? datalog }));
  };
  const tables = catalog.tables.filter((table) => table.rows && table.kind !== "published");
  const tableEntry = ({ name, columns, rows, description, probability, choice }) => {
    const parts = columns
      .map((column) => column.name)
      .filter((each) => ![probability, choice].includes(each));
    return callable(name, parts, `${counted(rows, "row")}. ${description}`, quoted(name));
  };
  const publishedEntry = (each) => {
    const state = each.stale ? "Due for a refresh." : each.live ? "Live." : "Stored.";
    return entry(each.name, `${state} ${each.description}`, () => open(publishedQuery(each)));
  };
  byId("sidebar").replaceChildren(
    section(
      "Examples",
      examples.map((each) => entry(each.title, null, () => open(each))),
      true,
    ),
    section("Published", published.map(publishedEntry), true),
    section(
      "Relations",
      catalog.relations.map((each) => callable(each.name, each.columns, each.description)),
      true,
    ),
    section("Tables", tables.map(tableEntry), false),
    section(
      "Evidence functions",
      functions.map((each) => callable(each.name, each.parameters, each.description)),
      false,
    ),
  );
}
