// How a program is computed, in words and as SQL.

import { fetchJson } from "../common/api.js";
import { element, notice } from "../common/dom.js";
import { checked, programOf } from "./asking.js";

/** @type {(title: string, question: Question, sql: boolean) => Promise<HTMLElement>} */
const part = async (title, question, sql) => {
  const content = await fetchJson("explain", { ...programOf(question), sql }).then(
    ({ text }) => element("pre", { class: sql ? "sql" : "words" }, text),
    ({ message, hint }) => notice([message, hint].filter(Boolean).join(". ")),
  );
  return element("section", { tabindex: 0, "aria-label": title }, element("h2", {}, title), content);
};

/** @param {Question} draft */
export async function planOf(draft) {
  if (draft.language === "sql") return notice("For the plan of SQL, run it with EXPLAIN in front.");
  const { question } = await checked(draft);
  const parts = [
    part("How it is computed", question, false),
    part("As SQL for any DuckDB client", question, true),
  ];
  return element("div", { class: "columns" }, await Promise.all(parts));
}
