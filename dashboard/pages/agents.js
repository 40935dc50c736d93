// Which persona is good at what, and at what price.

import { get, getAll, getPage, here } from "../api.js";
import { costs } from "../charts.js";
import { h } from "../dom.js";
import { cost, count, dollars, path, percent } from "../format.js";
import {
  badge,
  breakable,
  empty,
  field,
  filters,
  heading,
  interval,
  noMatch,
  note,
  pager,
  panel,
  scroller,
  table,
  tile,
} from "../parts.js";

/** @typedef {Api["PersonaReport"]} Agent */

const ROWS = 12;
/** A record of fewer attempts wins no title while a longer one can, and its cell is drawn fainter. */
const SURE_ATTEMPTS = 5;

const chance = (/** @type {Agent} */ it) => it.successProbability ?? it.successRate;

/** @param {Filters} filters */
export async function agents({ repo, q = "", persona, offset }) {
  /** @type {[Agent[], Api["HeatMap"], Paged<Api["EffectivenessReport"]>]} */
  const [all, map, spots] = await Promise.all([
    getAll("personas", { repo }),
    get("heat-map", { repo }),
    getPage("blind-spots", { repo, persona, limit: 10 }, "spots"),
  ]);
  const top = heading(
    "Agents",
    `${count(all.length, "agent")}${repo ? ` with attempts in ${repo}` : ""}, the likeliest to succeed first.`,
  );
  if (all.length === 0) {
    return [
      top,
      empty(
        "No attempts yet",
        "Report each attempt's outcome with its persona, or send the agents' pull requests.",
        "outcomes.jsonl",
      ),
    ];
  }
  const matching = all.filter((it) => it.persona.toLowerCase().includes(q.trim().toLowerCase()));
  const start = Number(offset) < matching.length ? Math.max(0, Number(offset)) : 0;
  const shown = matching.slice(start, start + ROWS);
  const active = all.filter((it) => it.state === "active" && it.successes + it.failures > 0);
  return [
    top,
    active.length > 0 && leaders(active),
    filters(field("Find an agent", "q", { type: "search" })),
    shown.length === 0
      ? noMatch()
      : panel(
          "Ranking",
          ranking(shown, all, repo),
          pager({ items: shown, total: matching.length, limit: ROWS, offset: start }),
        ),
    h("div", { class: "halves" }, panel("Success against cost", value(active)), weakSpots(spots, persona)),
    shown.length > 0 && panel("Success by module", heatMap(map, shown)),
  ];
}

/** @param {Agent[]} active The likeliest first. */
function leaders(active) {
  const proven = active.filter((it) => it.successes + it.failures >= SURE_ATTEMPTS);
  const [best, ...rest] = proven.length > 0 ? proven : active;
  const priced = [best, ...rest].filter((it) => it.costPerSuccessUsd !== null);
  const [thrifty] = priced.sort((a, b) => (a.costPerSuccessUsd ?? 0) - (b.costPerSuccessUsd ?? 0));
  const rivals = rest.filter((it) => it.high !== null && it.high >= chance(best)).length;
  const doubt = rivals > 0 && ` ${count(rivals, "other")} may be as good.`;
  const record = (/** @type {Agent} */ it) =>
    `${percent(chance(it))} chance, from ${count(it.successes + it.failures, "attempt")}.`;
  return h(
    "div",
    { class: "tiles names" },
    tile("Best", breakable(best.persona), [record(best), doubt]),
    thrifty
      ? tile(
          "Best for the money",
          breakable(thrifty.persona),
          `${cost(thrifty.costPerSuccessUsd)} a success. ${record(thrifty)}`,
        )
      : tile("Best for the money", "Unknown", "None of them has a known cost."),
  );
}

/**
 * @param {Agent[]} shown
 * @param {Agent[]} all
 * @param {string | undefined} repo
 */
function ranking(shown, all, repo) {
  const row = (/** @type {Agent} */ it) => [
    h(
      "div",
      { class: "wide" },
      `${all.indexOf(it) + 1}. `,
      h("a", { href: here({ persona: it.persona, q: it.persona, spots: null, offset: null }) }, breakable(it.persona)),
      it.state === "retired" && [" ", badge("retired")],
    ),
    percent(chance(it)),
    it.low !== null && it.high !== null && [interval(it), note(`${percent(it.low)}–${percent(it.high)}`)],
    it.successes,
    it.failures,
    cost(it.meanCostUsd),
    cost(it.costPerSuccessUsd),
  ];
  const headings = ["Agent", "#Chance", "Interval (90%)", "#Won", "#Failed", "#Per attempt", "#Per success"];
  return [
    table(
      "Ranking",
      headings,
      shown.map(row),
      shown.map((it) => it.persona),
    ),
    note(
      "The chance is on a usual issue, and allows for how hard each agent's own were.",
      " The cost per success is expected, from that chance; Spending has what was paid.",
      repo && " It rests on the whole workspace; the record and the costs are this repository's.",
      " Choose an agent to see where it is weak.",
    ),
  ];
}

/**
 * @param {Paged<Api["EffectivenessReport"]>} spots
 * @param {string | undefined} persona
 */
function weakSpots(spots, persona) {
  const row = (/** @type {Api["EffectivenessReport"]} */ it) => [
    h(
      "div",
      { class: "wide" },
      h("code", {}, breakable(path(it.system))),
      note(it.repo, !persona && [" · ", breakable(it.persona)]),
    ),
    `${it.failures} of ${it.sampleSize}`,
  ];
  return panel(
    "Weak spots",
    persona &&
      h(
        "p",
        {},
        "Of ",
        breakable(persona),
        ". ",
        h("a", { href: here({ persona: null, q: null, spots: null }) }, "Show everyone's"),
      ),
    spots.total > 0
      ? table("Weak spots", ["Code", "#Failed"], spots.items.map(row))
      : note("There is no code in which it keeps failing."),
    pager(spots, "spots"),
  );
}

/**
 * @param {Api["HeatMap"]} map
 * @param {Agent[]} shown
 */
function heatMap({ systems, personas }, shown) {
  if (systems.length === 0) return note("No outcome names its files or systems yet.");
  const cell = (/** @type {Api["HeatMapCell"] | undefined} */ record) => {
    const attempts = record ? record.successes + record.failures : 0;
    if (!record || attempts === 0) return h("td", { title: "No attempts" }, "·");
    const strength = Math.abs(record.successRate - 0.5) * 2 * Math.min(1, attempts / SURE_ATTEMPTS);
    const look = { class: record.successRate >= 0.5 ? "wins" : "loses", "--strength": percent(strength * 0.6) };
    return h("td", look, percent(record.successRate), h("small", {}, `${record.successes} of ${attempts}`));
  };
  const repos = [...Map.groupBy(systems, (it) => it.repo)].map(([repo, own]) =>
    h("th", { scope: "colgroup", colspan: own.length, class: "group", title: repo }, repo.split("/").at(-1)),
  );
  const columns = systems.map((it) => h("th", { scope: "col" }, breakable(path(it.system))));
  const rows = shown.map(({ persona }) => {
    const cells = personas.find((it) => it.persona === persona)?.cells;
    return h(
      "tr",
      {},
      h("th", { scope: "row" }, breakable(persona)),
      systems.map((_, at) => cell(cells?.[at])),
    );
  });
  const head = h(
    "thead",
    {},
    repos.length > 1 && h("tr", {}, h("td"), repos),
    h("tr", {}, h("th", { scope: "col" }, "Agent"), columns),
  );
  return [
    scroller("Heat map", h("table", { class: "heat" }, head, h("tbody", {}, rows))),
    note(
      "The agents above, in the modules with the most attempts. Each rate is smoothed, as ",
      h("code", {}, "portent effectiveness"),
      " gives it. Blue is mostly won and orange mostly lost.",
    ),
  ];
}

/** @param {Agent[]} active */
function value(active) {
  const priced = active.flatMap((it) =>
    it.meanCostUsd === null ? [] : [{ name: it.persona, usd: it.meanCostUsd, chance: chance(it) }],
  );
  if (priced.length === 0) return note("No outcome has a cost yet. Add costUsd to them.");
  priced.sort((a, b) => a.usd - b.usd || b.chance - a.chance);
  const frontier = priced.filter((it, at) => priced.slice(0, at).every((cheaper) => cheaper.chance < it.chance));
  const rows = frontier.map((it, at) => [
    h("div", { class: "wide" }, `${at + 1}. `, breakable(it.name)),
    percent(it.chance),
    dollars(it.usd),
  ]);
  const unpriced = active.length - priced.length;
  return [
    costs(priced, frontier),
    table("Best for their cost", ["Beaten by none that is cheaper", "#Chance", "#Per attempt"], rows),
    unpriced > 0 && note(`${count(unpriced, "agent")} with no known cost ${unpriced > 1 ? "are" : "is"} left out.`),
  ];
}
