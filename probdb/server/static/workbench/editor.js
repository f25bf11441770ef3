// The text editor, with errors and warnings in place. Tab leaves it, unless it accepts a completion.

/** @import { EditorView } from "@codemirror/view" */
/** @import { Diagnostic } from "@codemirror/lint" */

import * as cm from "../vendor/codemirror.js";
import { completer } from "./completion.js";
import { highlighting } from "./syntax.js";

/** Enter accepts only a completion that was chosen with the arrow keys. Tab also accepts the first.
 * @param {EditorView} view */
const acceptFirst = (view) =>
  cm.acceptCompletion(view) || (cm.moveCompletionSelection(true)(view) && cm.acceptCompletion(view));

export class Editor {
  #view;
  #language = new cm.Compartment();
  #isBeingSet = false;

  /** @param {HTMLElement} parent
   * @param {() => void} onEdit */
  constructor(parent, onEdit) {
    const keys = cm.defaultKeymap.filter((binding) => binding.key !== "Mod-Enter");
    const nonce = document.querySelector("meta[name=style-nonce]")?.getAttribute("content");
    this.#view = new cm.EditorView({
      parent,
      extensions: [
        cm.EditorView.cspNonce.of(nonce ?? ""),
        cm.EditorView.contentAttributes.of({ "aria-label": "Query" }),
        cm.EditorView.updateListener.of((update) => update.docChanged && !this.#isBeingSet && onEdit()),
        cm.keymap.of([
          { key: "Tab", run: acceptFirst },
          ...cm.closeBracketsKeymap,
          ...keys,
          ...cm.historyKeymap,
        ]),
        cm.placeholder("Write a query, or choose an example. Ctrl+Space offers names, and Tab takes one."),
        cm.syntaxHighlighting(cm.classHighlighter),
        [cm.lintGutter(), cm.lineNumbers(), cm.history(), cm.drawSelection()],
        [cm.bracketMatching(), cm.closeBrackets(), cm.EditorView.lineWrapping],
        this.#language.of([]),
      ],
    });
  }

  get text() {
    return this.#view.state.doc.toString();
  }

  set text(text) {
    this.#isBeingSet = true;
    this.#view.dispatch({ changes: { from: 0, to: this.#view.state.doc.length, insert: text } });
    this.#isBeingSet = false;
    this.mark(undefined, []);
  }

  /** @param {Language} language */
  speak(language) {
    const settings = {
      override: [completer(language)],
      icons: false,
      selectOnOpen: false,
      interactionDelay: 0,
    };
    const extensions = [highlighting(language), cm.autocompletion(settings)];
    this.#view.dispatch({ effects: this.#language.reconfigure(extensions) });
  }

  /** @param {string} text */
  insert(text) {
    this.#view.dispatch(this.#view.state.replaceSelection(text), { scrollIntoView: true });
    this.focus();
  }

  focus() {
    this.#view.focus();
  }

  /** @param {Problem} problem */
  goTo({ line, column }) {
    this.#view.dispatch({ selection: { anchor: this.#range(line ?? 1, column).from }, scrollIntoView: true });
    this.focus();
  }

  /** @type {(problem: Problem | undefined, warnings: string[]) => void} */
  mark(problem, warnings) {
    /** @type {Diagnostic[]} */
    const marks = warnings.flatMap((warning) => {
      const [, line, message] = warning.match(/^line (\d+): (.*)/s) ?? [];
      return line ? { ...this.#range(Number(line)), severity: "warning", message } : [];
    });
    if (problem?.line && !problem.file) {
      const message = [problem.message, problem.hint].filter(Boolean).join("\n");
      marks.push({ ...this.#range(problem.line, problem.column), severity: "error", message });
    }
    this.#view.dispatch(cm.setDiagnostics(this.#view.state, marks));
  }

  /** The word at a column, or else the whole line. The server counts characters, not UTF-16 units.
   * @type {(line: number, column?: number | null) => {from: number, to: number}} */
  #range(line, column) {
    const { doc } = this.#view.state;
    const { from, to, text } = doc.line(Math.min(line, doc.lines));
    if (!column) return { from, to };
    const start = [...text].slice(0, column - 1).join("").length;
    const [word] = text.slice(start).match(/^([$\p{L}\p{N}_]+|'[^']*'|.?)/u) ?? [""];
    return { from: from + start, to: from + start + word.length };
  }
}
