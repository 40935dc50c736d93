// Every issue, as the way to any one of them.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count, dollars, words } from "../format.js";
import { badge, empty, heading, issueLink, note, pager, table, tabs } from "../parts.js";

/** @param {Record<string, string>} query */
export async function issues({ repo, status, offset }) {
  /** @type {Paged<Api["IssueReport"]>} */
  const page = await get("issues", { repo, status, offset });
  const row = (/** @type {Api["IssueReport"]} */ it) => [
    h("div", { class: "wide" }, issueLink(it, it.title ?? it.issueId), note(`${it.repo}#${it.issueId}`)),
    badge(it.status ?? it.state),
    it.concerns.map(words).join(", "),
    it.successes,
    it.failures,
    dollars(it.spentUsd),
  ];
  return [
    heading("Issues", `${count(page.total, "issue")}, the newest first.`),
    tabs("status", status, [
      [undefined, "All"],
      ["ready", "Ready"],
      ["waiting", "Waiting"],
      ["blocked", "Blocked"],
      ["working", "Working"],
      ["in-review", "In review"],
      ["solved", "Solved"],
    ]),
    page.total > 0
      ? h(
          "div",
          { class: "panel" },
          table("Issues", ["Issue", "Status", "Concerns", "#Won", "#Failed", "#Spent"], page.items.map(row)),
        )
      : empty(
          "No issues here",
          "Portent reads GitHub, JIRA and Linear exports and webhooks.",
          "portent ingest issues.json",
        ),
    pager(page),
  ];
}
