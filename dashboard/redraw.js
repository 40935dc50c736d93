// Puts a drawing on the page without moving anything that the reader is aiming at.

import { place } from "./api.js";
import { byId, nodes } from "./dom.js";

/** Longer than the gap in a double click, and than it takes to notice that a list has moved. */
const SETTLING_MS = 600;
const FOCUSABLE = "a, button, input, select, summary, [tabindex]";

const main = byId("main");
/** @type {WeakMap<Element, string>} Each part of the page as it was drawn, before the reader unfolded any of it. */
const markups = new WeakMap();
/** A pointer that has lain still since the last key or action is aimed at nothing. */
let isPointing = false;
addEventListener("pointermove", (event) => {
  isPointing ||= event.pointerType !== "touch";
});
for (const name of ["keydown", "portent:acted"]) {
  addEventListener(name, () => {
    isPointing = false;
  });
}

// So that Back returns to the same place, which the browser cannot do for a page that is drawn later.
main.addEventListener("click", () => history.replaceState({ scrollY }, ""));

export const cards = () => [...main.querySelectorAll("article")];

const keyOf = (/** @type {Element | null | undefined} */ element) =>
  element?.closest("[data-key]")?.getAttribute("data-key");

/** @param {Child} content */
function parts(content) {
  const elements = nodes(content).filter((it) => it instanceof Element);
  for (const element of elements) markups.set(element, element.outerHTML);
  return elements;
}

/**
 * Shows another page, or the same with other filters.
 * @param {Child} content
 * @param {{ isFirst: boolean, isSamePage: boolean }} arrival
 */
export function show(content, { isFirst, isSamePage }) {
  const name = isSamePage && main.contains(document.activeElement) && document.activeElement?.getAttribute("name");
  main.replaceChildren(...parts(content));
  const control = main.querySelector(`[name="${name || (place().query.q === " " ? "q" : "")}"]`);
  if (!name) scrollTo(0, history.state?.scrollY ?? 0);
  if (control instanceof HTMLElement) control.focus();
  else if (!isFirst && !byId("scope").contains(document.activeElement)) main.focus({ preventScroll: true });
}

/** What the reader points at, has the keyboard on, or has selected, unless it has just been acted on. */
function aims() {
  const selection = getSelection();
  const all = [
    isPointing && main.querySelector("[data-key]:hover"),
    !isPointing && main.querySelector("[data-key]:focus-visible, [data-key] :focus-visible"),
    selection?.toString() && selection.anchorNode?.parentElement,
  ];
  return all.filter((it) => it instanceof Element).filter((it) => main.contains(it) && !it.closest(".done"));
}

const isAsking = () => document.querySelector("dialog") !== null;
let watch = 0;

/** @param {() => void} then It is called once the reader aims at nothing. */
export function whenFree(then) {
  clearInterval(watch);
  watch = setInterval(() => {
    if (isAsking() || aims().length > 0) return;
    clearInterval(watch);
    then();
  }, 200);
}

/**
 * Replaces the parts that differ.
 * @param {Child} content
 * @param {boolean} insists
 * @returns {boolean} False if it did not, since that could move something that is aimed at.
 */
export function update(content, insists) {
  const [old, fresh] = [[...main.children], parts(content)];
  const differs = (/** @type {number} */ at) =>
    markups.get(old[at]) !== markups.get(fresh[at]) || old[at].matches(".done, :has(.done)");
  const changed = [...Array(Math.max(old.length, fresh.length)).keys()].filter(differs);
  if (changed.length === 0) return true;
  const isInTheWay = aims().some((aim) => old.slice(changed[0]).some((it) => it.contains(aim)));
  if (!insists && (isAsking() || isInTheWay)) return false;

  const [restore, before] = [rememberPlace(), new Set(buttons().map(position))];
  for (const at of changed) {
    if (old[at]) old[at].replaceWith(...fresh.slice(at, at + 1));
    else main.append(fresh[at]);
  }
  restore();
  buttons()
    .filter((it) => !before.has(position(it)))
    .forEach(settle);
  return true;
}

const buttons = () => [...main.querySelectorAll("button.acts")];

/** @param {Element} button */
function position(button) {
  const { x, y } = button.getBoundingClientRect();
  return JSON.stringify([
    keyOf(button),
    button.closest("[data-revision]")?.getAttribute("data-revision"),
    button.textContent,
    x,
    y,
  ]);
}

/** Has a button that has just come to its place take no click that was meant for another. @param {Element} button */
export function settle(button) {
  button.setAttribute("aria-disabled", "true");
  setTimeout(() => button.removeAttribute("aria-disabled"), SETTLING_MS);
}

/** Gives what puts the open sections, the scrolling and the focus back. */
function rememberPlace() {
  const find = (/** @type {string | null | undefined} */ key) =>
    [...main.querySelectorAll("[data-key]")].find((it) => keyOf(it) === key);
  const within = (/** @type {Element} */ holder) => [holder, ...holder.querySelectorAll(FOCUSABLE)];
  const open = [...main.querySelectorAll("details[open]")].map(keyOf);
  const scrolled = [...main.querySelectorAll(".scroller")].map((it) => it.scrollLeft);
  const focused = main.contains(document.activeElement) ? document.activeElement : null;
  const holder = focused?.closest("[data-key]") ?? main;
  const [rank, nth] = [cards().findIndex((it) => it.contains(focused)), focused ? within(holder).indexOf(focused) : -1];
  const wasActedOn = holder.matches(".done");
  return () => {
    for (const key of open) find(key)?.setAttribute("open", "");
    for (const [at, it] of main.querySelectorAll(".scroller").entries()) it.scrollLeft = scrolled[at] ?? 0;
    if (!focused || focused.isConnected) return;
    const same = holder === main ? main : find(keyOf(holder));
    const twin = same && within(same)[nth];
    // Never another button in its place, which the next key press would set off.
    const next = cards()[Math.min(rank, cards().length - 1)];
    const target = !wasActedOn && twin?.textContent === focused.textContent ? twin : (same ?? next ?? main);
    if (target instanceof HTMLInputElement && focused instanceof HTMLInputElement) target.value = focused.value;
    if (target instanceof HTMLElement) target.focus({ preventScroll: true });
  };
}
