// The latest answers, so that Back shows a view at once and runs no permutations again.

import { fetchFrame } from "../common/frame.js";

const MOST_ANSWERS = 24;

/** @type {Map<string, Frame>} */
const answers = new Map();

export const forgetAnswers = () => answers.clear();

/** @param {Parameters<typeof fetchFrame>} given */
export async function answerTo(...given) {
  const key = JSON.stringify(given.slice(0, 2));
  const frame = answers.get(key) ?? (await fetchFrame(...given));
  answers.delete(key);
  answers.set(key, frame);
  for (const old of [...answers.keys()].slice(0, -MOST_ANSWERS)) answers.delete(old);
  return frame;
}
