// The view of an image: the terms and topics whose maps are most like it.

/** @import { Stage } from "./explorer.js" */

import { chooser, element } from "../common/dom.js";
import { downloadButtons } from "../common/downloads.js";
import { allRows, sortRows } from "../common/frame.js";
import { known } from "../common/known.js";
import { noteMessages, warningMessages } from "../common/messages.js";
import { fragmentOf } from "../workbench/link.js";
import { answerTo } from "./answers.js";
import { card, heading } from "./cards.js";
import { wordTable } from "./tables.js";

/** @type {(image: Upload, stage: Stage) => Promise<void>} */
export const showImage = async (image, { job, show }) => {
  const frame = await answerTo("decode?format=arrow&keep=true", { image: image.id }, job);
  const volumes = frame.numbers.filter((column) => column.name !== "studies");
  const kinds = ["term", "topic"].filter((kind) => known.catalog.sources[`${kind}s`].length);
  const cards = kinds.map((kind) => card(kind === "term" ? "Terms" : "Topics"));
  let shown = volumes[0];
  /** @param {number} volume */
  function list(volume) {
    shown = volumes[volume];
    const rows = sortRows(allRows(frame), shown, true);
    for (const [at, kind] of kinds.entries())
      cards[at].show({ content: [wordTable(frame, kind, shown, rows)] });
  }
  list(0);
  const numbers = volumes.map((_, volume) => String(volume));
  show(
    image.name,
    heading(
      image.name,
      "r is the correlation of the image with the map of each term or topic.",
      volumes.length > 1 && chooser("Volume", numbers, 0, list),
      downloadButtons(frame, "decoded", ["png", "csv", "xlsx"], { column: () => shown.name }),
      frame.rows > 0 &&
        element("a", { class: "button", href: programFor(frame, image, volumes.length) }, "Open as program"),
    ),
    warningMessages(frame.warnings),
    noteMessages(frame.notes),
    element(
      "div",
      { class: "cards" },
      cards.map((each) => each.element),
    ),
  );
};

/** The address of a program that computes r for the first term or topic.
 * @type {(frame: Frame, image: Upload, volumes: number) => string} */
const programFor = (frame, image, volumes) => {
  const [name, kind, source] = frame.columns.map((column) => String(column.values[0]));
  const [setting, relation] = kind === "term" ? ["terms", "TermAssociation"] : ["topics", "TopicAssociation"];
  const volume = volumes > 1 ? "volume, " : "";
  const covered = known.catalog.sources.partial.includes(source)
    ? "Study(s) :- studies(study: s) & ~Unscored($source, s)\n"
    : "";
  const text = `% How like the image is the map of one ${kind}? Image holds the file that was dropped.
.use(${setting} = $source)
${covered}Map(x, y, z, PROB, Z_SCORE) :- VoxelReported(x, y, z, s) // ${relation}($name, s) & SelectedStudy(s)

ans(${volume}corr(score, value)) :- Map(x, y, z, _, score) & Image(${volume}x, y, z, value)
`;
  return fragmentOf({ language: "datalog", text, params: { name, source }, options: {}, image: image.id });
};
