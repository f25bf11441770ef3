// The server's hints name options of the command line. Here they name the page's fields, or are left out.

/** @type {[RegExp, string][]} */
const FIELDS = [
  [/--space/, "Choose it under Space, above."],
  [/--column/, "Name them under Columns, above, by their headers or letters."],
  [/--sheet/, "Name it under Sheet, above."],
];

/** @type {(problem: Problem) => Problem} */
export const forThePage = (problem) => {
  const sentences = (problem.hint ?? "").split(/(?<=[.?])\s+(?=[A-Z`])/).map((sentence) => {
    const field = FIELDS.find(([option]) => option.test(sentence));
    return field?.[1] ?? (/--\w|probdb search/.test(sentence) ? "" : sentence);
  });
  return { ...problem, message: problem.message, hint: [...new Set(sentences)].join(" ").trim() };
};
