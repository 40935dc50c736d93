// The pieces that the pages share.

import { here, link, session } from "./api.js";
import { byId, h } from "./dom.js";
import { words } from "./format.js";

/** @type {Record<string, string[]>} */
const TONES = {
  bad: ["critical", "high", "failed", "reverted", "escalate", "immediate"],
  warn: ["waiting", "needs-human", "warning", "medium", "raised", "review", "proposed", "found"],
  good: ["ready", "solved", "dispatch-local", "dispatch-primary", "approved", "succeeded", "cleared", "resolved", "active"],
};

/** @param {string} word */
export const tone = (word) => Object.keys(TONES).find((name) => TONES[name].includes(word)) ?? "plain";

/**
 * @param {string} word
 * @param {string} label
 */
export const badge = (word, label = words(word)) => h("span", { class: `badge ${tone(word)}` }, label);

/**
 * @param {string} title
 * @param {Child} lead
 */
export const heading = (title, lead) => h("header", { class: "heading" }, h("h1", {}, title), h("p", {}, lead));

/**
 * @param {string} title
 * @param {Child[]} content
 */
export const panel = (title, ...content) => h("section", { class: "panel" }, h("h2", {}, title), content);

/**
 * A card that `j` and `k` stop at.
 * @param {string} key It tells the card from the others when the page is drawn again.
 * @param {Child[]} content
 */
export const card = (key, ...content) => h("article", { class: "card", tabindex: -1, "data-key": key }, content);

/**
 * @param {string} key
 * @param {string} summary
 * @param {Child[]} content
 */
export const folded = (key, summary, ...content) =>
  h("details", { "data-key": key }, h("summary", {}, summary), content);

/**
 * What to do when there is nothing to show.
 * @param {string} title
 * @param {string} advice
 * @param {string} [command]
 */
export const empty = (title, advice, command) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice), command && h("code", {}, command));

/** @param {Child[]} content */
export const note = (...content) => h("p", { class: "note" }, content);

/**
 * A titled list, or nothing if it has no entries.
 * @param {string} title
 * @param {Child[] | undefined} entries
 */
export const list = (title, entries) =>
  !!entries?.length &&
  h(
    "div",
    { class: "list" },
    h("h3", {}, title),
    h(
      "ul",
      {},
      entries.map((it) => h("li", {}, it)),
    ),
  );

/** Content that may be wider than a phone. @param {string} label @param {Child} content */
export const scroller = (label, content) =>
  h("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": label }, content);

/**
 * @param {string} label
 * @param {string[]} headings One that starts with `#` is over numbers.
 * @param {Child[][]} rows
 */
export function table(label, headings, rows) {
  const align = headings.map((it) => ({ class: it.startsWith("#") && "figure" }));
  const head = h(
    "tr",
    {},
    headings.map((it, at) => h("th", { scope: "col", ...align[at] }, it.replace(/^#/, ""))),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell, at) => h("td", align[at], cell)),
    ),
  );
  return scroller(label, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/**
 * @param {string} parameter
 * @param {string | undefined} current
 * @param {[string | undefined, string][]} choices Each is a value and its label.
 */
export function tabs(parameter, current, choices) {
  const tab = (/** @type {[string | undefined, string]} */ [value, label]) =>
    h(
      "a",
      { href: here({ [parameter]: value, offset: null, q: null }), "aria-current": value === current && "true" },
      label,
    );
  return h("nav", { class: "tabs", "aria-label": "Views" }, choices.map(tab));
}

/** @param {Paged<unknown>} page */
export function pager({ items, total, limit, offset }) {
  if (offset === 0 && total <= limit) return null;
  const step = (/** @type {number} */ to, /** @type {string} */ label) =>
    h("a", { class: "button", href: here({ offset: to || null }) }, label);
  return h(
    "nav",
    { class: "pager", "aria-label": "More" },
    offset > 0 && step(Math.max(0, offset - limit), "Previous"),
    items.length > 0 && `${offset + 1}–${offset + items.length} of ${total.toLocaleString("en")}`,
    offset + limit < total && step(offset + limit, "Next"),
  );
}

/**
 * @param {{ repo: string, issueId: string }} issue
 * @param {Child} label
 */
export const issueLink = ({ repo, issueId }, label) =>
  h("a", { href: link("issue", { of: repo, issue: issueId }) }, label);

let toastTimer = 0;

/** @param {string} message */
export function toast(message) {
  byId("toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 6000);
}

/**
 * A button for an operator's action.
 * @param {string} label
 * @param {() => Promise<string | null>} act It gives what to say, or null if it was called off.
 * @param {boolean} isPrimary
 */
export function action(label, act, isPrimary = false) {
  let isBusy = false;
  const onclick = async () => {
    if (isBusy) return;
    isBusy = true;
    const said = await act().catch((/** @type {Error} */ error) => `That failed: ${error.message}`);
    isBusy = false;
    if (said !== null) {
      toast(said);
      dispatchEvent(new Event("portent:changed"));
    }
  };
  return session.mayWrite && h("button", { type: "button", class: isPrimary && "primary", onclick }, label);
}

/**
 * Asks for one line of text.
 * @param {string} question
 * @param {string} confirm
 * @returns {Promise<string | null>} Null if it was called off.
 */
export function ask(question, confirm) {
  const input = h("input", { required: true, pattern: ".*\\S.*", maxlength: 250, autocomplete: "off" });
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const buttons = h("div", { class: "actions" }, h("button", { class: "primary", value: "yes" }, confirm), cancel);
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("form", { method: "dialog" }, h("label", {}, question, input), buttons),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" ? input.value.trim() : null);
    });
  });
}
