// Sends the files that are dropped or chosen, and tells which view they ask for.

/** @import { AleFile, View } from "./link.js" */

import { fault, fetchJson } from "../common/api.js";
import { asProblem } from "../common/messages.js";

const IMAGE = /\.(nii|nii\.gz|mgz|mgh)$/i;

/** The files' ids by their roles, as the server takes them.
 * @param {AleFile[]} files */
export function idsOf(files) {
  const ids = (/** @type {string} */ role) =>
    files.filter((file) => file.role === role).map((file) => file.id);
  return { foci: ids("foci"), versus: ids("versus"), annotations: ids("annotations")[0] };
}

/** Files of foci join those of the `present` view, and take the place of any with the same name.
 * @type {(files: File[], present: View, job: Job) => Promise<View>} */
export const viewOfFiles = async (files, present, job) => {
  if (files.length > 1 && files.some((file) => IMAGE.test(file.name))) {
    throw fault({ message: "an image is decoded by itself", hint: "Drop one image, or else files of foci." });
  }
  /** @type {AleFile[]} */
  const uploads = [];
  for (const file of files) {
    job.report(`Sending ${file.name}`);
    const { id, name } = await fetchJson(`files?${new URLSearchParams({ name: file.name })}`, file, job);
    uploads.push({ id, name, role: "foci" });
  }
  if (IMAGE.test(files[0].name)) return { image: uploads[0] };
  const isAdded = present.files && !present.settings?.report;
  const earlier = isAdded
    ? (present.files ?? []).filter(({ name }) => uploads.every((file) => file.name !== name))
    : [];
  return { files: await withSheet([...earlier, ...uploads], job), settings: isAdded ? present.settings : {} };
};

/** Of several files, one in which the server finds no foci is taken for the sheet of studies.
 * @type {(files: AleFile[], job: Job) => Promise<AleFile[]>} */
const withSheet = async (files, job) => {
  if (files.length < 2 || idsOf(files).annotations) return files;
  const problem = await fetchJson("foci", { ...idsOf(files), space: "MNI" }, job).catch(asProblem);
  const isTable = /\.(csv|tsv|xls[xmb]?|ods|parquet)$/i.test(problem.file ?? "");
  return files.map((file) =>
    isTable && file.name === problem.file ? { ...file, role: "annotations" } : file,
  );
};
