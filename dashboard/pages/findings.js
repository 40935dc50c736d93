// Findings through their whole life, singly or many at once.

import { action, ask, toast } from "../actions.js";
import { get, getAll, getPage, issueRoute, may, post } from "../api.js";
import { h, quoted } from "../dom.js";
import { count, shorten, words } from "../format.js";
import {
  anyOf,
  badge,
  card,
  choice,
  empty,
  field,
  filters,
  folded,
  heading,
  issueLink,
  noMatch,
  note,
  pager,
  tabs,
} from "../parts.js";

/** @typedef {Api["FindingReport"]} Finding */

const KINDS = [
  "risk_area",
  "failure_pattern",
  "invariant",
  "coupling",
  "architecture",
  "design_decision",
  "test_strategy",
  "implementation_note",
  "workflow_playbook",
  "operator_preference",
];

/** @type {Map<string, Finding>} */
const selected = new Map();
addEventListener("hashchange", () => selected.clear());

const keyOf = (/** @type {Finding} */ it) => `${it.repo} ${it.id}`;
const isLive = (/** @type {Finding} */ it) => it.status === "open" || it.status === "accepted";

/** @param {Filters} filters */
export async function findings({ repo, issue, status = "open", severity, category, file }) {
  const isRanked = status === "open" && !file && !issue;
  const ofIssue = issue && repo && `${issueRoute({ repo, issueId: issue })}/findings`;
  const route = ofIssue || (isRanked ? "finding-queue" : "finding-list");
  const query = { repo: ofIssue ? null : repo, severity, category, ...(!isRanked && { status, file }) };
  /** @type {Paged<Finding>} */
  const page = await getPage(route, { ...query, limit: 20 });
  const order = isRanked ? "the most urgent first" : "the newest first";
  const others = ["accepted", "resolved", "dismissed", "superseded"];
  return [
    heading("Findings", `${count(page.total, `${status} finding`)}${ofIssue ? ` of ${repo}#${issue}` : ""}, ${order}.`),
    tabs("status", status === "open" ? undefined : status, [[undefined, "Open"], ...anyOf("", others).slice(1)]),
    filters(
      choice("Severity", "severity", anyOf("Any severity", ["critical", "high", "medium", "low", "info"])),
      field("Rule or category", "category"),
      field("File, by its whole path", "file"),
    ),
    page.items.some(isLive) && may("produce") && bulk(page, () => getAll(route, query)),
    page.items.map((it) => entry(it, page.items)),
    page.total === 0 && (severity || category || file ? noMatch() : nothing(status)),
    pager(page),
  ];
}

/** @param {string} status */
const nothing = (status) =>
  status === "open"
    ? empty("No open findings", "Agents record them as they work, and scanners send them as SARIF.", "results.sarif")
    : empty(`No ${status} findings`, "Those that wait for you are under Open.");

function showSelection() {
  for (const box of document.querySelectorAll("article input[type=checkbox]")) {
    if (box instanceof HTMLInputElement) box.checked = selected.has(box.value);
  }
  document.getElementById("selected")?.replaceChildren(`${selected.size} selected`);
}

/**
 * @param {Paged<Finding>} page
 * @param {() => Promise<Finding[]>} all
 */
function bulk({ items, total }, all) {
  const select = (/** @type {string} */ label, /** @type {() => Finding[] | Promise<Finding[]>} */ find) => {
    const onclick = async () => {
      const found = await find();
      selected.clear();
      for (const finding of found) selected.set(keyOf(finding), finding);
      showSelection();
    };
    return h("button", { type: "button", class: "quiet", onclick }, label);
  };
  return h(
    "div",
    { class: "bulk", role: "group", "aria-label": "Many at once", "data-key": "bulk", tabindex: -1 },
    h(
      "div",
      { class: "actions" },
      h("strong", { id: "selected" }, `${selected.size} selected`),
      select("Select this page", () => items),
      total > items.length && select(total > 1000 ? "Select the first 1,000" : `Select all ${total}`, all),
      select("Clear", () => []),
    ),
    moves(() => [...selected.values()], items, items[0].status, " selected"),
  );
}

/**
 * The buttons that move some findings on.
 * @param {() => Finding[]} targets
 * @param {Finding[]} shown Those that one may be superseded by.
 * @param {string} status
 * @param {string} suffix
 */
function moves(targets, shown, status, suffix = "") {
  /**
   * @param {string} verb
   * @param {string} done
   * @param {Api["Role"]} role
   * @param {[string, string, ((all: Finding[]) => [string, string][])?]} [asking] A field, its question, and any choices.
   */
  const move = (verb, done, role, asking) => {
    const act = async () => {
      const all = targets();
      if (all.length === 0) return "Select some findings first.";
      const choices = asking?.[2]?.(all);
      if (choices?.length === 0) return "No other finding of the same repository is on this page.";
      const answer = asking && (await ask(`${named(all)}: ${asking[1]}`, words(verb), choices));
      return answer === null
        ? null
        : send(all, verb, asking ? { [asking[0]]: answer?.replace(/^#(?=\d+$)/, "") } : {}, done);
    };
    return action(words(verb) + suffix, act, { role });
  };
  /** @param {Finding[]} all @returns {[string, string][]} */
  const twins = (all) =>
    shown
      .filter((it) => it.repo === all[0].repo && all.every((own) => own.id !== it.id))
      .map((it) => [it.id ?? "", `${shorten(it.title, 60)} ${place(it)}`]);
  return h(
    "div",
    { class: "actions" },
    status === "open" && move("accept", "accepted, to be fixed later", "write"),
    move("dismiss", "dismissed", "write", ["dismissedReason", "Why leave it unfixed? This is final."]),
    move("resolve", "resolved", "produce", ["resolvedByIssueId", "Which issue fixed it? This is final."]),
    move("supersede", "superseded", "produce", [
      "supersededBy",
      "Which finding on this page says the same? This is final.",
      twins,
    ]),
    move("promote", "put forward under Knowledge", "produce", [
      "kind",
      "What kind of knowledge is it?",
      () => anyOf("", KINDS).slice(1),
    ]),
  );
}

/**
 * One that is refused, or has changed since it was shown, takes no other with it.
 * @param {Finding[]} all
 * @param {string} verb
 * @param {object} body
 * @param {string} done
 */
async function send(all, verb, body, done) {
  const move = async (/** @type {Finding} */ { id, repo, workspace, status, title }) => {
    const [route, scope] = [`findings/${encodeURIComponent(id ?? "")}`, { repo, workspace }];
    /** @type {Finding} */
    const now = await get(route, scope);
    if (now.status !== status || now.title !== title) throw new Error(`it has changed, and is now ${now.status}.`);
    await post(`${route}/${verb}`, body, scope);
  };
  /** @type {string[]} */
  const refusals = [];
  for (const [at, finding] of all.entries()) {
    if (at % 10 === 9) toast(`${at} of ${all.length} are ${done}. Keep this page open.`);
    await move(finding).catch((/** @type {Error} */ error) => refusals.push(`${named([finding])}: ${error.message}`));
    selected.delete(keyOf(finding));
  }
  showSelection();
  if (refusals.length > 0) return `${all.length - refusals.length} of ${all.length} ${done}. Not ${refusals[0]}`;
  return `${named(all)} ${all.length === 1 ? "is" : "are"} ${done}.`;
}

/** @param {Finding[]} all */
const named = (all) => (all.length === 1 ? `“${shorten(all[0].title, 60)}”` : `${all.length} findings`);

/** @param {Finding} finding */
export const place = ({ filePath, line }) => (filePath ? `${filePath}${line ? `:${line}` : ""}` : "");

/**
 * @param {Finding} finding
 * @param {Finding[]} shown
 */
function entry(finding, shown) {
  const { repo, issueId, title, description, recommendation, dismissedReason, resolvedByIssueId, supersededBy } =
    finding;
  const key = keyOf(finding);
  const onchange = () => {
    if (box.checked) selected.set(key, finding);
    else selected.delete(key);
    showSelection();
  };
  /** @type {HTMLInputElement} */
  const box = h("input", { type: "checkbox", value: key, "aria-label": `Select ${title}`, onchange });
  box.checked = selected.has(key);
  const facts = [finding.agent, finding.category, place(finding)].filter(Boolean).map((it) => ` · ${it}`);
  const ending = [
    dismissedReason && `Dismissed: ${dismissedReason}`,
    resolvedByIssueId && ["Fixed by ", issueLink({ repo, issueId: resolvedByIssueId }, resolvedByIssueId)],
    supersededBy && `Superseded by ${supersededBy}`,
    finding.status === "resolved" && finding.setByScan && "A later scan no longer found it.",
  ];
  const details = [description !== title && description, recommendation].filter(Boolean).join("\n\n");
  return card(
    key,
    h(
      "header",
      {},
      h(
        "div",
        {},
        h("h2", {}, isLive(finding) && may("produce") && box, quoted(title)),
        note(issueId ? issueLink({ repo, issueId }, `${repo}#${issueId}`) : repo, facts),
      ),
      h(
        "div",
        { class: "badges" },
        finding.blocksProgress && badge("high", "Blocks progress"),
        badge(finding.severity),
      ),
    ),
    ending.some(Boolean) && h("p", {}, ending),
    details && folded(`details ${key}`, "Details", h("pre", {}, details)),
    isLive(finding) && moves(() => [finding], shown, finding.status),
  );
}
