// A bar that shows how far some requests have come, with a button that stops them.

import { fetchJson } from "./api.js";
import { button, element } from "./dom.js";

const POLL_MS = 300;

/** @param {unknown} error */
export const isStop = (error) => error instanceof DOMException && error.name === "AbortError";

export class JobBar {
  #words = element("span", { role: "status" });
  #meter = element("progress", { "aria-label": "Progress" });
  /** @type {AbortController | null} */
  #control = null;
  element = element(
    "div",
    { class: "job", hidden: true },
    this.#words,
    this.#meter,
    button("Stop", () => this.stop()),
  );

  stop() {
    this.#control?.abort();
  }

  /** Stops the work that the bar showed until now. Work that is stopped throws an error that `isStop`.
   * @template T
   * @param {string} description
   * @param {(job: Job) => Promise<T>} work */
  async run(description, work) {
    this.stop();
    const control = new AbortController();
    this.#control = control;
    /** @type {Job} */
    const job = {
      name: crypto.getRandomValues(new Uint32Array(4)).join("-"),
      signal: control.signal,
      report: (...step) => this.#control === control && this.#show(...step),
    };
    job.report(description);
    this.element.hidden = false;
    this.#follow(job, control);
    try {
      const outcome = await work(job);
      control.signal.throwIfAborted();
      return outcome;
    } finally {
      if (this.#control === control) {
        this.#control = null;
        this.element.hidden = true;
      }
    }
  }

  /** @type {(job: Job, control: AbortController) => void} */
  #follow(job, control) {
    setTimeout(async () => {
      if (this.#control !== control) return;
      const step = await fetchJson(`progress/${job.name}`).catch(() => ({}));
      if (step.description) job.report(step.description, step.done, step.total);
      this.#follow(job, control);
    }, POLL_MS);
  }

  /** @type {Job["report"]} */
  #show(description, done, total) {
    this.#words.textContent = total
      ? `${description}: ${Math.floor((100 * (done ?? 0)) / total)}%`
      : description;
    if (total) this.#meter.value = (done ?? 0) / total;
    else this.#meter.removeAttribute("value");
  }
}
