// A question as the fragment of an address, which a browser never sends to a server.

import { known } from "../common/known.js";

/** @type {Language[]} */
const LANGUAGES = ["datalog", "sql"];

/** @param {Question} question */
export function fragmentOf({ language, text, params, options, image }) {
  const values = Object.entries(params).map(([name, value]) => [`$${name}`, value]);
  const others = Object.entries({ ...options, ...(image && { image }) });
  return `#${new URLSearchParams([[language, text], ...values.sort(), ...others.sort()])}`;
}

/** Null if the fragment holds no question.
 * @param {string} fragment
 * @returns {Question | null} */
export function questionIn(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  const language = LANGUAGES.find((name) => fields.has(name));
  if (!language) return null;
  const params = [...fields].filter(([name]) => name.startsWith("$"));
  const options = [...fields].filter(([name]) => known.catalog.options.some((each) => each.name === name));
  return {
    language,
    text: fields.get(language) ?? "",
    params: Object.fromEntries(params.map(([name, value]) => [name.slice(1), value])),
    options: Object.fromEntries(options),
    image: fields.get("image") ?? undefined,
  };
}

/** The question that gave a result, if that was a program.
 * @param {Provenance} provenance
 * @returns {Question | null} */
export function questionBehind(provenance) {
  if (!provenance.program) return null;
  const given = known.catalog.options.filter(
    (each) => (provenance[each.name] ?? each.default) !== each.default,
  );
  const typed = given.map(({ name, type }) => [name, type === "bool" ? "1" : String(provenance[name])]);
  const params = Object.entries(provenance.parameters ?? {}).map(([name, value]) => [name, String(value)]);
  return {
    language: "datalog",
    text: provenance.program,
    params: Object.fromEntries(params),
    options: Object.fromEntries(typed),
  };
}
