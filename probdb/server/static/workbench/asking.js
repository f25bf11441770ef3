// A question as the requests that check, explain and answer it.

import { fetchJson } from "../common/api.js";
import { fetchFrame } from "../common/frame.js";
import { known } from "../common/known.js";
import { asProblem } from "../common/messages.js";

/** @type {Record<QueryOption["type"], (text: string) => unknown>} */
const READERS = { str: String, bool: Boolean, int: Number, float: Number };

/** A check and an explanation take only the options that shape the plan.
 * @type {(question: Question, isRun?: boolean) => object} */
export const programOf = ({ text, params, options, image }, isRun = false) => {
  const given = known.catalog.options.filter((each) => options[each.name] && (isRun || each.shapes_plan));
  const values = given.map(({ name, type }) => [name, READERS[type](options[name])]);
  return { program: text, text_params: params, tables: image ? [image] : [], ...Object.fromEntries(values) };
};

/** @type {(question: Question) => Promise<{problem?: Problem, warnings: string[]}>} */
const checkAsItIs = (question) =>
  fetchJson("check", programOf(question)).catch((error) => ({
    problem: asProblem(error),
    warnings: asProblem(error).warnings ?? [],
  }));

/** Gives a program's first error or its warnings, and the question to ask. That lacks the evidence columns
 * if they alone are at fault, since the box stays ticked from one program to the next.
 * @param {Question} question */
export async function checked(question) {
  const { evidence, ...others } = question.options;
  const isProgram = question.language === "datalog" && question.text.trim();
  const outcome = isProgram ? await checkAsItIs(question) : { warnings: [] };
  if (evidence && outcome.problem) {
    const plain = { ...question, options: others };
    const second = await checkAsItIs(plain);
    const notes = [`The evidence columns are left out: ${outcome.problem.message}.`];
    if (!second.problem) return { ...second, question: plain, notes };
  }
  return { ...outcome, question, notes: [] };
}

/** @type {(question: Question, job: Job) => Promise<Frame>} */
export const ask = async (question, job) => {
  const query = "?format=display&keep=true";
  if (question.language === "sql") {
    return fetchFrame(`sql${query}`, { sql: question.text, text_params: question.params }, job);
  }
  const fitted = question.options.evidence ? await checked(question) : { question, notes: [] };
  const frame = await fetchFrame(`query${query}`, programOf(fitted.question, true), job);
  return { ...frame, notes: [...fitted.notes, ...frame.notes] };
};
