// Builds elements. A string only ever becomes a text node, so nobody's text can become markup.

const RIGHT_TO_LEFT = String.raw`[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]`;
const RIGHT_TO_LEFT_STRETCH = new RegExp(`(${RIGHT_TO_LEFT}(?:.*${RIGHT_TO_LEFT})?)`, "u");
/** These would turn around whatever follows them, Portent's own words too. */
const DIRECTION_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

/** Keeps a right-to-left quotation in order inside an English sentence. @param {string} text */
const isolated = (text) =>
  text.split(RIGHT_TO_LEFT_STRETCH).map((part, at) => (at % 2 ? h("bdi", { dir: "rtl" }, part) : part));

/** Somebody's own words, in the direction that most of them have. @param {string} text */
export function quoted(text) {
  const words = text.match(/\p{L}+/gu) ?? [];
  const isRightToLeft = words.filter((it) => RIGHT_TO_LEFT_STRETCH.test(it)).length * 2 > words.length;
  return isRightToLeft ? h("bdi", { dir: "rtl" }, text) : text;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes Those named `on…` are listeners, and those named `--…` are style variables.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice(2), value);
    } else if (name.startsWith("--") && element instanceof HTMLElement) {
      element.style.setProperty(name, String(value));
    } else if (value !== null && value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  const holdsProse = element instanceof HTMLElement && !element.matches("bdi, code, option, pre");
  element.append(...nodes(children).flatMap((it) => (typeof it === "string" && holdsProse ? isolated(it) : it)));
  return element;
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
export function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === null || child === undefined || child === false) return [];
  return [child instanceof Node ? child : String(child).replace(DIRECTION_CONTROLS, "")];
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
