// Errors, warnings and notes, as paragraphs.

import { button, element } from "./dom.js";

/** `goTo` makes the error's line a button.
 * @param {Problem} problem
 * @param {() => void} [goTo] */
export function errorMessage({ message, hint, file, line, column }, goTo) {
  const parts = [file, line && `${file ? "line" : "Line"} ${line}`, line && column && `column ${column}`];
  const place = parts.filter(Boolean).join(", ");
  return element(
    "p",
    { class: "message error", role: "alert" },
    place && (goTo && !file ? button(place, goTo) : element("strong", {}, `${place}: `)),
    place ? message : message.charAt(0).toUpperCase() + message.slice(1),
    hint && element("span", { class: "hint" }, hint),
  );
}

/** @param {string[]} [texts] */
export const warningMessages = (texts = []) =>
  texts.map((text) => element("p", { class: "message warning" }, text));

/** @param {string[]} texts */
export const noteMessages = (texts) => texts.map((text) => element("p", { class: "message note" }, text));

/** @param {unknown} error What was thrown. */
export const asProblem = (error) => /** @type {Problem} */ (error);
