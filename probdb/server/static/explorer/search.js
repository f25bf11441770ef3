// One box that finds terms, topics, concepts, regions and networks, and takes coordinates.

import { element, fill, quiet } from "../common/dom.js";
import { counted } from "../common/format.js";
import { fetchFrame } from "../common/frame.js";
import { known } from "../common/known.js";
import { asProblem } from "../common/messages.js";
import { pointIn, subjectAt, titleOf } from "./subjects.js";

/** @typedef {Subject & {studies?: number, isPair?: boolean}} Match */

const DELAY_MS = 150;
const MOST_MATCHES = 12;
const MOST_CONCEPTS = 3;
const SIDE = /^(left|right)[ _]/i;

let boxes = 0;

/** The best first.
 * @type {(text: string) => Promise<Match[]>} */
const matchesOf = async (text) => {
  const point = pointIn(text);
  if (point) return [subjectAt(point)];
  const frame = await fetchFrame("search?format=arrow", { text });
  const [names, kinds, sources, studies] = frame.columns.map((column) => column.values);
  const found = Array.from({ length: Math.min(frame.rows, MOST_MATCHES) }, (_, row) => ({
    kind: String(kinds[row]),
    name: String(names[row]),
    source: String(sources[row]),
    studies: Math.round(Number(studies[row])),
  }));
  const wanted = text.toLowerCase();
  const concepts = known.names.concept.filter((name) => name.toLowerCase().includes(wanted));
  const shortest = concepts.sort((a, b) => a.length - b.length).slice(0, MOST_CONCEPTS);
  const isExact = (/** @type {Match} */ { name }) =>
    Number(name.toLowerCase().replaceAll("_", " ") === wanted);
  const all = [...found, ...bothSides(found), ...shortest.map((name) => ({ kind: "concept", name }))];
  return all.sort((a, b) => isExact(b) - isExact(a));
};

/** A region without its side, where the matches have it on the left and on the right.
 * @type {(matches: Match[]) => Match[]} */
const bothSides = (matches) => {
  const sided = matches.filter(({ kind, name }) => kind === "region" && SIDE.test(name));
  const pairs = Map.groupBy(sided, ({ name, source }) => `${source}/${name.replace(SIDE, "")}`);
  const lefts = [...pairs.values()].flatMap((pair) => (pair.length === 2 ? pair[0] : []));
  return lefts.map(({ kind, name, source }) => ({
    kind,
    source,
    name: name.replace(SIDE, ""),
    isPair: true,
  }));
};

/** A name that is spelled out needs no search.
 * @param {string} name */
const exactly = (name) =>
  ["term", "topic"].flatMap((kind) => (known.names[kind].includes(name) ? { kind, name } : []))[0];

/** @param {string} label
 * @param {string} placeholder
 * @param {(subject: Subject) => void} onPick */
export function searchBox(label, placeholder, onPick) {
  boxes += 1;
  const id = `matches-${boxes}`;
  const list = element("ul", { id, role: "listbox", "aria-label": "Matches" });
  const status = element("p", { role: "status" });
  const popup = element("div", { class: "matches", hidden: true }, list, status);
  const input = element("input", {
    type: "search",
    role: "combobox",
    placeholder,
    "aria-label": label,
    "aria-controls": id,
    "aria-expanded": "false",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  /** @type {Match[]} */
  let matches = [];
  let [listedFor, chosen, timer] = ["", -1, 0];
  const typed = () => input.value.trim();

  /** @param {Match[]} found
   * @param {string} words */
  function show(found, words = "") {
    [matches, listedFor] = [found, found.length ? typed() : ""];
    fill(list, found.map(option));
    status.textContent = words;
    popup.hidden = !found.length && !words;
    input.ariaExpanded = String(!popup.hidden);
    choose(-1);
  }

  /** @param {Match} match
   * @param {number} place */
  function option(match, place) {
    const { kind, source, studies } = match;
    const size = match.isPair ? "both sides" : studies !== undefined && counted(studies, "study", "studies");
    const details = [kind === "at" ? "MNI coordinates" : kind, source, size].filter(Boolean).join(" · ");
    const attributes = { id: `${id}-${place}`, role: "option", onclick: () => pick(match) };
    return element("li", attributes, element("span", {}, titleOf(match)), quiet(details));
  }

  /** @param {number} place */
  function choose(place) {
    chosen = place;
    for (const [at, item] of [...list.children].entries()) item.ariaSelected = String(at === place);
    input.setAttribute("aria-activedescendant", place < 0 ? "" : `${id}-${place}`);
    list.children[place]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Match} match */
  function pick({ kind, name, source }) {
    input.value = "";
    show([]);
    onPick({ kind, name, source });
  }

  /** Says whether the list now shows matches of what is typed. */
  async function find() {
    const text = typed();
    try {
      const found = text ? await matchesOf(text) : [];
      if (text !== typed()) return false;
      show(found, found.length || !text ? "" : `Nothing here has “${text}” in its name.`);
      return found.length > 0;
    } catch (error) {
      show([], asProblem(error).message);
      return false;
    }
  }

  async function submit() {
    clearTimeout(timer);
    const listed = listedFor === typed() ? matches[Math.max(chosen, 0)] : undefined;
    const match = listed ?? exactly(typed()) ?? ((await find()) && matches[0]);
    if (match) pick(match);
  }

  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(find, DELAY_MS);
  };
  input.onblur = () => {
    clearTimeout(timer);
    show([]);
  };
  popup.onmousedown = (event) => event.preventDefault(); // the box keeps the focus
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter") submit();
    if (event.key === "Escape") show([]);
    if (!step || !matches.length) return;
    event.preventDefault();
    choose(Math.max(0, Math.min(matches.length - 1, chosen + step)));
  };
  return { input, element: element("div", { class: "search" }, input, popup) };
}
