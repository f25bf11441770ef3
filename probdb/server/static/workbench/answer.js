// The tabs that show a result. Each is drawn when it is first looked at.

/** @import { BrainMap } from "../views/map.js" */

import { byId, element, fill, notice } from "../common/dom.js";
import { downloadButtons } from "../common/downloads.js";
import { asProblem, errorMessage } from "../common/messages.js";
import { mapOf } from "../views/map.js";
import { plotOf } from "../views/plot.js";
import { tableOf } from "../views/table.js";
import { planOf } from "./plan.js";

const VIEWS = ["table", "map", "plot", "plan"];
const NO_MAP = "A map needs rows with columns x, y and z, or with a column of an atlas's regions.";

export class AnswerTabs {
  #draft;
  #view = "table";
  /** @type {Record<string, Promise<void>>} */
  #drawn = {};
  /** @type {Frame | null} */
  #frame = null;
  /** @type {BrainMap | null} */
  #map = null;

  /** @param {() => Question} draft The question in the editor, whose plan can be seen before it is run. */
  constructor(draft) {
    this.#draft = draft;
    for (const [place, view] of VIEWS.entries()) {
      const tab = byId(`tab-${view}`);
      tab.onclick = () => this.open(view);
      tab.onkeydown = ({ key }) => {
        const step = { ArrowLeft: VIEWS.length - 1, ArrowRight: 1 }[key];
        if (!step) return;
        const next = VIEWS[(place + step) % VIEWS.length];
        byId(`tab-${next}`).focus();
        this.open(next);
      };
    }
    this.open("table");
  }

  /** The view stays, unless the result is of another kind than the last.
   * @param {Frame} frame */
  show(frame) {
    if (frame === this.#frame) return;
    const wasMap = this.#isVoxelMap;
    [this.#frame, this.#map, this.#drawn] = [frame, null, {}];
    const image = frame.mapOfRow ? "zip" : "nifti"; // several volumes come with a table of their labels
    const formats = ["csv", "xlsx", "parquet", ...(this.#isMappable ? [image] : [])];
    const column = () => (this.#map ? this.#map.column : frame.usual)?.name;
    fill(byId("downloads"), downloadButtons(frame, "result", formats, { column }));
    const isBlank = this.#view === "map" && !this.#isMappable;
    this.open(this.#isVoxelMap && !wasMap ? "map" : isBlank ? "table" : this.#view);
  }

  /** A result that is not the answer to the editor's question is dimmed, and can't be downloaded.
   * @param {boolean} isOutdated */
  set outdated(isOutdated) {
    byId("answer").classList.toggle("outdated", isOutdated && this.#frame !== null);
    byId("downloads").toggleAttribute("disabled", isOutdated);
  }

  /** The plan is always that of the editor's question. */
  dropPlan() {
    delete this.#drawn.plan;
    fill(byId("plan"), notice("…"));
  }

  /** @param {string} [view] By default, the one that is open. */
  open(view = this.#view) {
    this.#view = view;
    for (const each of VIEWS) {
      Object.assign(byId(`tab-${each}`), { ariaSelected: each === view, tabIndex: each === view ? 0 : -1 });
      byId(each).hidden = each !== view;
    }
    this.#drawn[view] ??= this.#draw(view);
    return this.#drawn[view];
  }

  get #isMappable() {
    return Boolean(this.#frame?.maps && !this.#frame.maps.problem);
  }

  get #isVoxelMap() {
    return Boolean(this.#frame?.axes && this.#frame.rows > 1000);
  }

  /** @param {string} view */
  async #draw(view) {
    const panel = element("div", { class: "drawing" }, notice("…")); // a slow drawing can't cover a later one
    fill(byId(view), panel);
    fill(panel, await this.#content(view).catch((error) => errorMessage(asProblem(error))));
  }

  /** @param {string} view */
  async #content(view) {
    const frame = this.#frame;
    if (view === "plan") return planOf(this.#draft());
    if (!frame) return notice("Press Run, or Ctrl+Enter, to see the result.");
    if (view === "plot") return plotOf(frame);
    const onMap = (/** @type {number} */ row) => this.open("map").then(() => this.#map?.goTo(row));
    if (view === "table") return tableOf(frame, this.#isMappable ? onMap : undefined);
    if (!this.#isMappable) return notice(frame.maps?.problem ?? NO_MAP);
    const map = await mapOf(frame);
    if (frame === this.#frame) this.#map = map;
    return map.element;
  }
}
