// How the two languages are coloured.

/** @import { StringStream } from "@codemirror/language" */

import { known } from "../common/known.js";
import { StreamLanguage } from "../vendor/codemirror.js";

export const SQL_KEYWORDS = `all and as asc between by case cast cross desc describe distinct else end except
  exclude exists explain false filter from full group having ilike in inner intersect is join lateral left like
  limit materialized not null offset on or order over partition pivot qualify recursive right select show
  summarize then true union using values when where with`.split(/\s+/);

const COMMENTS = { datalog: /[%#].*/, sql: /--.*/ };
const NAME = /[\p{L}_][\p{L}\p{N}_]*/u;
const NUMBER = /\d+(\.\d+)?(e[-+]?\d+)?/i;

/** @param {RegExp} pattern */
const atStart = (pattern) => new RegExp(`^(?:${pattern.source})`, pattern.flags);

/** @param {Language} language */
export function highlighting(language) {
  const { words } = known.catalog;
  const isSql = language === "sql";
  const keywords = new Set(isSql ? SQL_KEYWORDS : [...words.keywords, ...words.aggregates]);
  const [comment, name, number] = [COMMENTS[language], NAME, NUMBER].map(atStart);

  /** @param {string} word
   * @param {StringStream} stream */
  function wordKind(word, stream) {
    if (keywords.has(isSql ? word.toLowerCase() : word)) return "keyword";
    if (!isSql && words.measures.includes(word)) return "atom";
    return stream.match(/^\s*\(/, false) ? "typeName" : null;
  }

  /** @param {StringStream} stream
   * @param {{quote: string | null}} state */
  function token(stream, state) {
    if (!state.quote && stream.match(/^['"]/)) state.quote = stream.current();
    if (state.quote) {
      if (!stream.skipTo(state.quote)) stream.skipToEnd();
      if (stream.eat(state.quote) || !isSql) state.quote = null;
      return "string";
    }
    if (stream.match(comment)) return "comment";
    if (stream.match(number)) return "number";
    if (stream.eat("$")) return stream.match(name) ? "labelName" : null;
    if (stream.match(name)) return wordKind(stream.current(), stream);
    if (!isSql && stream.match(/^(\.use\b|:-|::|:~:|\/\/|[&|~←¬∧∨∃])/)) return "keyword";
    stream.next();
    return null;
  }

  const languageData = { commentTokens: { line: isSql ? "--" : "%" } };
  return StreamLanguage.define({ startState: () => ({ quote: null }), token, languageData });
}
