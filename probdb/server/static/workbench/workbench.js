// Joins the workbench's parts: running, checking as one types, messages and the history.

import { byId, fill, linkButton } from "../common/dom.js";
import { counted } from "../common/format.js";
import { isStop, JobBar } from "../common/jobs.js";
import { known } from "../common/known.js";
import { asProblem, errorMessage, noteMessages, warningMessages } from "../common/messages.js";
import { AnswerTabs } from "./answer.js";
import { ask, checked } from "./asking.js";
import { lastDraft, noteEdit, noteOpening, noteRun, presentQuestion, showInAddress } from "./drafts.js";
import { fragmentOf } from "./link.js";
import { QuestionForm } from "./question.js";
import { questionOf, showSidebar } from "./sidebar.js";

const CHECK_DELAY_MS = 400;
const MOST_ANSWERS = 4;

const form = new QuestionForm(edited);
const tabs = new AnswerTabs(() => form.value);
const bar = new JobBar();
/** The latest answers, by their question's fragment, so that Back shows the one that belongs.
 * @type {Map<string, Frame>} */
const answers = new Map();
let shown = "";
let sidebarFor = "";
let checkTimer = 0;
let runs = 0;

/** Shows the question of the history's present entry. */
export function show() {
  bar.stop();
  const question = presentQuestion() ?? lastDraft() ?? questionOf(known.examples[0]);
  setQuestion(question);
  showInAddress(question);
  const fragment = fragmentOf(question);
  const frame = answers.get(fragment);
  if (frame) showAnswer(fragment, frame, counted(frame.rows, "row"));
  form.editor.focus();
}

export function leave() {
  bar.stop();
  clearTimeout(checkTimer);
}

/** After a commit to the database. */
export function refresh() {
  answers.clear();
  form.refresh();
  follow();
}

/** @param {Question} question */
function setQuestion(question) {
  form.value = question;
  byId("status").textContent = "";
  fill(byId("messages"));
  follow();
}

function edited() {
  noteEdit(form.value);
  follow();
}

/** Brings all that depends on the question in the editor up to date with it. */
function follow() {
  const { language } = form.value;
  tabs.outdated = fragmentOf(form.value) !== shown;
  tabs.dropPlan();
  clearTimeout(checkTimer);
  checkTimer = setTimeout(() => check().catch(() => {}), CHECK_DELAY_MS); // Run reports what fails here
  const state = [language, known.catalog.version, Boolean(lastDraft())].join();
  if (state !== sidebarFor) showSidebar(language, { open, insert });
  sidebarFor = state;
}

async function check() {
  await form.readParameters();
  const question = form.value;
  tabs.open();
  const { problem, warnings } = await checked(question);
  if (fragmentOf(form.value) === fragmentOf(question)) form.editor.mark(problem, warnings);
}

/** @param {Question} question
 * @param {boolean} isRun */
function open(question, isRun) {
  noteOpening(question);
  setQuestion(question);
  if (isRun) run();
}

/** @param {string} part
 * @param {string} whole */
function insert(part, whole) {
  form.editor.insert(form.value.text.trim() ? part : whole);
}

async function run() {
  runs += 1;
  const [thisRun, started] = [runs, performance.now()];
  clearTimeout(checkTimer);
  fill(byId("messages"));
  form.editor.mark(undefined, []);
  byId("status").textContent = "";
  [shown, tabs.outdated] = ["", true];
  try {
    const [fragment, frame] = await bar.run("Running", async (job) => {
      await form.readParameters();
      job.signal.throwIfAborted();
      form.requireValid();
      const question = form.value;
      noteRun(question);
      return /** @type {const} */ ([fragmentOf(question), await ask(question, job)]);
    });
    answers.set(fragment, frame);
    for (const old of [...answers.keys()].slice(0, -MOST_ANSWERS)) answers.delete(old);
    const seconds = ((performance.now() - started) / 1000).toFixed(2);
    showAnswer(fragment, frame, `${counted(frame.rows, "row")} in ${seconds} s`);
    byId("answer").scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (thisRun !== runs) return;
    byId("status").textContent = isStop(error) ? "Stopped" : "Failed";
    if (!isStop(error)) report(asProblem(error));
  } finally {
    tabs.open();
  }
}

/** @param {string} fragment
 * @param {Frame} frame
 * @param {string} status */
function showAnswer(fragment, frame, status) {
  shown = fragment;
  tabs.show(frame);
  tabs.outdated = fragmentOf(form.value) !== shown;
  fill(byId("messages"), warningMessages(frame.warnings), noteMessages(frame.notes));
  form.editor.mark(undefined, frame.warnings);
  byId("status").textContent = status;
}

/** @param {Problem} problem */
function report(problem) {
  const error = errorMessage(problem, () => form.editor.goTo(problem));
  fill(byId("messages"), error, warningMessages(problem.warnings));
  form.editor.mark(problem, problem.warnings ?? []);
}

byId("status").before(bar.element);
byId("status").after(linkButton(() => showInAddress(form.value)));
byId("settings").onsubmit = (event) => {
  event.preventDefault();
  run();
};
addEventListener("keydown", (event) => {
  if (byId("workbench").hidden || event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  run();
});
