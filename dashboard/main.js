// Draws the page that the address names, and draws it again when the workspace changes.

import { get, link, place, Refusal, session } from "./api.js";
import { byId, h } from "./dom.js";
import { drawFrame, drawNavigation } from "./frame.js";
import { follow, showHeld } from "./live.js";
import { agents } from "./pages/agents.js";
import { anomalies } from "./pages/anomalies.js";
import { attention } from "./pages/attention.js";
import { calibration } from "./pages/calibration.js";
import { findings } from "./pages/findings.js";
import { issue } from "./pages/issue.js";
import { issues } from "./pages/issues.js";
import { knowledge } from "./pages/knowledge.js";
import { queue } from "./pages/queue.js";
import { spending } from "./pages/spending.js";
import { heading } from "./parts.js";
import { cards, show, update, whenFree } from "./redraw.js";

/** @type {Map<string, (filters: Filters) => Promise<Child>>} */
const PAGES = new Map(
  Object.entries({ queue, attention, issues, issue, findings, agents, spending, anomalies, knowledge, calibration }),
);
/** The least time between two drawings that nobody asked for. */
const REST_MS = 1000;
/** Ages and leases change with no event. */
const AGEING_MS = 60_000;

const main = byId("main");
let [drawings, isStale, isResting, shownPage] = [0, false, false, ""];
/** @type {string | null} What is typed after `/`, until there is a box to hold it. */
let typedAhead = null;

/** @param {string} title @param {string} reason */
const deadEnd = (title, reason) => [heading(title, reason), h("p", {}, h("a", { href: "#/" }, "Go to your queue"))];

async function content() {
  session.caller ??= await get("me", { workspace: null });
  await drawFrame();
  follow(refresh);
  const { page, query } = place();
  return PAGES.get(page)?.(query) ?? deadEnd("There is no such page", "Choose one above.");
}

/** @param {"enter" | "refresh" | "insist"} why */
async function draw(why) {
  const drawing = ++drawings;
  if (why === "enter") {
    main.setAttribute("aria-busy", "true");
    drawNavigation();
  }
  const isNew = main.hasAttribute("aria-busy");
  const drawn = await content().catch((/** @type {Error} */ error) => {
    const mayPass = error instanceof Refusal && error.mayPass;
    if (mayPass) setTimeout(refresh, REST_MS);
    return mayPass && !isNew ? null : deadEnd("This could not be shown", error.message);
  });
  if (drawing !== drawings || drawn === null) return;
  if (isNew) show(drawn, { isFirst: shownPage === "", isSamePage: shownPage === place().page });
  if (isNew && typedAhead !== null) main.querySelector("input")?.setRangeText(typedAhead, 0, 0, "end");
  typedAhead = null;
  const isHeld = !isNew && !update(drawn, why === "insist");
  showHeld(isHeld ? () => draw("insist") : undefined);
  if (isHeld) whenFree(refresh);
  shownPage = place().page;
  main.removeAttribute("aria-busy");
  document.title = `${main.querySelector("h1")?.textContent} · Portent`;
}

/** Draws again soon, but not in a tab that nobody sees. */
async function refresh() {
  isStale = true;
  if (isResting || document.hidden) return;
  isResting = true;
  if (!main.hasAttribute("aria-busy")) {
    isStale = false;
    await draw("refresh");
  }
  setTimeout(() => {
    isResting = false;
    if (isStale) refresh();
  }, REST_MS);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = document.activeElement?.closest("input:not([type=checkbox]), select, dialog");
  if (event.ctrlKey || event.metaKey || event.altKey || isTyping) return;
  if (typedAhead !== null) {
    typedAhead += event.key.length === 1 ? event.key : "";
  } else if (event.key === "j" || event.key === "k") {
    const at = cards().findIndex((it) => it.contains(document.activeElement));
    cards()[event.key === "j" ? at + 1 : Math.max(0, at - 1)]?.focus();
  } else if (event.key === "u" || event.key === "r") {
    byId(event.key === "u" ? "toast" : "notice")
      .querySelector("button")
      ?.click();
  } else if (event.key === "/") {
    event.preventDefault();
    const search = main.querySelector("input[type=search]");
    if (search instanceof HTMLElement) search.focus();
    else [typedAhead, location.hash] = ["", link("issues", { q: " " })];
  }
}

byId("skip").addEventListener("click", () => main.focus());
addEventListener("keydown", onKey);
addEventListener("portent:acted", () => draw("refresh"));
addEventListener("portent:stale", refresh);
addEventListener("hashchange", () => draw("enter"));
document.addEventListener("visibilitychange", () => {
  follow(refresh);
  refresh();
});
setInterval(refresh, AGEING_MS);
await draw("enter");
