// The day's work: what needs a person, what to run next, who is on what, and what awaits review.

import { get, getAll, link, session } from "../api.js";
import { waitingCard } from "../assessment.js";
import { h } from "../dom.js";
import { cost, count, dollars, percent, sentence, since, time } from "../format.js";
import {
  breakable,
  budgetName,
  empty,
  heading,
  issueTitle,
  noIssues,
  note,
  panel,
  shortfall,
  table,
  tile,
} from "../parts.js";

const [CARDS, ROWS] = [5, 8];

/** @param {Filters} filters */
export async function queue({ repo }) {
  if (session.isEmpty) return [heading("Queue", "What needs a person, and what to run next."), noIssues()];
  /** @type {[Paged<Api["AssessedIssue"]>, Paged<Api["IssueReport"]>, Paged<Api["IssueReport"]>, Paged<Api["QueuedIssue"]>, Api["BudgetReport"][]]} */
  const [waiting, working, inReview, ready, budgets] = await Promise.all([
    get("attention", { repo, limit: CARDS }),
    get("issues", { repo, status: "working", limit: ROWS }),
    get("issues", { repo, status: "in-review", limit: ROWS }),
    get("queue", { repo, limit: ROWS }),
    getAll("budgets"),
  ]);
  const binding = budgets.filter((it) => !it.persona && (!it.repo || it.repo === repo));
  const [budget] = binding.sort((a, b) => a.leftUsd - b.leftUsd);
  const counted = (/** @type {Paged<unknown>} */ page, /** @type {string} */ href) =>
    h("a", { href }, page.total.toLocaleString("en"));
  const withStatus = (/** @type {string} */ status) => link("issues", { status });
  return [
    heading("Queue", "What needs a person, and what to run next."),
    h(
      "div",
      { class: "tiles" },
      tile("Need a person", counted(waiting, link("attention"))),
      tile("Ready", counted(ready, withStatus("ready"))),
      tile("Being worked on", counted(working, withStatus("working"))),
      tile("In review", counted(inReview, withStatus("in-review"))),
      budget && tile("Budget left", h("a", { href: link("spending") }, dollars(budget.leftUsd)), budgetName(budget)),
    ),
    h(
      "div",
      { class: "halves" },
      h(
        "section",
        { class: "stack", "aria-label": "Needs a person" },
        h("h2", {}, "Needs a person"),
        waiting.items.map((it) => waitingCard(it)),
        waiting.total === 0 &&
          empty("Nothing needs a person", "An issue comes here when it raises a concern or its attempts run out."),
        more(waiting, link("attention")),
      ),
      h(
        "div",
        { class: "stack" },
        await next(ready, budget, budgets, repo),
        listed("Being worked on", working, worker, withStatus("working")),
        listed("Awaits review", inReview, (it) => sentence(it.statusReason), withStatus("in-review")),
      ),
    ),
  ];
}

/** @param {Paged<unknown>} page @param {string} href */
const more = ({ items, total }, href) =>
  total > items.length && h("p", {}, h("a", { href }, `Show all ${total.toLocaleString("en")}`));

const keys = (/** @type {{ repo: string, issueId: string }[]} */ issues) =>
  issues.map((it) => `${it.repo}#${it.issueId}`);

/**
 * @param {Paged<Api["QueuedIssue"]>} ready
 * @param {Api["BudgetReport"] | undefined} budget The one with the least left.
 * @param {Api["BudgetReport"][]} budgets
 * @param {string | undefined} repo
 */
async function next(ready, budget, budgets, repo) {
  if (ready.total === 0) return panel("Next", note("No issue is ready."));
  const isLimited = budget && (budget.leftUsd === 0 || ready.items.some((it) => it.expectedCostUsd !== null));
  /** @type {Paged<Api["QueuedIssue"]>} */
  const { items, total } = isLimited ? await get("queue", { repo, budget_usd: budget.leftUsd, limit: ROWS }) : ready;
  const row = (/** @type {Api["QueuedIssue"]} */ it) => [
    [issueTitle(it), shortfall(it, budgets)],
    h("div", { class: "name" }, breakable(it.persona ?? "Any agent")),
    percent(it.successProbability),
    cost(it.expectedCostUsd),
  ];
  const command = `portent next${isLimited ? ` --budget-usd ${budget.leftUsd}` : ""}`;
  return panel(
    "Next",
    note(
      isLimited
        ? `The best use of the ${dollars(budget.leftUsd)} that is left: ${count(total, "issue")}. The budget renews on ${time(budget.until)}.`
        : "The most valuable first.",
    ),
    items.length > 0 && table("Next", ["Issue", "Agent", "#Chance", "#Cost"], items.map(row), keys(items)),
    total > items.length && note(h("code", {}, command), " lists them all."),
  );
}

/** @param {Api["IssueReport"]} issue */
const worker = ({ lease, statusReason }) =>
  lease && !lease.isOverdue ? [breakable(lease.persona), note(`for ${since(lease.started)}`)] : statusReason;

/**
 * @param {string} title
 * @param {Paged<Api["IssueReport"]>} page
 * @param {(issue: Api["IssueReport"]) => Child} who
 * @param {string} href
 */
function listed(title, page, who, href) {
  const rows = page.items.map((it) => [issueTitle(it), h("div", { class: "name" }, who(it))]);
  return panel(
    title,
    rows.length > 0 ? table(title, ["Issue", "Who"], rows, keys(page.items)) : note("Nothing."),
    more(page, href),
  );
}
