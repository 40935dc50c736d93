// The issues that wait for a person.

import { get } from "../api.js";
import { concerns, plan, rulings, specification, warnings } from "../assessment.js";
import { h } from "../dom.js";
import { count, time } from "../format.js";
import { badge, card, empty, folded, heading, issueLink, pager, tabs } from "../parts.js";

/** @param {Record<string, string>} query */
export async function attention({ repo, kept, offset }) {
  /** @type {Paged<Api["AssessedIssue"]>} */
  const page = await get("attention", { repo, kept, offset, limit: 20 });
  const lead = `${count(page.total, "issue")} ${kept ? "kept" : "waiting"} for a person.`;
  return [
    heading("Attention", lead),
    tabs("kept", kept, [
      [undefined, "Waiting"],
      ["true", "Kept for a person"],
    ]),
    page.total > 0 ? page.items.map(entry) : await nothing(Boolean(kept)),
    pager(page),
  ];
}

/** @param {boolean} isOfKept */
async function nothing(isOfKept) {
  /** @type {Paged<Api["RepositoryReport"]>} */
  const { total } = await get("repositories", { limit: 1 });
  if (total === 0)
    return empty(
      "No issues yet",
      "Send some, and those that need a person appear here as they come.",
      "portent ingest issues.json",
    );
  if (isOfKept)
    return empty(
      "No issue is kept",
      "An issue that you keep stays here, away from the agents, until you dispatch or close it.",
    );
  return empty("Nothing needs a person", "An issue appears here when it raises a concern or its attempts run out.");
}

/** @param {Api["AssessedIssue"]} issue */
function entry(issue) {
  const { repo, issueId, assessment, failures } = issue;
  const name = `${repo}#${issueId}`;
  const facts = [name, issue.time && time(issue.time), failures > 0 && count(failures, "failed attempt")].filter(
    Boolean,
  );
  const title = h(
    "div",
    {},
    h("h2", {}, issueLink(issue, issue.title ?? name)),
    h("p", { class: "note" }, facts.join(" · ")),
  );
  const reasons = concerns(issue);
  return card(
    name,
    h(
      "header",
      {},
      title,
      assessment && badge(assessment.score.riskLevel, `Complexity: ${assessment.score.riskLevel}`),
    ),
    (!reasons || issue.ruling === "keep") && h("p", {}, assessment?.reason),
    reasons,
    assessment && [
      h("div", { class: "columns" }, warnings(assessment)),
      !issue.escalation && plan(assessment),
      folded(`spec ${name}`, "Specification", specification(assessment)),
    ],
    rulings(issue),
  );
}
