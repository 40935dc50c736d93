// All the issues that wait for a person.

import { getPage, session } from "../api.js";
import { plan, specification, waitingCard, warnings } from "../assessment.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { empty, folded, heading, noIssues, pager, tabs } from "../parts.js";

/** @param {Filters} filters */
export async function attention({ repo, kept: given }) {
  const kept = given === "true" ? given : undefined;
  /** @type {Paged<Api["AssessedIssue"]>} */
  const page = await getPage("attention", { repo, kept, limit: 20 });
  return [
    heading("Needs a person", `${count(page.total, "issue")} ${kept ? "kept" : "waiting"}, the newest first.`),
    tabs("kept", kept, [
      [undefined, "Waiting"],
      ["true", "Kept for a person"],
    ]),
    page.total > 0 ? page.items.map(entry) : nothing(Boolean(kept)),
    pager(page),
  ];
}

/** @param {boolean} isOfKept */
function nothing(isOfKept) {
  if (session.isEmpty) return noIssues();
  return isOfKept
    ? empty(
        "No issue is kept",
        "An issue that you keep stays here, away from the agents, until you dispatch or close it.",
      )
    : empty("Nothing needs a person", "An issue comes here when it raises a concern or its attempts run out.");
}

/** @param {Api["AssessedIssue"]} issue */
function entry(issue) {
  const { repo, issueId, assessment, failures } = issue;
  return waitingCard(
    issue,
    assessment && [
      h("div", { class: "columns" }, warnings(assessment)),
      failures === 0 && plan(assessment),
      folded(`spec ${repo}#${issueId}`, "Specification", specification(assessment)),
    ],
  );
}
