// The question as it stands: the editor's text, its parameters and the options.

import { fetchJson } from "../common/api.js";
import { byId, element, fill } from "../common/dom.js";
import { known } from "../common/known.js";
import { Editor } from "./editor.js";

/** @typedef {{name: string, kind: string | null}} Parameter */

export class QuestionForm {
  #language = /** @type {HTMLSelectElement} */ (byId("language"));
  #more = /** @type {HTMLDetailsElement} */ (byId("more-options"));
  #options = new Map(known.catalog.options.map((option) => [option.name, optionField(option)]));
  /** The values, also of parameters that the text has lost for the moment.
   * @type {Map<string, string>} */
  #values = new Map();
  /** @type {Parameter[]} */
  #parameters = [];
  /** The text whose parameters are shown. */
  #readFrom = "";
  /** @type {string | undefined} */
  #image;

  /** @param {() => void} onEdit Called for the user's changes alone. */
  constructor(onEdit) {
    this.editor = new Editor(byId("editor"), onEdit);
    for (const [name, input] of this.#options) {
      const words = name === "evidence" ? "Evidence columns" : name[0].toUpperCase() + name.slice(1);
      const label = element(
        "label",
        { class: input.type, title: input.title },
        words.replaceAll("_", " "),
        input,
      );
      if (name === "evidence") this.#more.before(label);
      else this.#more.append(label);
    }
    this.#language.oninput = () => {
      this.refresh();
      onEdit();
    };
    byId("settings").oninput = onEdit;
  }

  /** @returns {Question} */
  get value() {
    const language = /** @type {Language} */ (this.#language.value);
    const params = this.#parameters.map(({ name }) => [name, this.#values.get(name)]);
    const options = [...this.#options].map(([name, input]) => [
      name,
      input.type === "checkbox" ? input.checked && "1" : input.value.trim(),
    ]);
    return {
      language,
      text: this.editor.text,
      image: language === "datalog" && this.editor.text.includes("Image") ? this.#image : undefined,
      params: Object.fromEntries(params.filter(([, value]) => value)),
      options: Object.fromEntries(language === "sql" ? [] : options.filter(([, value]) => value)),
    };
  }

  set value({ language, text, params, options, image }) {
    this.#image = image;
    this.#language.value = language;
    for (const [name, input] of this.#options) {
      if (input.type === "checkbox") input.checked = Boolean(options[name]);
      else input.value = options[name] ?? "";
    }
    this.#more.open = Object.keys(options).some((name) => name !== "evidence");
    this.#values = new Map(Object.entries(params));
    this.editor.text = text;
    this.#readFrom = "";
    this.#parameters = [];
    fill(byId("parameters"));
    this.#show(Object.keys(params).map((name) => ({ name, kind: null })));
    this.refresh();
  }

  /** After a change of the language, or of what is known of the database. */
  refresh() {
    const { language } = this.value;
    byId("datalog-options").hidden = language !== "datalog";
    this.editor.speak(language);
  }

  /** Asks the server which parameters the text has, and gives each a field. */
  async readParameters() {
    const { language, text } = this.value;
    if (this.#readFrom === language + text) return;
    const { parameters } = await fetchJson("parameters", { language, text });
    if (this.value.language + this.value.text !== language + text) return;
    this.#readFrom = language + text;
    this.#show(parameters);
  }

  /** Throws if a field lacks a usable value, after bringing it into view. */
  requireValid() {
    const parts = this.value.language === "sql" ? "#parameters" : "#settings";
    const field = /** @type {HTMLInputElement | null} */ (document.querySelector(`${parts} input:invalid`));
    if (!field) return;
    this.#more.open ||= this.#more.contains(field);
    field.focus();
    throw new Error(`${field.labels?.[0].textContent}: ${field.validationMessage}`);
  }

  /** A field that stays is not made anew, as it may be being typed in.
   * @param {Parameter[]} parameters */
  #show(parameters) {
    const names = (/** @type {Parameter[]} */ listed) => listed.map(({ name }) => name).join();
    if (names(parameters) !== names(this.#parameters)) {
      const fields = parameters.map(({ name }) => this.#field(name));
      fill(byId("parameters"), fields);
    }
    this.#parameters = parameters;
    for (const { name, kind } of parameters) {
      const holding = Object.values(known.names).find((each) => each.includes(this.#values.get(name) ?? ""));
      const choices = (known.names[kind ?? ""] ?? holding ?? []).map((value) => element("option", { value }));
      fill(byId(`choices-${name}`), choices);
    }
  }

  /** @param {string} name */
  #field(name) {
    const input = element("input", {
      value: this.#values.get(name),
      list: `choices-${name}`,
      "aria-label": `$${name}`,
      spellcheck: "false",
      autocomplete: "off",
      required: true,
    });
    input.oninput = () => this.#values.set(name, input.value);
    return element(
      "label",
      {},
      element("code", {}, `$${name}`),
      input,
      element("datalist", { id: `choices-${name}` }),
    );
  }
}

/** @param {QueryOption} option */
function optionField({ type, description, default: usual }) {
  return element("input", {
    type: { str: "text", bool: "checkbox", int: "number", float: "number" }[type],
    step: type === "float" && "any",
    placeholder: typeof usual === "string" && usual,
    title: description,
    spellcheck: "false",
  });
}
