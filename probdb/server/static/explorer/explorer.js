// The explorer: its search box, the files that are dropped on it, and the view that the address names.

/** @import { View } from "./link.js" */

import { byId, element, fill } from "../common/dom.js";
import { isStop, JobBar } from "../common/jobs.js";
import { known } from "../common/known.js";
import { asProblem, errorMessage } from "../common/messages.js";
import { showAle } from "./ale.js";
import { forgetAnswers } from "./answers.js";
import { viewOfFiles } from "./files.js";
import { forThePage } from "./hints.js";
import { showHome } from "./home.js";
import { showImage } from "./image.js";
import { go, linkTo, viewIn } from "./link.js";
import { searchBox } from "./search.js";
import { showSubject } from "./subject.js";

/** What a view is given.
 * @typedef {object} Stage
 * @property {Job} job For the requests that may take long.
 * @property {(title: string, ...content: Children) => void} show Takes the place of the last view.
 * @property {(description: string, work: (job: Job) => Promise<View>) => void} goAfter
 * @property {() => void} chooseFiles */

const bar = new JobBar();
const trouble = element("div");
const picker = element("input", { type: "file", multiple: true, hidden: true, "aria-label": "Files" });
const search = searchBox("Search", "Term, topic, concept, region or x, y, z", (subject) => go({ subject }));
let visits = 0;

export const refresh = forgetAnswers;

export function leave() {
  visits += 1;
  bar.stop();
}

/** The last view stays, dimmed, until the new one can be drawn. */
export async function show() {
  leave();
  const [visit, view] = [visits, viewIn(location.hash)];
  const { subject, image, files, settings } = view;
  fill(trouble);
  byId("view").inert = true;
  if (subject || image || files) search.input.blur();
  else search.input.focus();
  try {
    await bar.run("Working", (job) => {
      const stage = stageOf(job);
      if (subject) return showSubject({ ...view, subject }, stage);
      if (image) return showImage(image, stage);
      return files ? showAle({ ...view, files }, stage) : showHome(stage);
    });
  } catch (error) {
    if (visit !== visits) return;
    if (isStop(error) && subject && settings?.permutations)
      return location.replace(linkTo({ ...view, settings: {} }));
    if (byId("view").inert) fill(byId("view"));
    byId("view").inert = false;
    fill(
      trouble,
      isStop(error)
        ? element("p", { class: "message note" }, "Stopped.")
        : errorMessage(forThePage(asProblem(error))),
    );
  }
}

/** @type {(job: Job) => Stage} */
const stageOf = (job) => ({
  job,
  show(title, ...content) {
    job.signal.throwIfAborted();
    fill(byId("view"), ...content).inert = false;
    document.title = [title, known.catalog.name, "probdb"].filter(Boolean).join(" · ");
    scrollTo(0, 0);
  },
  goAfter,
  chooseFiles: () => picker.click(),
});

/** @type {Stage["goAfter"]} */
async function goAfter(description, work) {
  leave();
  fill(trouble);
  try {
    go(await bar.run(description, work));
  } catch (error) {
    if (!isStop(error))
      fill(trouble, errorMessage(forThePage(asProblem(error)))).scrollIntoView({ block: "nearest" });
  }
}

/** @param {FileList | null | undefined} list */
function take(list) {
  const files = [...(list ?? [])];
  picker.value = "";
  if (files.length) goAfter("Sending", (job) => viewOfFiles(files, viewIn(location.hash), job));
}

/** @param {DragEvent} event */
function onDrag(event) {
  if (byId("explorer").hidden || !event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  byId("explorer").classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop") take(event.dataTransfer.files);
}

fill(byId("finder"), search.element, picker);
fill(byId("progress"), bar.element).after(trouble);
picker.onchange = () => take(picker.files);
for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) addEventListener(type, onDrag);
