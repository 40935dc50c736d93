// Draws the page that the address names, and draws it again when the workspace changes.

import { address, get, getAll, link, place, session } from "./api.js";
import { byId, h, nodes } from "./dom.js";
import { words } from "./format.js";
import { agents } from "./pages/agents.js";
import { anomalies } from "./pages/anomalies.js";
import { attention } from "./pages/attention.js";
import { calibration } from "./pages/calibration.js";
import { findings } from "./pages/findings.js";
import { issue } from "./pages/issue.js";
import { issues } from "./pages/issues.js";
import { knowledge } from "./pages/knowledge.js";
import { empty } from "./parts.js";

/** @type {Map<string, (query: Record<string, string>) => Promise<Child>>} */
const PAGES = new Map(
  Object.entries({ attention, issues, findings, agents, anomalies, knowledge, calibration, issue }),
);
/** The least time between two drawings that nobody asked for. */
const REST_MS = 1000;
const FOCUSABLE = "a, button, input, summary, [tabindex]";

const main = byId("main");
let [drawings, isStale, isResting] = [0, false, false];

/** Draws the page. @param {boolean} isTheSame Whether to keep the reader's place in it. */
async function draw(isTheSame) {
  const [{ page, query }, drawing] = [place(), ++drawings];
  const build = PAGES.get(page) ?? (async () => empty("There is no such page", "Choose one above."));
  if (!isTheSame) {
    main.setAttribute("aria-busy", "true");
    drawNavigation();
  }
  const failed = (/** @type {Error} */ error) => empty("This could not be loaded", error.message);
  const [content] = await Promise.all([build(query).catch(failed), drawScope().catch(() => {})]);
  if (drawing !== drawings) return;
  const restore = isTheSame && !main.hasAttribute("aria-busy") ? rememberPlace() : enter;
  main.replaceChildren(...nodes(content));
  main.removeAttribute("aria-busy");
  document.title = `${main.querySelector("h1")?.textContent ?? words(page)} · Portent`;
  restore();
}

function enter() {
  scrollTo(0, 0);
  const search = main.querySelector("input");
  if (search && "q" in place().query) search.focus();
  else if (drawings > 1 && !byId("scope").contains(document.activeElement)) main.focus({ preventScroll: true });
}

/** Gives what puts the open sections, the typed text and the focus back. */
function rememberPlace() {
  const keyOf = (/** @type {Element | null | undefined} */ element) => element?.getAttribute("data-key");
  const find = (/** @type {string | null | undefined} */ key) =>
    [...main.querySelectorAll("[data-key]")].find((it) => keyOf(it) === key);
  const within = (/** @type {Element} */ holder) => [holder, ...holder.querySelectorAll(FOCUSABLE)];
  const open = [...main.querySelectorAll("details[open]")].map(keyOf);
  const scrolled = [...main.querySelectorAll(".scroller")].map((it) => it.scrollLeft);
  const focused = main.contains(document.activeElement) ? document.activeElement : null;
  const holder = focused?.closest("[data-key]") ?? main;
  const [rank, nth] = [cards().findIndex((it) => it.contains(focused)), focused ? within(holder).indexOf(focused) : -1];
  const search = main.querySelector("form");
  return () => {
    if (search) main.querySelector("form")?.replaceWith(search);
    for (const key of open) find(key)?.setAttribute("open", "");
    for (const [at, it] of main.querySelectorAll(".scroller").entries()) it.scrollLeft = scrolled[at] ?? 0;
    const same = holder === main ? main : find(keyOf(holder));
    const twin = same && within(same)[nth];
    // Never another button in its place, which the next key press would set off.
    const target =
      twin?.textContent === focused?.textContent
        ? twin
        : (same ?? cards().at(Math.min(rank, cards().length - 1)) ?? main);
    if (focused && target instanceof HTMLElement) target.focus({ preventScroll: true });
  };
}

function cards() {
  return [...main.querySelectorAll("article")];
}

function drawNavigation() {
  const current = place().page.replace(/^issue$/, "issues");
  const entry = (/** @type {string} */ name) =>
    h("a", { href: link(name), "aria-current": name === current && "page" }, words(name));
  byId("nav").replaceChildren(...[...PAGES.keys()].filter((name) => name !== "issue").map(entry));
}

async function drawScope() {
  const { page, query } = place();
  /** @type {[Api["WorkspaceReport"][], Api["RepositoryReport"][]]} */
  const [workspaces, repos] = await Promise.all([getAll("workspaces"), getAll("repositories")]);
  /**
   * @param {string} label
   * @param {string[]} names
   * @param {string} chosen
   * @param {(name: string) => Query} changes
   */
  const chooser = (label, names, chosen, changes) => {
    const onchange = () => {
      location.hash = link(page === "issue" ? "issues" : page, changes(select.value));
    };
    const option = (/** @type {string} */ name) =>
      h("option", { value: name, selected: name === chosen }, name || "All repositories");
    const select = h("select", { "aria-label": label, onchange }, [...new Set([...names, chosen])].map(option));
    return select.length > (names[0] === "" ? 2 : 1) && select;
  };
  const choosers = [
    chooser(
      "Workspace",
      workspaces.map((it) => it.workspace),
      query.workspace ?? session.workspace,
      (workspace) => ({ workspace, repo: null }),
    ),
    chooser("Repository", ["", ...repos.map((it) => it.repo)], query.repo ?? "", (repo) => ({ repo })),
  ];
  if (!byId("scope").contains(document.activeElement)) byId("scope").replaceChildren(...nodes(choosers));
}

/** Draws again soon, but never under a dialog or in a tab that nobody sees. */
async function refresh() {
  isStale = true;
  if (isResting || document.hidden) return;
  isResting = true;
  if (!document.querySelector("dialog") && !main.hasAttribute("aria-busy") && !getSelection()?.toString()) {
    isStale = false;
    await draw(true);
  }
  setTimeout(() => {
    isResting = false;
    if (isStale) refresh();
  }, REST_MS);
}

/** @type {EventSource | undefined} */
let stream;

/** Follows the workspace while the tab is seen. A browser allows only six connections to a server. */
function follow() {
  const [url, live] = [address("signals/stream"), byId("live")];
  if (!document.hidden && stream?.url === url.href && stream.readyState !== EventSource.CLOSED) return;
  stream?.close();
  if (document.hidden) return;
  const show = (/** @type {string} */ state) => {
    live.textContent = state;
    live.dataset.state = state;
  };
  stream = new EventSource(url);
  stream.addEventListener("open", () => show("Live"));
  stream.addEventListener("changed", refresh);
  stream.addEventListener("error", () => {
    show("Offline");
    setTimeout(follow, 5000);
  });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.activeElement?.closest("input, select, dialog"))
    return;
  if (event.key === "j" || event.key === "k") {
    const at = cards().findIndex((it) => it.contains(document.activeElement));
    cards()[event.key === "j" ? at + 1 : Math.max(0, at - 1)]?.focus();
  } else if (event.key === "/") {
    event.preventDefault();
    if (place().page === "knowledge") main.querySelector("input")?.focus();
    else location.hash = link("knowledge", { q: " " });
  }
}

/** @type {Api["Caller"] | null} */
const caller = await get("me", { workspace: null }).catch(() => null);
session.mayWrite = caller?.role === "write";
if (caller?.workspaces && !caller.workspaces.includes(session.workspace)) session.workspace = caller.workspaces[0];

byId("skip").addEventListener("click", () => main.focus());
addEventListener("keydown", onKey);
addEventListener("portent:changed", () => draw(true));
addEventListener("hashchange", () => draw(false).then(follow));
document.addEventListener("visibilitychange", follow);
await draw(false);
follow();
