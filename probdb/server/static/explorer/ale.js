// The views of an ALE: what was read from its files, with the settings; and then its report.

/** @import { AleFile, View } from "./link.js" */
/** @import { Stage } from "./explorer.js" */

import { fetchJson, request, token } from "../common/api.js";
import { button, chooser, element, quiet } from "../common/dom.js";
import { download } from "../common/downloads.js";
import { counted, inFull } from "../common/format.js";
import { isStop } from "../common/jobs.js";
import { asProblem, errorMessage, noteMessages, warningMessages } from "../common/messages.js";
import { card, heading, listing, programLink } from "./cards.js";
import { idsOf } from "./files.js";
import { forThePage } from "./hints.js";
import { go, linkTo } from "./link.js";

/** @typedef {View & {files: AleFile[]}} AleView */
/** @typedef {{experiment: string, subjects: Cell, foci: number, codes: Record<string, string>}} Experiment */
/** @typedef {{experiments: Experiment[], columns: string[], numeric: string[], notes: string[],
 *     warnings: string[]}} Read */

const ROLES = { foci: "Foci", versus: "Foci of a second group", annotations: "Sheet of studies" };
const USUAL_FWHM = "10";

/** @type {(view: AleView, stage: Stage) => Promise<void>} */
export const showAle = (view, stage) =>
  view.settings?.report ? showReport(view, stage) : showFoci(view, stage);

/** @param {AleView} view */
const namesOf = ({ files }) => files.map((file) => file.name).join(", ");

/** @type {(view: AleView, stage: Stage) => Promise<void>} */
const showFoci = async (view, stage) => {
  const { files, settings = {} } = view;
  /** @type {{read?: Read, problem?: Problem}} */
  const { read, problem } = await fetchJson("foci", sourcesOf(view), stage.job).then(
    (read) => ({ read }),
    (error) => (isStop(error) ? Promise.reject(error) : { problem: asProblem(error) }),
  );
  const [given, found] = [card("Files and settings"), card("What was read")];
  const form = element(
    "form",
    { class: "bar" },
    spaceChooser(view),
    tableFields(view, problem),
    read && settingFields(read, view),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    const typed = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
    stage.goAfter("Running the ALE", (job) =>
      run({ files, settings: { ...settings, ...Object.fromEntries(typed) } }, job),
    );
  };
  given.show({ tools: [button("Add files", stage.chooseFiles)], content: [fileList(view), form] });
  found.show(read ? readParts(read) : { content: [problem && errorMessage(forThePage(problem))] });
  stage.show(
    "ALE",
    heading("ALE meta-analysis", "The database is not changed."),
    given.element,
    found.element,
  );
};

/** The files, and how they are to be read.
 * @param {AleView} view */
function sourcesOf({ files, settings = {} }) {
  const pairs = [...(settings.columns ?? "").matchAll(/(\w+)\s*=\s*(.*?)[\s,]*(?=\w+\s*=|$)/g)];
  const columns = Object.fromEntries(pairs.map(([, role, name]) => [role.toLowerCase(), name]));
  return {
    ...idsOf(files),
    space: settings.space,
    sheet: settings.sheet,
    ...(pairs.length > 0 && { columns }),
  };
}

/** Fields that say where a table has its foci. They are shown once the reader has asked for them.
 * @type {(view: AleView, problem?: Problem) => Child[]} */
const tableFields = (view, problem) =>
  [
    ["Sheet", "sheet", "--sheet", "its name"],
    ["Columns", "columns", "--column", "study=A x=C y=D z=E"],
  ].map(([label, name, option, placeholder]) => {
    const value = view.settings?.[name];
    if (!value && !`${problem?.message} ${problem?.hint}`.includes(option)) return null;
    const input = element("input", { value, placeholder, class: "wide" });
    input.onchange = () => go({ ...view, settings: { ...view.settings, [name]: input.value } });
    input.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // it reads the files again, and runs no ALE
      input.blur();
    };
    return element("label", {}, label, input);
  });

/** @param {AleView} view */
function fileList(view) {
  const [roles, titles] = [Object.keys(ROLES), Object.values(ROLES)];
  const items = view.files.map((file, place) => {
    const change = (/** @type {number} */ at) =>
      go({ ...view, files: view.files.with(place, { ...file, role: roles[at] }) });
    const remove = button("Remove", () => go({ ...view, files: view.files.toSpliced(place, 1) }));
    return element(
      "li",
      { class: "bar" },
      chooser(file.name, titles, roles.indexOf(file.role), change),
      remove,
    );
  });
  return element("ul", { class: "files" }, items);
}

/** @param {AleView} view */
function spaceChooser(view) {
  const spaces = ["", "MNI", "TAL"];
  return chooser(
    "Space",
    ["as the files say", "MNI", "Talairach"],
    spaces.indexOf(view.settings?.space ?? ""),
    (at) => go({ ...view, settings: { ...view.settings, space: spaces[at] } }),
  );
}

/** @type {(read: Read, view: AleView) => Child[]} */
const settingFields = ({ experiments, columns, numeric }, { files, settings = {} }) => {
  /** @type {(label: string, name: string, attributes: Attributes) => HTMLElement} */
  const number = (label, name, attributes) =>
    element(
      "label",
      {},
      label,
      element("input", { type: "number", name, value: settings[name], ...attributes }),
    );
  /** @type {(label: string, name: string, choices: string[]) => Child} */
  const column = (label, name, choices) => {
    const options = ["", ...choices].map((value) =>
      element("option", { value, selected: value === settings[name] }, value || "none"),
    );
    return (
      choices.length > 0 &&
      element("label", {}, label, element("select", { name, "aria-label": label }, options))
    );
  };
  const lacksSubjects = experiments.some(({ subjects }) => !subjects);
  const fwhm = settings.fwhm ?? (lacksSubjects && USUAL_FWHM);
  return [
    number("Kernel FWHM (mm)", "fwhm", { value: fwhm, min: 1, step: "any", placeholder: "by subjects" }),
    number("Permutations", "permutations", {
      min: 1,
      placeholder: idsOf(files).versus.length ? "10000" : "1000",
    }),
    column("Compare by", "by", columns),
    column("Covariate", "covariate", numeric),
    element("button", { class: "primary end" }, "Run ALE"),
  ];
};

/** @param {Read} read */
function readParts({ experiments, columns, notes, warnings }) {
  /** @type {(title: string, value: (experiment: Experiment) => Cell, kind?: string) => import("./cards.js").Field} */
  const field = (title, value, kind) => ({ title, kind, cell: (row) => inFull(value(experiments[row])) });
  const fields = [
    field("Experiment", (each) => each.experiment),
    field("Subjects", (each) => each.subjects, "number"),
    field("Foci", (each) => each.foci, "number"),
    ...columns.map((column) => field(column, (each) => each.codes[column])),
  ];
  const foci = experiments.reduce((sum, each) => sum + each.foci, 0);
  return {
    count: `${counted(experiments.length, "experiment")}, ${counted(foci, "focus", "foci")}`,
    content: [warningMessages(warnings), noteMessages(notes), listing([...experiments.keys()], fields, "")],
  };
}

/** @type {(view: AleView, job: Job) => Promise<View>} */
const run = async ({ files, settings = {} }, job) => {
  const { by, covariate, fwhm, permutations } = settings;
  const given = { by, covariate, fwhm: Number(fwhm), permutations: Number(permutations) };
  const options = Object.fromEntries(Object.entries(given).filter(([, value]) => value));
  const { id } = await fetchJson("ale", { ...sourcesOf({ files, settings }), ...options }, job);
  return { files, settings: { ...settings, report: id } };
};

/** @type {(view: AleView, stage: Stage) => Promise<void>} */
const showReport = async (view, { job, show }) => {
  const { report, ...settings } = view.settings ?? {};
  const base = `ale/${encodeURIComponent(report)}`;
  /** @type {{files: string[]}} */
  const { files } = await fetchJson(base, null, job);
  const program = files.includes("ale.dl") ? await (await request(`${base}/ale.dl`)).text() : undefined;
  const save = (/** @type {string} */ name) =>
    download(`${base}/${name.split("/").map(encodeURIComponent).join("/")}`, name.replaceAll("/", "_"));
  const src = `api/${base}/report.html?${new URLSearchParams({ token: token() })}`;
  const links = files.map((name) =>
    element(
      "li",
      {},
      button(name, () => save(name), { class: "link" }),
    ),
  );
  const listed = card("Files");
  listed.show({ count: String(files.length), content: [element("ul", { class: "names" }, links)] });
  const main = { Report: "report.html", Figure: "figure.png", Tables: "tables.xlsx", "All files": "ale.zip" };
  const buttons = Object.entries(main).map(
    ([label, name]) => [...files, "ale.zip"].includes(name) && button(label, () => save(name)),
  );
  show(
    "ALE report",
    heading(
      "ALE report",
      namesOf(view),
      element(
        "div",
        { class: "downloads", role: "group", "aria-label": "Download" },
        quiet("Download"),
        buttons,
      ),
      element("a", { class: "button", href: linkTo({ files: view.files, settings }) }, "Change settings"),
      programLink({ program }),
    ),
    element("iframe", { class: "report", title: "ALE report", sandbox: "", src }),
    listed.element,
  );
};
