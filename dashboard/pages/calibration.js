// How right the answers have been, and which fitted packs have been in use.

import { get, getAll } from "../api.js";
import { reliability } from "../charts.js";
import { h } from "../dom.js";
import { count, percent, time, words } from "../format.js";
import { badge, empty, heading, note, panel, table } from "../parts.js";

/** @type {Record<string, string>} */
const NAMES = {
  forecast_first_attempt: "The forecast, before any attempt at an issue",
  forecast_later_attempts: "The forecast, after an earlier attempt",
  persona_rate: "Each persona's own rate",
};

export async function calibration() {
  /** @type {[Api["Graded"], Api["CalibrationReport"][], Api["Pack"][]]} */
  const [{ events, verdict, evaluations }, history, packs] = await Promise.all([
    get("calibration"),
    getAll("calibration/history"),
    getAll("calibration/packs"),
  ]);
  const subjects = [...Map.groupBy(evaluations, (it) => it.subject).values()];
  const version = (/** @type {Api["CalibrationReport"]} */ it) => [
    [it.calibrationId, it.time && note(time(it.time))],
    badge(it.state),
    it.fitted.join(", ") || "Nothing: the defaults",
  ];
  const pack = (/** @type {Api["Pack"]} */ it) => [
    words(it.decision),
    it.cases > 0 ? count(it.cases, "case") : "Unfitted",
    it.abstains ? "Abstains" : "Answers",
  ];
  return [
    heading(
      "Calibration",
      `Graded over ${count(events, "event")}. On the diagonal, a chance of 70% comes true 70% of the time.`,
    ),
    panel("Does it help?", ...verdict.summary.map((sentence) => h("p", {}, sentence))),
    subjects.length > 0
      ? h("div", { class: "halves" }, subjects.map(graded))
      : empty(
          "Nothing to grade yet",
          "Each outcome grades the chance that an assessment gave before it, and each label grades a decision.",
          "portent ingest outcomes.jsonl",
        ),
    h(
      "div",
      { class: "halves" },
      panel(
        "Pack history",
        table("Calibrations", ["Calibration", "State", "Fitted"], history.map(version)),
        note("To fit a new one, run ", h("code", {}, "portent recalibrate --activate")),
      ),
      panel("Decision packs in use", table("Packs", ["Decision", "Fitted on", "It"], packs.map(pack))),
    ),
  ];
}

/** @param {Api["Evaluation"][]} models */
function graded(models) {
  const [{ subject, cases, note: method }] = models;
  const name = (/** @type {string} */ word) => NAMES[word] ?? words(word);
  const row = (/** @type {Api["Evaluation"]} */ it, /** @type {number} */ place) => [
    h("span", { class: `key ${["own", "other", "third"][place]}` }, name(it.model)),
    it.brier.toFixed(3),
    it.ece.toFixed(3),
    percent(it.accuracy),
  ];
  return panel(
    name(subject),
    h("div", { class: "square" }, reliability(models)),
    table(name(subject), ["Model", "#Brier", "#ECE", "#Right"], models.map(row)),
    note(`${count(cases, "case")}. A lower Brier score and ECE are better. ${method}`),
  );
}
