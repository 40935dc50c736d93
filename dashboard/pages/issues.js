// Every issue, as the way to any one of them.

import { getAll, getPage, session } from "../api.js";
import { h } from "../dom.js";
import { count, dollars, words } from "../format.js";
import {
  anyOf,
  badge,
  choice,
  field,
  filters,
  heading,
  issueTitle,
  noIssues,
  noMatch,
  pager,
  table,
} from "../parts.js";

const STATUSES = ["ready", "waiting", "blocked", "working", "in-review", "solved", "closed"];

/** @param {Filters} filters */
export async function issues({ repo, status, persona, q = "", sort }) {
  /** @type {[Paged<Api["IssueReport"]>, Api["PersonaReport"][]]} */
  const [page, personas] = await Promise.all([
    getPage("issues", { repo, status, persona, q: q.trim(), sort }),
    getAll("personas"),
  ]);
  const row = (/** @type {Api["IssueReport"]} */ it) => [
    issueTitle(it),
    badge(it.status ?? it.state),
    it.successes,
    it.failures,
    dollars(it.spentUsd),
    h("div", { class: "name" }, it.concerns.map(words).join(", ")),
  ];
  const names = [...new Set([...personas.map((it) => it.persona), persona].filter(Boolean))].sort();
  const headings = ["Issue", "Status", "#Won", "#Failed", "#Spent", "Concerns"];
  const keys = page.items.map((it) => `${it.repo}#${it.issueId}`);
  const isFiltered = !session.isEmpty && (repo || status || persona || q.trim());
  return [
    heading("Issues", `${count(page.total, "issue")}.`),
    filters(
      field("Search", "q", { type: "search", placeholder: "Words of the title, or an id" }),
      choice("Status", "status", anyOf("Any status", STATUSES)),
      choice("Agent", "persona", [["", "Any agent"], ...names.map((it) => /** @type {[string, string]} */ ([it, it]))]),
      choice("Order", "sort", anyOf("Newest", ["oldest", "costliest", "most-failed"])),
    ),
    page.total > 0 && h("div", { class: "panel" }, table("Issues", headings, page.items.map(row), keys)),
    page.total === 0 && (isFiltered ? noMatch() : noIssues()),
    pager(page),
  ];
}
