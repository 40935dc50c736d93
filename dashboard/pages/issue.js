// One issue: its assessment, the evidence, and what has happened to it.

import { get, getAll, issueRoute, link } from "../api.js";
import { concerns, plan, rulings, specification, warnings } from "../assessment.js";
import { blastRadius } from "../charts.js";
import { h, quoted } from "../dom.js";
import { count, dollars, path, percent, sentence, shorten, time, words } from "../format.js";
import {
  badge,
  breakable,
  folded,
  heading,
  interval,
  list,
  note,
  panel,
  scroller,
  shortfall,
  table,
} from "../parts.js";
import { attempts, timeline } from "../timeline.js";

/** @type {Record<string, string>} */
const STEPS = {
  waiting: "It needs a person.",
  blocked: "Nothing can start yet.",
  working: "Wait for the work.",
  "in-review": "Review the work.",
  solved: "It needs a person, to check the work and close it.",
  closed: "Nothing is left to do.",
};

/** @param {Filters} filters */
export async function issue({ of = "", issue: issueId = "" }) {
  const route = issueRoute({ repo: of, issueId });
  /** @type {[Api["IssueDetail"], Api["FindingReport"][], Api["Review"] | null, Api["BudgetReport"][]]} */
  const [issue, findings, review, budgets] = await Promise.all([
    get(route),
    getAll(`${route}/findings`),
    get(`${route}/retrospective`),
    getAll("budgets"),
  ]);
  const { assessment, url } = issue;
  const evidence = /** @type {Evidence} */ (issue.evidence);
  const source = !!url &&
    /^https?:\/\//i.test(url) && [" · ", h("a", { href: url, rel: "noreferrer" }, "Open in the tracker")];
  const finding = (/** @type {Api["FindingReport"]} */ it) => [
    badge(it.severity),
    h("div", { class: "wide" }, quoted(it.title), note(it.filePath)),
    words(it.status),
  ];
  const handle = h("a", { href: link("findings", { repo: issue.repo, issue: issue.issueId }) }, "Act on them");
  const left = [
    attempts(issue),
    review && retrospective(review),
    findings.length > 0 &&
      panel(
        "Findings",
        table("Findings", ["Severity", "Finding", "Status"], findings.map(finding)),
        h("p", {}, handle),
      ),
    assessment && [
      chances(issue, assessment, evidence),
      await known(issue, evidence),
      reach(assessment, evidence),
      grounds(assessment, evidence),
      panel(
        "Specification",
        specification(assessment),
        issue.body && folded("body", "The issue's own text", h("pre", {}, issue.body)),
      ),
    ],
  ];
  return [
    heading(quoted(issue.title ?? issue.issueId), [`${issue.repo}#${issue.issueId}`, source]),
    standing(issue, budgets),
    h("div", { class: "split" }, h("div", { class: "stack" }, left), timeline(issue.timeline)),
  ];
}

/**
 * Where it stands, and what to do, as of now.
 * @param {Api["IssueDetail"]} issue
 * @param {Api["BudgetReport"][]} budgets
 */
function standing(issue, budgets) {
  const { status, next, statusReason, state } = issue;
  const step = next?.persona ? `Run ${next.persona} next.` : (STEPS[status ?? ""] ?? statusReason);
  const odds = next?.persona && [
    `Its chance is ${percent(next.successProbability)}`,
    next.expectedCostUsd !== null && `, for about ${dollars(next.expectedCostUsd)}`,
    ".",
  ];
  const reasons = state === "open" && (status !== "solved" || issue.escalation !== null) && concerns(issue);
  const isExplained = step === statusReason || (status === "waiting" && reasons && issue.ruling !== "keep");
  return h(
    "section",
    { class: "panel", "data-key": "standing", tabindex: -1, "aria-label": "Status" },
    h("h2", {}, badge(status ?? state), " ", step),
    odds ? h("p", {}, odds) : !isExplained && h("p", {}, sentence(statusReason)),
    next && shortfall(next, budgets),
    reasons,
    state === "open" && status !== "solved" && rulings(issue),
  );
}

/**
 * @param {Api["IssueDetail"]} issue
 * @param {Api["Assessment"]} assessment
 * @param {Evidence} evidence
 */
function chances({ successes, failures }, assessment, { forecast }) {
  const chance = (/** @type {Api["PersonaChance"]} */ it) => [
    h("div", { class: "wide" }, breakable(it.persona)),
    `${percent(it.successProbability)} (${percent(it.low)}–${percent(it.high)})`,
    interval(it),
  ];
  const effect = (/** @type {{ evidence: string, change: number }} */ { evidence, change }) => [
    h("div", { class: "wide" }, evidence.charAt(0).toUpperCase() + evidence.slice(1)),
    `${change > 0 ? "+" : "−"}${Math.abs(change * 100).toFixed(1)}`,
  ];
  const isUntried = successes + failures === 0;
  return panel(
    "What moved the chance",
    note(`As assessed on ${time(assessment.time)}. Outcomes since then, at any issue, move the chance further.`),
    forecast && h("p", {}, `It gave ${forecast.persona} a chance of ${percent(forecast.successProbability)} then.`),
    forecast?.effects.length
      ? table("Effects", ["Evidence", "#Points"], forecast.effects.slice(0, 8).map(effect))
      : note("No evidence moved it yet."),
    h("div", { class: "columns" }, warnings(assessment)),
    isUntried && plan(assessment),
    isUntried &&
      assessment.personas.length > 0 &&
      table(
        "Chances",
        ["Agent", "#Chance, if it goes first", "Interval (90%)"],
        assessment.personas.slice(0, 8).map(chance),
      ),
  );
}

/**
 * It is asked for afresh, since items are approved and dismissed after an assessment.
 * @param {Api["IssueDetail"]} issue
 * @param {Evidence} evidence
 */
async function known({ repo, title, body, timeline }, { mentions = [] }) {
  const likely = timeline.findLast((it) => it.kind === "assessed")?.files ?? [];
  const files = [...new Set([".", ...mentions.map((it) => path(it.system)), ...likely])].slice(0, 20);
  /** @type {Api["Briefing"]} */
  const { knowledge } = await get("briefing", { repo, files, about: shorten(`${title} ${body ?? ""}`, 250) });
  const entry = (/** @type {Api["KnownItem"]} */ it) =>
    h(
      "li",
      {},
      badge(it.status),
      " ",
      h("strong", {}, quoted(it.title)),
      it.body && h("p", { class: "prose" }, quoted(it.body)),
      note(`${words(it.kind)} · ${it.scopeRef} · ${percent(it.confidence)} sure`),
    );
  return (
    knowledge.length > 0 && panel("What is known about its code", h("ul", { class: "plain" }, knowledge.map(entry)))
  );
}

/**
 * @param {Api["Assessment"]} assessment
 * @param {Evidence} evidence
 */
function reach({ score }, { blastRadius: reached = [] }) {
  if (reached.length === 0) {
    const why =
      score.dimensions.structural === null
        ? "The issue names no code that is in a graph. To make one, run portent graph scan."
        : "Nothing depends on the code that it names.";
    return panel("Blast radius", note(why));
  }
  const { filesEstimated, testFilesAffected, truncated } = score.blastRadius;
  const size = `A change could reach ${truncated ? "at least " : ""}${count(filesEstimated, "file")} and ${count(testFilesAffected, "test file")}.`;
  const key = [
    ["critical", "Named by the issue"],
    ["own", "Depends on it"],
    ["third", "A test"],
  ].map(([kind, label]) => h("span", { class: `key ${kind}` }, label));
  return panel(
    "Blast radius",
    h("p", {}, size, " The likeliest are drawn."),
    scroller("Blast radius", blastRadius(reached)),
    note(key),
  );
}

/**
 * @param {Api["Assessment"]} assessment
 * @param {Evidence} evidence
 */
function grounds({ score }, { mentions = [], history = [] }) {
  const code = (/** @type {string} */ system) => h("code", {}, path(system) || "the whole repository");
  return panel(
    "Evidence",
    list(`Complexity ${score.overall.toFixed(2)} (${score.riskLevel})`, score.reasoning),
    list(
      "Code that it names",
      mentions.slice(0, 10).map((it) => [code(it.system), ` ${percent(it.confidence)} sure, from “${it.written}”`]),
    ),
    history.length > 0 &&
      table(
        "Past attempts",
        ["Past attempts in", "#Issues", "#Won", "#Failed"],
        history.slice(0, 8).map((it) => [code(it.system), it.issues, it.successes, it.failures]),
      ),
  );
}

/** @param {Api["Review"]} review */
function retrospective({ summary, author, plannedActualDelta: delta, failures, lessons }) {
  const files = (/** @type {string} */ title, /** @type {string[]} */ paths) =>
    list(
      title,
      paths.map((it) => h("code", {}, it)),
    );
  return panel(
    "Retrospective",
    h("p", {}, summary),
    h(
      "div",
      { class: "columns" },
      files("Changed as planned", delta.matched),
      files("Changed, unplanned", delta.unplanned),
      files("Planned, untouched", delta.untouched),
    ),
    list(
      "Failures",
      failures.map((it) => `${it.message} (${count(it.count, "time")})`),
    ),
    list("Lessons", lessons),
    note(author === "history" ? "Written from the issue's history." : `Written by an ${author}.`),
  );
}
