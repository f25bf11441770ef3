// The history has an entry for each question that was run or opened, and one for each run of edits between.
// So neither a reload nor an example loses what was typed, and Back returns to it.

import { fragmentOf, questionIn } from "./link.js";

const LAST_DRAFT = `probdb draft ${location.pathname}`;
const ADDRESS_DELAY_MS = 400; // browsers limit how often a page may change its address

let timer = 0;

/** @type {(storage: Storage, key: string, fragment: string) => void} */
const store = (storage, key, fragment) => {
  try {
    storage.setItem(key, fragment);
  } catch {
    storage.removeItem(key); // it is full, and the address has the draft too
  }
};

/** @param {Question} question */
export function noteEdit(question) {
  const fragment = fragmentOf(question);
  if (!history.state?.draft) history.pushState({ draft: `draft ${Math.random()}` }, "", fragment);
  const { draft } = history.state;
  store(sessionStorage, draft, fragment);
  store(localStorage, LAST_DRAFT, fragment);
  clearTimeout(timer);
  timer = setTimeout(() => history.state?.draft === draft && showInAddress(question), ADDRESS_DELAY_MS);
}

/** @param {Question} question */
export const showInAddress = (question) => history.replaceState(history.state, "", fragmentOf(question));

/** The present entry becomes that of this question, and the next edit starts a new one.
 * @param {Question} question */
export const noteRun = (question) => history.replaceState(null, "", fragmentOf(question));

/** @param {Question} question */
export const noteOpening = (question) => history.pushState(null, "", fragmentOf(question));

/** The question of the history's present entry, if it has one. */
export const presentQuestion = () =>
  questionIn(sessionStorage.getItem(history.state?.draft) ?? location.hash);

/** What was last typed in this browser. */
export const lastDraft = () => questionIn(localStorage.getItem(LAST_DRAFT) ?? "");
