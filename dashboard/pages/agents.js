// Which persona is good at what, and at what price.

import { get, getAll, here } from "../api.js";
import { costs } from "../charts.js";
import { h } from "../dom.js";
import { count, dollars, path, percent } from "../format.js";
import { empty, heading, note, pager, panel, scroller, table } from "../parts.js";

const ROWS_SHOWN = 12;
/** A cell with fewer attempts is drawn fainter. */
const SURE_ATTEMPTS = 5;

/** @param {Record<string, string>} query */
export async function agents({ repo, all, offset }) {
  /** @type {[Api["PersonaReport"][], Api["HeatMap"], Paged<Api["EffectivenessReport"]>]} */
  const [personas, map, spots] = await Promise.all([
    getAll("personas"),
    get("heat-map", { repo }),
    get("blind-spots", { repo, offset, limit: 10 }),
  ]);
  const top = heading("Agents", `${count(personas.length, "persona")} in this workspace.`);
  if (personas.length === 0) {
    return [
      top,
      empty(
        "No attempts yet",
        "Report each attempt's outcome with its persona, or send the agents' pull requests.",
        "portent ingest outcomes.jsonl",
      ),
    ];
  }
  const spot = (/** @type {Api["EffectivenessReport"]} */ it) => [
    it.persona,
    [h("code", {}, path(it.system)), note(it.repo)],
    `${it.failures} of ${it.sampleSize}`,
  ];
  const blind =
    spots.total > 0
      ? table("Blind spots", ["Persona", "System", "#Failed"], spots.items.map(spot))
      : note("No persona keeps failing in any system.");
  return [
    top,
    panel("Success by persona and system", heatMap(map, Boolean(all))),
    h(
      "div",
      { class: "halves" },
      panel("Success against cost", value(personas)),
      panel("Blind spots", blind, pager(spots)),
    ),
  ];
}

/**
 * @param {Api["HeatMap"]} map
 * @param {boolean} showsAll
 */
function heatMap({ systems, personas }, showsAll) {
  if (systems.length === 0) return note("No outcome names its files or systems yet.");
  const cell = (/** @type {Api["Counts"]} */ { successes, failures }) => {
    const attempts = successes + failures;
    if (attempts === 0) return h("td", { title: "No attempts" }, "·");
    const strength = Math.abs(successes / attempts - 0.5) * 2 * Math.min(1, attempts / SURE_ATTEMPTS);
    const look = {
      class: successes >= failures ? "wins" : "loses",
      "--strength": percent(strength * 0.6),
      title: `${successes} of ${attempts}`,
    };
    return h("td", look, percent(successes / attempts));
  };
  const repos = [...Map.groupBy(systems, (it) => it.repo)].map(([repo, own]) =>
    h("th", { scope: "colgroup", colspan: own.length, class: "group", title: repo }, repo.split("/").at(-1)),
  );
  const column = (/** @type {Api["HeatMapColumn"]} */ it) =>
    h(
      "th",
      { scope: "col" },
      path(it.system)
        .split(/(?<=\/)/)
        .map((step) => [step, h("wbr")]),
    );
  const shown = showsAll ? personas : personas.slice(0, ROWS_SHOWN);
  const rows = shown.map((it) =>
    h("tr", {}, h("th", { scope: "row", title: it.persona }, it.persona), it.cells.map(cell)),
  );
  const more =
    personas.length > ROWS_SHOWN &&
    h(
      "a",
      { href: here({ all: showsAll ? null : "true" }) },
      showsAll ? "Show the best only" : `Show all ${personas.length}`,
    );
  return [
    scroller(
      "Heat map",
      h(
        "table",
        { class: "heat" },
        h(
          "thead",
          {},
          repos.length > 1 && h("tr", {}, h("td"), repos),
          h("tr", {}, h("th", { scope: "col" }, "Persona"), systems.map(column)),
        ),
        h("tbody", {}, rows),
      ),
    ),
    note(
      "The modules with the most attempts. Blue is mostly won and orange mostly lost; a cell with few attempts is fainter. ",
      more,
    ),
  ];
}

/** @param {Api["PersonaReport"][]} personas */
function value(personas) {
  const priced = personas.flatMap((it) =>
    it.meanCostUsd && it.successes + it.failures > 0 ? [{ ...it, meanCostUsd: it.meanCostUsd }] : [],
  );
  if (priced.length === 0) return note("No outcome has a cost yet. Add costUsd to them.");
  priced.sort((a, b) => a.meanCostUsd - b.meanCostUsd || b.successRate - a.successRate);
  const frontier = priced.filter((it, at) =>
    priced.slice(0, at).every((cheaper) => cheaper.successRate < it.successRate),
  );
  const rows = frontier.map((it, at) => [at + 1, it.persona, percent(it.successRate), dollars(it.meanCostUsd)]);
  return [
    costs(priced, frontier),
    table("Best for their cost", ["#Dot", "Beaten by none that is cheaper", "#Success", "#Cost"], rows),
  ];
}
