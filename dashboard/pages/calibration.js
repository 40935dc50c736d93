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

/** With fewer cases, a grade is mostly luck. */
const ENOUGH_CASES = 30;
/** Two Brier scores that are closer than this are a tie. */
const TIE = 0.005;

/** @param {Filters} filters */
export async function calibration({ repo }) {
  /** @type {[Api["Graded"], Api["CalibrationReport"][], Api["Pack"][]]} */
  const [{ events, isBehind, verdict, evaluations }, history, packs] = await Promise.all([
    get("calibration", { repo }),
    getAll("calibration/history"),
    getAll("calibration/packs"),
  ]);
  if (isBehind) dispatchEvent(new Event("portent:stale"));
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
      `${repo ?? "The workspace"}, graded after ${count(events, "event")}. ${isBehind ? "Catching up with newer ones…" : "Up to date."}`,
    ),
    panel("Does it help?", ...verdict.summary.map((sentence) => h("p", {}, sentence))),
    subjects.length > 0
      ? h("div", { class: "halves" }, subjects.map(graded))
      : empty(
          "Nothing to grade yet",
          "Each outcome grades the chance that an assessment gave before it, and each label grades a decision.",
          "outcomes.jsonl",
        ),
    h(
      "div",
      { class: "halves" },
      panel(
        "Pack history",
        table("Calibrations", ["Calibration", "State", "Fitted"], history.map(version)),
        note(
          "These hold for the whole workspace. To fit a new one, run ",
          h("code", {}, "portent recalibrate --activate"),
        ),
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
    h("p", {}, judgement(models)),
    h("div", { class: "square" }, reliability(models)),
    table(name(subject), ["Model", "#Brier", "#ECE", "#Right"], models.map(row)),
    note(
      `${count(cases, "case")}. On the diagonal, a chance of 70% comes true 70% of the time. A lower Brier score and ECE are better. ${method}`,
    ),
  );
}

/** @param {Api["Evaluation"][]} models Portent's first, and the baseline last. */
function judgement(models) {
  const [{ cases, brier }, baseline] = [models[0], models[models.length - 1]];
  if (cases < ENOUGH_CASES) return `With only ${count(cases, "case")}, these grades are mostly luck.`;
  if (Math.abs(brier - baseline.brier) < TIE) return "It only ties its baseline.";
  return brier < baseline.brier ? "It scores better than its baseline." : "It scores worse than its baseline.";
}
