// Every stretch of abnormal values, and each series inside its normal band.

import { action } from "../actions.js";
import { get, getPage, here, post } from "../api.js";
import { series } from "../charts.js";
import { h } from "../dom.js";
import { count, number, time } from "../format.js";
import { badge, breakable, card, empty, heading, issueLink, note, pager } from "../parts.js";

/** @param {Filters} filters */
export async function anomalies({ repo, stage, metric }) {
  /** @type {[Paged<Api["EpisodeReport"]>, Paged<Api["BaselineReport"]>]} */
  const [episodes, baselines] = await Promise.all([
    getPage("baselines/episodes", { repo, stage, metric, limit: 6 }),
    getPage("baselines", { repo, stage, metric, limit: 6 }, "series"),
  ]);
  const everything = stage && [
    " ",
    h("a", { href: here({ stage: null, metric: null, offset: null }) }, "Show every series"),
  ];
  const top = heading("Anomalies", [
    `${count(episodes.total, "episode")} in ${baselines.total.toLocaleString("en")} series. One ends after five normal values.`,
    everything,
  ]);
  if (baselines.total === 0) {
    const advice = "Metric events, CI runs, test reports, and outcomes with a cost or a duration each start a series.";
    return [top, empty("No measurements yet", advice, "junit.xml")];
  }
  const key = [
    ["band", "Normal; a dashed edge is a limit"],
    ["warning", "Warning"],
    ["critical", "Critical"],
  ].map(([kind, label]) => h("span", { class: `key ${kind}` }, label));
  return [
    top,
    h("h2", {}, "Episodes"),
    episodes.total > 0 ? h("div", { class: "grid" }, episodes.items.map(episode)) : note("Nothing has been abnormal."),
    pager(episodes),
    h("h2", {}, "The latest 200 values of each series"),
    note(key),
    h("div", { class: "grid" }, await Promise.all(baselines.items.map(baseline))),
    pager(baselines, "series"),
  ];
}

/** @param {{ repo: string, stage: string, metric: string }} series */
const title = ({ repo, stage, metric }) =>
  h(
    "div",
    {},
    h("h2", {}, h("a", { href: here({ repo, stage, metric, offset: null, series: null }) }, metric)),
    note(breakable(stage), ` · ${repo}`),
  );

/** @param {Api["EpisodeReport"]} it */
function episode(it) {
  const { repo, stage, metric, episode, state, value, limit, issueId } = it;
  const excuse = () =>
    post("baselines/false-alarm", { repo, stage, metric, episode }).then(
      () => `Values like ${number(value)} of ${metric} in ${stage} count as normal from now on.`,
    );
  return card(
    JSON.stringify([repo, stage, metric, episode]),
    h(
      "header",
      {},
      title(it),
      h(
        "div",
        { class: "badges" },
        badge(it.severity),
        badge(state === "open" ? "raised" : state, state === "open" ? "Open" : undefined),
      ),
    ),
    h(
      "p",
      {},
      `It was ${number(value)} on ${time(it.time)}, ${value > limit ? "above" : "below"} the limit of ${number(limit)}. The usual value was ${number(it.usual)}.`,
    ),
    note(
      `${count(it.values, "abnormal value")} from ${time(it.started)}`,
      issueId && [" · ", issueLink({ repo, issueId }, issueId)],
    ),
    state !== "false-alarm" && h("div", { class: "actions" }, action("False alarm", excuse)),
  );
}

/** @param {Api["BaselineReport"]} it */
async function baseline(it) {
  const { repo, stage, metric, low, high } = it;
  /** @type {Paged<Api["Point"]>} */
  const points = await get("baselines/points", { repo, stage, metric, limit: 200 });
  const limits = high !== null && ` Normal is ${low === null ? "up" : `from ${number(low)}`} to ${number(high)}.`;
  return h(
    "section",
    { class: "card" },
    h("header", {}, title(it), badge(it.state)),
    points.items.length > 0 && series(points.items),
    note(`Now ${number(it.lastValue)}, usually ${number(it.usual)}, over ${count(it.count, "value")}.`, limits),
  );
}
