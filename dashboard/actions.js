// Buttons that change something, what they ask first, and what they say afterwards.

import { may } from "./api.js";
import { byId, h, nodes } from "./dom.js";
import { settle } from "./redraw.js";

const TOAST_MS = 20_000;
let toastTimer = 0;

/** @param {Child} message */
export function toast(message) {
  byId("toast").replaceChildren(h("div", {}, nodes(message)));
  byId("toast").querySelectorAll("button").forEach(settle);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

/**
 * Nothing, for a reader who would be refused.
 * @param {string} label
 * @param {() => Promise<Child>} act It gives what to say, or null if it was called off.
 * @param {{ isPrimary?: boolean, role?: Api["Role"] }} options
 */
export function action(label, act, { isPrimary = false, role = "write" } = {}) {
  let isBusy = false;
  const onclick = async () => {
    if (isBusy || button.matches("[aria-disabled], .done *")) return;
    isBusy = true;
    const said = await act().catch((/** @type {Error} */ error) => `That was not done: ${error.message}`);
    isBusy = false;
    if (said === null) return;
    button.closest("[data-key]")?.classList.add("done");
    getSelection()?.removeAllRanges();
    toast(said);
    dispatchEvent(new Event("portent:acted"));
  };
  /** @type {HTMLButtonElement} */
  const button = h("button", { type: "button", class: isPrimary ? "acts primary" : "acts", onclick }, label);
  return may(role) && button;
}

/**
 * Asks for one line of text, or for one of some choices.
 * @param {string} question
 * @param {string} confirm
 * @param {[string, string][]} [choices] Each is a value and its label.
 * @returns {Promise<string | null>} Null if it was called off.
 */
export function ask(question, confirm, choices) {
  const input = choices
    ? h(
        "select",
        { required: true },
        choices.map(([value, label]) => h("option", { value }, label)),
      )
    : h("input", { required: true, pattern: ".*\\S.*", maxlength: 250, autocomplete: "off" });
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
  addEventListener("hashchange", () => dialog.close(), { once: true });
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" ? input.value.trim() : null);
    });
  });
}
