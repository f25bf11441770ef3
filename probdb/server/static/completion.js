// What the editor offers as one types.

import { SQL_KEYWORDS } from "./syntax.js";

const SETTING_BEFORE = /\b(atlas|anatomy|networks|topics|terms|ontology)\s*=\s*$/;
const RELATION_BEFORE = /\b(Topic|Term|Region|Network)\w*\(\s*$/;

const listed = (names, type, boost = 0) => names.map((label) => ({ label, type, boost }));

function call(name, parts, info, type) {
  return { label: name, detail: `(${parts.join(", ")})`, info: info || undefined, type };
}

function wordOptions(language, text, { catalog, functions }) {
  const { words, tables, relations } = catalog;
  const columnsOf = (table) => table.columns.map((column) => column.name);
  const described = new Set([...functions.map((each) => each.name), ...words.aggregates]);
  const shared = [
    ...tables.map((table) => call(table.name, columnsOf(table), table.description, "class")),
    ...functions.map((each) => call(each.name, each.parameters, each.description, "function")),
    ...listed(
      words.functions.filter((name) => !described.has(name)),
      "function",
      -20,
    ),
  ];
  if (language === "sql") {
    const columns = new Set(tables.filter((table) => text.includes(table.name)).flatMap(columnsOf));
    const keywords = SQL_KEYWORDS.map((word) => word.toUpperCase());
    return [
      ...shared,
      ...listed([...columns], "property", 5),
      ...listed([...keywords, "datalog"], "keyword"),
    ];
  }
  const own = new Set([...text.matchAll(/^\s*(\w+)\(/gm)].map((match) => match[1]));
  const prelude = relations.filter((relation) => !own.has(relation.name));
  return [
    ...shared,
    ...prelude.map((each) => ({ ...call(each.name, each.columns, each.description, "class"), boost: 5 })),
    ...listed([...own], "class", 10),
    ...listed([...words.measures, "EUCLIDEAN"], "constant"),
    ...listed([...words.keywords, ...words.aggregates], "keyword"),
  ];
}

function textOptions(before, { catalog, names }) {
  const setting = before.match(SETTING_BEFORE)?.[1];
  const kind = before.match(RELATION_BEFORE)?.[1].toLowerCase();
  const texts = setting ? catalog.sources[setting] : (names[kind] ?? Object.values(names).flat());
  return [...new Set(texts)].map((label) => ({ label, apply: label.replaceAll("'", "''"), type: "text" }));
}

/** `known` holds the catalog, the evidence functions and the database's names. */
export function completer(language, known) {
  return (context) => {
    const line = context.state.doc.lineAt(context.pos);
    const before = line.text.slice(0, context.pos - line.from);
    const open = before.match(/^((?:[^']|'[^']*')*)'([^']*)$/);
    if ((language === "sql" ? /--/ : /[%#]/).test(open ? open[1] : before)) return null;
    if (open) {
      return {
        from: context.pos - open[2].length,
        options: textOptions(open[1], known),
        validFor: /^[^']*$/,
      };
    }
    const word = context.matchBefore(/[\w$]*/);
    // One or two small letters are most likely a variable.
    if (!context.explicit && !/^([A-Z]|[a-z_]\w\w)/.test(word.text)) return null;
    const options = /\.use\([^)]*$/.test(before)
      ? listed(known.catalog.words.settings, "property")
      : wordOptions(language, context.state.doc.toString(), known);
    return { from: word.from, options, validFor: /^\w*$/ };
  };
}
