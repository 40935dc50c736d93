// What has happened to an issue.

import { h } from "./dom.js";
import { cost, dollars, sentence, time, words } from "./format.js";
import { badge, breakable, folded, note, panel, table, tone } from "./parts.js";

const SHOWN = 10;
const VERDICTS = ["succeeded", "failed", "inconclusive", "submitted", "reverted"];
/** @type {Record<string, string>} */
const KINDS = { raised: "Concern", cleared: "Concern cleared", found: "Finding", advised: "Advice", ruled: "Ruling" };

/** Each attempt in its latest version, the newest first. @param {Api["IssueDetail"]} issue */
export function attempts({ timeline, spentUsd }) {
  const versions = timeline.filter((it) => VERDICTS.includes(it.kind));
  const latest = [...new Map(versions.map((it, at) => [it.outcomeId ?? at, it])).values()].reverse();
  const row = (/** @type {Api["TimelineEntry"]} */ it) => [
    h(
      "div",
      { class: "wide" },
      breakable(it.actor ?? "No agent named"),
      note(time(it.time)),
      it.reasons.slice(0, 1).map((why) => note(why)),
    ),
    badge(it.kind),
    cost(it.costUsd),
  ];
  const rows = (/** @type {string} */ label, /** @type {Api["TimelineEntry"][]} */ some) =>
    table(label, ["Agent", "Result", "#Cost"], some.map(row));
  const older = latest.splice(SHOWN);
  return (
    (latest.length > 0 || spentUsd > 0) &&
    panel(
      "What was tried",
      latest.length > 0 && rows("Attempts", latest),
      older.length > 0 && folded("older attempts", `${older.length} earlier`, rows("Earlier attempts", older)),
      note(`${dollars(spentUsd)} is known to be spent on it in all.`),
    )
  );
}

/** @param {Api["TimelineEntry"][]} moments */
export function timeline(moments) {
  const concerns = new Set(moments.filter((it) => ["raised", "cleared"].includes(it.kind)).map((it) => it.name));
  const plain = (/** @type {string} */ reason) =>
    sentence(reason).replace(/\b[a-z]+[A-Z]\w+/g, (it) => (concerns.has(it) ? `“${words(it)}”` : it));
  const entry = (/** @type {Api["TimelineEntry"]} */ it) =>
    h(
      "li",
      { class: tone(it.kind) },
      h("strong", {}, KINDS[it.kind] ?? words(it.kind), it.name && `: ${words(it.name).toLowerCase()}`),
      it.actor && ` · ${it.actor}`,
      it.costUsd !== null && ` · ${dollars(it.costUsd)}`,
      it.reasons.map((reason) => h("p", {}, plain(reason))),
      note(time(it.time), it.sentBy && ` · sent by ${it.sentBy}`),
    );
  const entries = moments.map(entry).reverse();
  const older = entries.splice(SHOWN);
  return panel(
    "Timeline",
    entries.length > 0 ? h("ol", { class: "timeline" }, entries) : note("Nothing has happened to it yet."),
    older.length > 0 && folded("older", `${older.length} earlier`, h("ol", { class: "timeline" }, older)),
  );
}
