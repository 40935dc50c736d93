// Each series inside its normal band.

import { get, post } from "../api.js";
import { series } from "../charts.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { action, badge, card, empty, heading, note, pager } from "../parts.js";

/** @param {Record<string, string>} query */
export async function anomalies({ repo, offset }) {
  /** @type {Paged<Api["BaselineReport"]>} */
  const page = await get("baselines", { repo, offset, limit: 12 });
  const key = [
    ["band", "Normal band, once a series has warmed up"],
    ["warning", "Warning"],
    ["critical", "Critical"],
  ].map(([kind, label]) => h("span", { class: `key ${kind}` }, label));
  return [
    heading(
      "Anomalies",
      `${page.total.toLocaleString("en")} series. Those with an open alarm come first; it clears after five normal values.`,
    ),
    page.total > 0
      ? [note(key), h("div", { class: "grid" }, await Promise.all(page.items.map(entry)))]
      : empty(
          "No measurements yet",
          "Metric events, CI runs, test reports, and outcomes with a cost or a duration each start a series.",
          "portent ingest --repo OWNER/NAME junit.xml",
        ),
    pager(page),
  ];
}

/** @param {Api["BaselineReport"]} baseline */
async function entry({ repo, stage, metric, state, usual, lastValue, count: values }) {
  /** @type {Paged<Api["Point"]>} */
  const points = await get("baselines/points", { repo, stage, metric, limit: 200 });
  const excuse = () =>
    post("baselines/false-alarm", { repo, stage, metric }).then(() => "Such values count as normal from now on.");
  return card(
    JSON.stringify([repo, stage, metric]),
    h("header", {}, h("div", {}, h("h2", {}, metric), note(`${stage} · ${repo}`)), badge(state)),
    points.items.length > 0 && series(points.items),
    note(`Now ${number(lastValue)}, usually ${number(usual)}, over ${count(values, "value")}.`),
    (state === "warning" || state === "critical") && h("div", { class: "actions" }, action("False alarm", excuse)),
  );
}
