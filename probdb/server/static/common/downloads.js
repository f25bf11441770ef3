// Saves files that the server makes from a result that it keeps, so they hold the rows that are shown.

import { request } from "./api.js";
import { button, byId, element, fill, quiet } from "./dom.js";
import { isStop, JobBar } from "./jobs.js";
import { asProblem, errorMessage } from "./messages.js";

/** @type {Record<string, [label: string, suffix: string]>} */
const FORMATS = {
  png: ["Figure", "png"],
  csv: ["CSV", "csv"],
  xlsx: ["Excel", "xlsx"],
  parquet: ["Parquet", "parquet"],
  nifti: ["NIfTI", "nii.gz"],
  zip: ["NIfTI", "zip"],
};

/** @type {(route: string, name: string) => Promise<void>} */
export const download = async (route, name) => {
  const bar = new JobBar();
  const toast = byId("toasts").appendChild(element("div", {}, bar.element));
  try {
    const file = await bar.run(`Making ${name}`, async (job) =>
      received(await request(route, null, job), job),
    );
    const href = URL.createObjectURL(file);
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    toast.remove();
  } catch (error) {
    const close = button("Close", () => toast.remove());
    if (isStop(error)) toast.remove();
    else fill(toast, errorMessage(asProblem(error)), close);
  }
};

/** @type {(response: Response, job: Job) => Promise<Blob>} */
const received = (response, job) => {
  const total = Number(response.headers.get("Content-Length"));
  let done = 0;
  const counter = new TransformStream({
    transform(chunk, stream) {
      done += chunk.length;
      job.report("Downloading", done, total);
      stream.enqueue(chunk);
    },
  });
  return new Response(response.body?.pipeThrough(counter)).blob();
};

/** A button for each format. An image or a figure is of the `column` that is shown when it is pressed.
 * @param {Frame} frame
 * @param {string} stem The files' name.
 * @param {string[]} formats
 * @param {{column?: () => string | undefined, part?: string}} [choice] */
export function downloadButtons(frame, stem, formats, { column, part } = {}) {
  const buttons = formats.map((format) => {
    const [label, suffix] = FORMATS[format];
    return button(label, () => {
      const shown = ["png", "nifti", "zip"].includes(format) && column?.();
      const query = new URLSearchParams({ format, ...(shown && { column: shown }), ...(part && { part }) });
      const name = [stem, shown].filter(Boolean).join("_");
      download(
        `results/${frame.id}?${query}`,
        `${name.replace(/[^\p{L}\p{N}-]+/gu, "_").slice(0, 120)}.${suffix}`,
      );
    });
  });
  return element(
    "div",
    { class: "downloads", role: "group", "aria-label": "Download" },
    quiet("Download"),
    buttons,
  );
}
