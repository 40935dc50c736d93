// What the attempts cost, against the budgets, and what that bought.

import { address, getAll, getPage, here } from "../api.js";
import { bars } from "../charts.js";
import { h } from "../dom.js";
import { cost, dollars, percent, time } from "../format.js";
import { breakable, budgetName, empty, field, filters, heading, note, pager, panel, table, tile } from "../parts.js";

const DAY_MS = 86_400_000;
const STEPS = ["day", "week", "month"];
const PERIODS = { 7: "7 days", 30: "30 days", 90: "90 days", 365: "A year", all: "All time" };

/** @param {number} instant */
const day = (instant) => new Date(instant).toISOString().slice(0, 10);

/** @param {Filters} filters */
export async function spending({ repo, days = "30", from, to, by }) {
  const fault = [from, to].find((it) => it && !(/^[12]\d{3}-\d\d-\d\d$/.test(it) && Date.parse(it) >= 0));
  if (fault) throw new Error(`“${fault}” is not a day like 2026-03-01.`);
  if (from && to && from > to) [from, to] = [to, from];
  const isChosen = Boolean(from || to);
  const since =
    isChosen || days === "all" || !Object.hasOwn(PERIODS, days) ? from : day(Date.now() - (Number(days) - 1) * DAY_MS);
  const period = { repo, since, until: to && day(Date.parse(to) + DAY_MS) };
  const length = since ? ((to ? Date.parse(to) : Date.now()) - Date.parse(since)) / DAY_MS : Infinity;
  const step = STEPS.find((it) => it === by) ?? (length <= 92 ? "day" : length <= 400 ? "week" : "month");
  /** @type {[Api["Spend"][], Paged<Api["Spend"]>, Paged<Api["Spend"]>, Api["BudgetReport"][]]} */
  const [overTime, byAgent, byRepo, budgets] = await Promise.all([
    getAll("spend", { ...period, by: step }),
    getPage("spend", { ...period, by: "persona", limit: 10 }),
    getPage("spend", { ...period, by: "repo", limit: 10 }, "repositories"),
    getAll("budgets"),
  ]);
  const tab = (/** @type {[string, string]} */ [value, label]) =>
    h(
      "a",
      {
        href: here({ days: value, from: null, to: null, by: null }),
        "aria-current": !isChosen && value === days && "true",
      },
      label,
    );
  const csv = (/** @type {string} */ by) =>
    h(
      "p",
      {},
      h("a", { href: address("spend.csv", { ...period, by }).href }, `CSV by ${by === "persona" ? "agent" : by}`),
    );
  const own = budgets.filter((it) => !repo || !it.repo || it.repo === repo);
  const limit = own.find((it) => it.period === step && !it.persona && it.repo === (repo ?? null))?.limitUsd;
  const steps = STEPS.map((it) => [" ", it === step ? h("strong", {}, it) : h("a", { href: here({ by: it }) }, it)]);
  return [
    heading("Spending", `${since ? `From ${since}` : "All time"}${to ? ` to ${to}` : ""}, by days in UTC.`),
    h("nav", { class: "tabs", "aria-label": "Period" }, Object.entries(PERIODS).map(tab)),
    filters(field("From", "from", { type: "date" }), field("To", "to", { type: "date" })),
    overTime.length === 0
      ? empty(
          "Nothing was spent in this period",
          "Choose a longer one, or report outcomes with their costUsd.",
          "outcomes.jsonl",
        )
      : [totals(overTime), panel(`Cost by ${step}`, bars(overTime, step, limit), note("By", steps), csv(step))],
    panel(
      "Budgets",
      own.length > 0
        ? balances(own)
        : note("None is set. Add ", h("code", {}, "[budgets]"), " to the settings, and claims stop at the limit."),
    ),
    overTime.length > 0 && [
      panel("By agent", bought("Agent", byAgent), pager(byAgent), csv("persona")),
      panel("By repository", bought("Repository", byRepo), pager(byRepo, "repositories"), csv("repo")),
    ],
  ];
}

/** @param {Api["Spend"][]} periods */
function totals(periods) {
  const sum = (/** @type {(it: Api["Spend"]) => number} */ figure) => periods.reduce((all, it) => all + figure(it), 0);
  const [spent, failed] = [sum((it) => it.costUsd ?? 0), sum((it) => (it.costUsd ?? 0) * (it.failedCostShare ?? 0))];
  const unpriced = sum((it) => it.unpricedAttempts);
  return h(
    "div",
    { class: "tiles" },
    tile("Spent", periods.some((it) => it.costUsd !== null) ? dollars(spent) : "Unknown"),
    tile(
      "Attempts",
      sum((it) => it.attempts).toLocaleString("en"),
      unpriced > 0 && `${unpriced.toLocaleString("en")} with no known cost`,
    ),
    spent > 0 && tile("Spent on failures", dollars(failed), percent(failed / spent)),
  );
}

/** @param {Api["BudgetReport"][]} budgets */
function balances(budgets) {
  const row = (/** @type {Api["BudgetReport"]} */ it) => [
    h("div", { class: "wide" }, budgetName(it), note(`Renews on ${time(it.until)}`)),
    dollars(it.leftUsd),
    dollars(it.spentUsd),
    dollars(it.reservedUsd),
    dollars(it.limitUsd),
    h("meter", {
      value: it.spentUsd + it.reservedUsd,
      max: it.limitUsd,
      high: it.limitUsd * 0.8,
      optimum: 0,
      "aria-label": "Used",
    }),
  ];
  return table("Budgets", ["Budget", "#Left", "#Spent", "#Reserved", "#Limit", "Used"], budgets.map(row));
}

/**
 * @param {string} noun
 * @param {Paged<Api["Spend"]>} page
 */
function bought(noun, { items }) {
  const row = (/** @type {Api["Spend"]} */ it) => [
    h("div", { class: "wide" }, breakable(it.key ?? "No agent named")),
    cost(it.costUsd),
    it.solved > 0 ? cost(it.costPerSolvedUsd) : "–",
    it.solved.toLocaleString("en"),
    it.attempts.toLocaleString("en"),
    it.failedCostShare === null ? "–" : percent(it.failedCostShare),
  ];
  return table(
    `By ${noun.toLowerCase()}`,
    [noun, "#Cost", "#Per solved issue", "#Solved", "#Attempts", "#On failures"],
    items.map(row),
  );
}
