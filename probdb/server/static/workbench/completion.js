// What the editor offers as one types.

/** @import { Completion, CompletionContext, CompletionSource } from "@codemirror/autocomplete" */

import { known } from "../common/known.js";
import { SQL_KEYWORDS } from "./syntax.js";

const SETTING_BEFORE = /\b(\w+)\s*=\s*$/;
const RELATION_BEFORE = /\b(Topic|Term|Region|Network|Concept)\w*\(\s*$/;
// A comment, or quoted text with its opening quote, its content and its closing quote if it has one.
const PIECES = {
  datalog: /[%#].*|(['"])((?:\1\1|(?!\1).)*)(\1?)/g,
  sql: /--.*|(['"])((?:\1\1|(?!\1).)*)(\1?)/g,
};

/** @type {(names: string[], type: string, boost?: number) => Completion[]} */
const listed = (names, type, boost = 0) => names.map((label) => ({ label, type, boost }));

/** @type {(name: string, parts: string[], info: string, type: string) => Completion} */
const call = (name, parts, info, type) => ({
  label: name,
  detail: `(${parts.join(", ")})`,
  info: info || undefined,
  type,
});

/** @type {(language: Language, text: string) => Completion[]} */
const wordOptions = (language, text) => {
  const { words, tables, relations } = known.catalog;
  const columnsOf = (/** @type {Table} */ table) => table.columns.map((column) => column.name);
  const described = new Set([...known.functions.map((each) => each.name), ...words.aggregates]);
  const others = words.functions.filter((name) => !described.has(name));
  const shared = [
    ...tables.map((table) => call(table.name, columnsOf(table), table.description, "class")),
    ...known.functions.map((each) => call(each.name, each.parameters, each.description, "function")),
    ...listed(others, "function", -20),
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
};

/** The names that fit after the text `before` a quote.
 * @param {string} before */
function namesAfter(before) {
  const { sources } = known.catalog;
  const setting = before.match(SETTING_BEFORE)?.[1] ?? "";
  const kind = before.match(RELATION_BEFORE)?.[1].toLowerCase() ?? "";
  if (Object.hasOwn(sources, setting)) return sources[setting];
  return known.names[kind] ?? [...new Set(Object.values(known.names).flat())];
}

/** A completion also takes the place of what matches `rest` after the cursor.
 * @type {(rest: RegExp, written?: (label: string) => string) => (option: Completion) => Completion} */
const replacing =
  (rest, written = String) =>
  (option) => ({
    ...option,
    apply(view, _option, from, to) {
      const [after] = view.state.sliceDoc(to, view.state.doc.lineAt(to).to).match(rest) ?? [""];
      const insert = written(option.label);
      const changes = { from, to: to + after.length, insert };
      view.dispatch({ changes, selection: { anchor: from + insert.length }, userEvent: "input.complete" });
    },
  });

/** @type {(language: Language) => CompletionSource} */
export const completer = (language) => (context) => {
  const line = context.state.doc.lineAt(context.pos);
  const at = context.pos - line.from;
  const around = [...line.text.matchAll(PIECES[language])].find(
    ({ 0: piece, 3: closing, index }) => index < at && at <= index + piece.length - (closing ? 1 : 0),
  );
  if (!around) return wordCompletions(language, context, line.text.slice(0, at));
  const { 1: quote, 3: closing, index } = around;
  if (!quote || (language === "sql" && quote === '"')) return null;
  const rest = closing ? new RegExp(`^(?:${quote}${quote}|[^${quote}])*`) : /^/;
  const names = listed(namesAfter(line.text.slice(0, index)), "text");
  const options = names.map(replacing(rest, (label) => label.replaceAll(quote, quote + quote)));
  return { from: line.from + index + 1, options, validFor: /^[^'"]*$/ };
};

/** @param {Language} language
 * @param {CompletionContext} context
 * @param {string} before The line up to the cursor. */
function wordCompletions(language, context, before) {
  const word = context.matchBefore(/[\w$]*/);
  // One or two small letters are most likely a variable.
  if (!word || (!context.explicit && !/^([A-Z]|[a-z_]\w\w)/.test(word.text))) return null;
  const options = /\.use\([^)]*$/.test(before)
    ? listed(known.catalog.words.settings, "property")
    : wordOptions(language, context.state.doc.toString());
  return { from: word.from, options: options.map(replacing(/^\w*/)), validFor: /^\w*$/ };
}
