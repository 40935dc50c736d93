// The pieces that the pages share.

import { address, here, link, may, place, session } from "./api.js";
import { h, quoted } from "./dom.js";
import { words } from "./format.js";

/** @type {Record<string, string[]>} */
const TONES = {
  bad: ["critical", "high", "failed", "reverted", "escalate", "immediate", "stage_failed"],
  warn: ["waiting", "needs-human", "warning", "medium", "raised", "review", "proposed", "found"],
  good: [
    "ready",
    "solved",
    "dispatch-local",
    "dispatch-primary",
    "approved",
    "succeeded",
    "cleared",
    "resolved",
    "active",
  ],
};

/** @param {string} word */
export const tone = (word) => Object.keys(TONES).find((name) => TONES[name].includes(word)) ?? "plain";

/**
 * @param {string} word
 * @param {string} label
 */
export const badge = (word, label = words(word)) => h("span", { class: `badge ${tone(word)}` }, label);

/**
 * @param {Child} title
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
 * @param {Child} advice
 * @param {string} [file] One that would fill the page.
 */
export const empty = (title, advice, file) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice), file && may("produce") && upload(file));

/** A command that reaches this very server and workspace, wherever it is run. @param {string} file */
function upload(file) {
  const quote = (/** @type {string} */ text) => `'${text.replaceAll("'", "'\\''")}'`;
  const url = address("events", { repo: place().query.repo ?? "OWNER/NAME" }).href.replaceAll("%2F", "/");
  const user = session.caller?.name ? ` --user ${quote(session.caller.name)}` : "";
  const code = h("code", {}, `curl${user} --data-binary @${file} ${quote(url)}`);
  const onclick = () => {
    getSelection()?.selectAllChildren(code);
    // A page that came without TLS has no clipboard, and leaves the command selected.
    navigator.clipboard?.writeText(code.textContent).then(() => getSelection()?.removeAllRanges());
  };
  return [code, h("button", { type: "button", onclick }, "Copy")];
}

export const noIssues = () =>
  empty(
    "No issues yet",
    "Send an export from GitHub, JIRA or Linear, with your repository's name for OWNER/NAME. This page fills as they come.",
    "issues.json",
  );

export const noMatch = () =>
  empty("Nothing matches", h("a", { href: link(place().page, { repo: null }) }, "Clear the filters"));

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
 * @param {string[]} [keys] With them, a row keeps still while it is aimed at.
 */
export function table(label, headings, rows, keys) {
  const align = headings.map((it) => ({ class: it.startsWith("#") && "figure" }));
  const head = h(
    "tr",
    {},
    headings.map((it, at) => h("th", { scope: "col", ...align[at] }, it.replace(/^#/, ""))),
  );
  const body = rows.map((row, nth) =>
    h(
      "tr",
      { "data-key": keys?.[nth] },
      row.map((cell, at) => h("td", { ...align[at], "data-label": at > 0 && headings[at].replace(/^#/, "") }, cell)),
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

/**
 * @param {Paged<unknown>} page
 * @param {string} parameter The one in the address that holds the offset.
 */
export function pager({ items, total, limit, offset }, parameter = "offset") {
  if (offset === 0 && total <= limit) return null;
  const step = (/** @type {number} */ to, /** @type {string} */ label) =>
    h("a", { class: "button", href: here({ [parameter]: to || null }) }, label);
  return h(
    "nav",
    { class: "pager", "aria-label": parameter === "offset" ? "More" : `More ${parameter}` },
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

/** @param {{ repo: string, issueId: string, title: string | null }} issue */
export const issueTitle = (issue) =>
  h(
    "div",
    { class: "wide" },
    issueLink(issue, quoted(issue.title ?? issue.issueId)),
    note(`${issue.repo}#${issue.issueId}`),
  );

/**
 * A figure with what it is of.
 * @param {string} label
 * @param {Child} figure
 * @param {Child} [remark]
 */
export const tile = (label, figure, remark) =>
  h("div", { class: "tile" }, note(label), h("strong", {}, figure), remark && note(remark));

/** A long name that breaks between its parts. @param {string} name */
export const breakable = (name) => name.split(/(?<=[/_])/).map((part) => [part, h("wbr")]);

/** A chance inside its interval. @param {{ low: number | null, high: number | null, successProbability: number | null }} odds */
export const interval = ({ low, high, successProbability }) =>
  low !== null && h("span", { class: "interval", "--low": low, "--high": high, "--at": successProbability });

/**
 * Controls whose values live in the address.
 * @param {Child[]} controls
 */
export function filters(...controls) {
  const apply = (/** @type {Event} */ event) => {
    event.preventDefault();
    const values = /** @type {Filters} */ (Object.fromEntries(new FormData(form)));
    location.hash = here({ ...values, offset: null });
  };
  // A date changes with each digit that is typed, and text as it loses the focus to a click elsewhere.
  const onchange = (/** @type {Event} */ event) => event.target instanceof HTMLSelectElement && apply(event);
  /** @type {HTMLFormElement} */
  const form = h(
    "form",
    { class: "filters", role: "search", onsubmit: apply, onchange },
    controls,
    h("button", {}, "Show"),
  );
  return form;
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Attributes} attributes
 */
export const field = (label, name, attributes = {}) =>
  h(
    "label",
    { class: attributes.type === "search" && "grows" },
    label,
    h("input", { name, value: place().query[name]?.trim(), maxlength: 250, autocomplete: "off", ...attributes }),
  );

/**
 * @param {string} label
 * @param {string} name
 * @param {[string, string][]} choices Each is a value and its label.
 */
export function choice(label, name, choices) {
  const option = (/** @type {[string, string]} */ [value, text]) =>
    h("option", { value, selected: value === place().query[name] }, text);
  return h("label", {}, label, h("select", { name }, choices.map(option)));
}

/** @param {string} all @param {string[]} names @returns {[string, string][]} */
export const anyOf = (all, names) => [
  ["", all],
  ...names.map((it) => /** @type {[string, string]} */ ([it, words(it)])),
];

/** @param {Api["BudgetReport"]} budget */
export const budgetName = ({ repo, persona, period }) =>
  `${repo ?? persona ?? "The workspace"}, ${period === "day" ? "today" : `this ${period}`}`;

/**
 * Says which budget would refuse an attempt, if any would.
 * @param {Api["QueuedIssue"]} attempt
 * @param {Api["BudgetReport"][]} budgets
 */
export function shortfall({ repo, persona, expectedCostUsd }, budgets) {
  const covering = budgets.filter((it) => (it.repo ?? repo) === repo && (it.persona ?? persona) === persona);
  const short = covering.find((it) => it.leftUsd === 0 || it.leftUsd < (expectedCostUsd ?? 0));
  return short && h("p", { class: "note short" }, `No room in this budget: ${budgetName(short)}.`);
}
