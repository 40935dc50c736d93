// One issue: its assessment, the evidence, and what has happened to it.

import { get, getAll, issueRoute } from "../api.js";
import { concerns, plan, rulings, specification, warnings } from "../assessment.js";
import { blastRadius } from "../charts.js";
import { h } from "../dom.js";
import { count, dollars, path, percent, time, words } from "../format.js";
import { badge, folded, list, note, panel, scroller, table, tone } from "../parts.js";

const MOMENTS_SHOWN = 12;

/** @param {Record<string, string>} query */
export async function issue({ of = "", issue: issueId = "" }) {
  const route = issueRoute({ repo: of, issueId });
  /** @type {[Api["IssueDetail"], Api["FindingReport"][], Api["Review"] | null]} */
  const [issue, findings, review] = await Promise.all([
    get(route),
    getAll(`${route}/findings`),
    get(`${route}/retrospective`),
  ]);
  const { assessment, url } = issue;
  const evidence = /** @type {Evidence} */ (issue.evidence);
  const source = !!url &&
    /^https?:\/\//i.test(url) && [" · ", h("a", { href: url, rel: "noreferrer" }, "Open in the tracker")];
  const facts = h("p", {}, badge(issue.status ?? issue.state), ` ${issue.repo}#${issue.issueId}`, source);
  const finding = (/** @type {Api["FindingReport"]} */ it) => [
    badge(it.severity),
    h("div", { class: "wide" }, it.title, note(it.filePath)),
    words(it.status),
  ];
  const left = [
    assessment
      ? verdict(issue, assessment)
      : panel("Assessment", note("It has none: no work item has come for it, or it was deleted.")),
    review && retrospective(review),
    findings.length > 0 &&
      panel("Findings", table("Findings", ["Severity", "Finding", "Status"], findings.map(finding))),
    assessment && [known(assessment), reach(assessment, evidence), grounds(assessment, evidence)],
    assessment &&
      panel(
        "Specification",
        specification(assessment),
        issue.body && folded("body", "The issue's own text", h("pre", {}, issue.body)),
      ),
  ];
  return [
    h("header", { class: "heading" }, h("h1", {}, issue.title ?? issue.issueId), facts),
    h("div", { class: "split" }, h("div", {}, left), timeline(issue.timeline)),
  ];
}

/**
 * @param {Api["IssueDetail"]} issue
 * @param {Api["Assessment"]} assessment
 */
function verdict(issue, assessment) {
  const chance = (/** @type {Api["PersonaChance"]} */ it) => [
    it.persona,
    h("span", { class: "interval", "--low": it.low, "--high": it.high, "--at": it.successProbability }),
    `${percent(it.successProbability)} (${percent(it.low)}–${percent(it.high)})`,
  ];
  const isOpen = issue.state === "open";
  const reasons = isOpen && concerns(issue);
  return panel(
    "Assessment",
    (!reasons || issue.ruling !== null || assessment.action !== "needs-human") && h("p", {}, assessment.reason),
    reasons,
    h("div", { class: "columns" }, warnings(assessment)),
    plan(assessment),
    note(`As it stood on ${time(assessment.time)}.`),
    assessment.personas.length > 0 &&
      table("Chances", ["Persona", "Interval (90%)", "#Chance"], assessment.personas.slice(0, 8).map(chance)),
    isOpen && rulings(issue),
  );
}

/** @param {Api["Assessment"]} assessment */
function known({ knowledge }) {
  const entry = (/** @type {Api["KnownItem"]} */ it) =>
    h(
      "li",
      {},
      badge(it.status),
      " ",
      it.title,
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

/** @param {Api["TimelineEntry"][]} moments */
function timeline(moments) {
  const entry = (/** @type {Api["TimelineEntry"]} */ it) =>
    h(
      "li",
      { class: tone(it.kind) },
      h("strong", {}, words(it.kind), it.name && `: ${words(it.name).toLowerCase()}`),
      it.actor && ` · ${it.actor}`,
      it.costUsd !== null && ` · ${dollars(it.costUsd)}`,
      it.reasons.map((reason) => h("p", {}, reason)),
      note(time(it.time)),
    );
  const entries = moments.map(entry).reverse();
  const older = entries.splice(MOMENTS_SHOWN);
  return panel(
    "Timeline",
    entries.length > 0 ? h("ol", { class: "timeline" }, entries) : note("Nothing has happened to it yet."),
    older.length > 0 && folded("older", `${older.length} earlier`, h("ol", { class: "timeline" }, older)),
  );
}
