// Joins the parts: running, checking as one types, messages, downloads and links.

import { AnswerTabs } from "./answer.js";
import { Fault, ask, fetchJson, programOf, takeToken } from "./api.js";
import { byId, element } from "./dom.js";
import { counted, readFrame } from "./frame.js";
import { fragmentOf, questionIn } from "./link.js";
import { QuestionForm } from "./question.js";
import { showSidebar } from "./sidebar.js";

const CHECK_DELAY_MS = 600;

const known = { catalog: null, functions: [], published: [], examples: [], names: {} };
const form = new QuestionForm(known, checkSoon);
const tabs = new AnswerTabs(known, () => form.value, report);
const downloads = [...document.querySelectorAll("#downloads button")];
let running = null;
let checkTimer = null;

/** Follows the database to its latest commit. */
async function learn() {
  const catalog = await fetchJson("catalog");
  if (catalog.version === known.catalog?.version) return;
  const routes = ["functions", "published", "suggestions"];
  const [functions, published, { examples, names }] = await Promise.all(
    routes.map((route) => fetchJson(route)),
  );
  Object.assign(known, { catalog, functions, published, examples, names });
  const rows = (name) => catalog.tables.find((table) => table.name === name).rows;
  const sizes = [counted(rows("studies"), "study", "studies"), counted(rows("peaks"), "peak")];
  byId("database").textContent = [catalog.name, ...sizes, ...catalog.sources.topics].join(" · ");
  document.title = `${catalog.name} · probdb`;
  showSidebar(known, { open: openAndRun, insert: (texts) => form.editor.insert(texts[form.value.language]) });
  form.refresh();
}

function openAndRun(question) {
  form.value = question;
  byId("settings").requestSubmit();
}

async function run() {
  running?.abort();
  clearTimeout(checkTimer);
  const [question, started, control] = [form.value, performance.now(), new AbortController()];
  const fragment = fragmentOf(question);
  if (fragment !== location.hash) history.pushState(null, "", fragment);
  setRunning(control, "Running…");
  byId("answer").classList.add("outdated");
  try {
    const response = await ask(question, { format: "arrow" }, control.signal);
    const frame = readFrame(await response.arrayBuffer());
    const seconds = ((performance.now() - started) / 1000).toFixed(2);
    tabs.show(question, frame);
    byId("answer").classList.remove("outdated");
    report(null, frame.warnings, frame.provenance.test);
    setRunning(null, `${counted(frame.rows, "row")} in ${seconds} s`);
    for (const button of downloads) button.disabled = button.dataset.format === "nifti" && !tabs.isMappable;
  } catch (fault) {
    if (running !== control) return;
    setRunning(null, control.signal.aborted ? "Stopped" : "Failed");
    if (!control.signal.aborted) report(fault);
  }
}

function setRunning(control, status) {
  running = control;
  if (!control && document.activeElement === byId("stop")) byId("run").focus();
  byId("stop").hidden = !control;
  byId("status").textContent = status;
}

function report(fault, warnings = fault?.warnings ?? [], test = null) {
  const place = fault?.line && `Line ${fault.line}${fault.column ? `, column ${fault.column}` : ""}`;
  const toPlace = place && element("button", { onclick: () => form.editor.goTo(fault) }, place);
  const hint = fault?.hint && element("span", { class: "hint" }, fault.hint);
  const errors = fault ? [element("p", { class: "error", role: "alert" }, toPlace, fault.message, hint)] : [];
  byId("messages").replaceChildren(
    ...errors,
    ...warnings.map((text) => element("p", { class: "warning" }, text)),
    ...(test ? [element("p", { class: "note" }, `Test: ${test}.`)] : []),
  );
  form.editor.mark(fault, warnings);
}

function checkSoon() {
  clearTimeout(checkTimer);
  checkTimer = setTimeout(check, CHECK_DELAY_MS);
}

async function check() {
  const question = form.value;
  const isChecked = question.language === "datalog" && question.text.trim();
  const checking = isChecked ? fetchJson("check", programOf(question)) : Promise.resolve({ warnings: [] });
  const outcome = await checking.catch((fault) => fault);
  if (fragmentOf(form.value) !== fragmentOf(question)) return;
  form.editor.mark(outcome instanceof Fault ? outcome : null, outcome.warnings ?? []);
}

/** The server answers the shown result's question again, in the file's format. */
async function download(button) {
  const { format } = button.dataset;
  const column = format === "nifti" && (await tabs.mappedColumn());
  button.ariaBusy = true;
  try {
    const response = await ask(tabs.question, { format, ...(column && { column }) });
    const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } finally {
    button.ariaBusy = null;
  }
}

async function share() {
  history.replaceState(null, "", fragmentOf(form.value));
  const copied = await navigator.clipboard?.writeText(location.href).then(
    () => true,
    () => false,
  );
  byId("status").textContent = copied ? "Copied. The link has no token." : "The address bar has the link.";
}

function listen() {
  byId("settings").onsubmit = (event) => {
    event.preventDefault();
    run();
  };
  byId("stop").onclick = () => running.abort();
  byId("share").onclick = share;
  for (const button of downloads) button.onclick = () => download(button).catch(report);
  addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    byId("settings").requestSubmit();
  });
  addEventListener("popstate", () => (form.value = questionIn(location.hash) ?? form.value));
  addEventListener("focus", () => learn().catch(report));
}

takeToken();
try {
  await learn();
  form.value = questionIn(location.hash) ?? known.examples[0];
  form.editor.focus();
  listen();
} catch (fault) {
  report(fault);
}
