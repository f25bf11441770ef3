// Builds elements. A string is always a text node, so nothing from a corpus or a user becomes markup.

/** Replaces an element's children, leaving out those that are false or missing.
 * @type {<E extends Element>(node: E, ...children: Children) => E} */
export const fill = (node, ...children) => {
  node.replaceChildren(...children.flat(2).flatMap((child) => child || []));
  return node;
};

/** @type {<E extends Element>(node: E, attributes: Attributes) => E} */
const withAttributes = (node, attributes) => {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), /** @type {() => void} */ (value));
    else if (value !== undefined && value !== null && value !== false) node.setAttribute(name, `${value}`);
  }
  return node;
};

/** @type {<T extends keyof HTMLElementTagNameMap>(tag: T, attributes?: Attributes, ...children: Children)
 *     => HTMLElementTagNameMap[T]} */
export const element = (tag, attributes = {}, ...children) =>
  fill(withAttributes(document.createElement(tag), attributes), ...children);

/** @type {(tag: string, attributes?: Attributes, ...children: Children) => SVGElement} */
export const shape = (tag, attributes = {}, ...children) =>
  fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} text */
export const notice = (text) => element("p", { class: "notice" }, text);

/** @param {string} text */
export const quiet = (text) => element("span", { class: "quiet" }, text);

/** @type {(label: string, onclick: () => unknown, attributes?: Attributes) => HTMLButtonElement} */
export const button = (label, onclick, attributes = {}) =>
  element("button", { type: "button", onclick, ...attributes }, label);

/** A labelled list. `onChange` is given the index of the choice.
 * @type {(label: string, names: string[], selected: number, onChange: (at: number) => void) => HTMLElement} */
export const chooser = (label, names, selected, onChange) => {
  const options = names.map((name) => element("option", {}, name));
  const list = element("select", { "aria-label": label }, options);
  list.selectedIndex = selected;
  list.onchange = () => onChange(list.selectedIndex);
  return element("label", {}, label, list);
};

/** Copies the address, which never holds the token, and says so on the button.
 * @param {() => void} [prepare] Brings the address up to date. */
export function linkButton(prepare) {
  const made = button("Copy link", async () => {
    prepare?.();
    const copying = navigator.clipboard?.writeText(location.href).then(() => true);
    made.textContent = (await copying?.catch(() => false)) ? "Copied" : "Copy it from the address bar";
    setTimeout(() => fill(made, "Copy link"), 3000);
  });
  made.ariaLive = "polite";
  return made;
}
