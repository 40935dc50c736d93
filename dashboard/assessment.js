// The parts of an assessment, for the pages that show one.

import { issueRoute, post } from "./api.js";
import { h } from "./dom.js";
import { dollars, percent, words } from "./format.js";
import { action, list, note } from "./parts.js";

/** @param {Api["AssessedIssue"]} issue */
export function concerns({ assessment, findingSignals, escalation }) {
  const ofTriage = (assessment?.signals ?? []).filter((it) => !it.name.endsWith("Finding"));
  const all = [...(escalation ? [{ name: "escalated", reason: escalation }] : []), ...ofTriage, ...findingSignals];
  const entry = (/** @type {Api["Signal"]} */ it) =>
    h("li", {}, h("strong", {}, words(it.name)), h("span", {}, it.reason));
  return all.length > 0 && h("ul", { class: "concerns" }, all.map(entry));
}

/** @param {Api["Assessment"]} assessment */
export function plan({ plan, planSuccessProbability, planCostUsd }) {
  if (plan.length === 0) return note("No persona is known yet, so there is no plan.");
  const steps = plan.map((it, at) => [
    at > 0 && ", then ",
    h("strong", {}, it.persona),
    ` (${percent(it.successProbability)})`,
  ]);
  const chance = plan.length > 1 && planSuccessProbability !== null && `; ${percent(planSuccessProbability)} in all`;
  return h("p", {}, "Plan: ", steps, chance, planCostUsd !== null && `, for about ${dollars(planCostUsd)}`, ".");
}

/** What the rehearsal expects to go wrong. @param {Api["Assessment"]} assessment */
export const warnings = ({ simulation }) => [
  list("Predicted failures", simulation?.predictedFailures),
  list("Test gaps", simulation?.testGaps),
];

/** @param {Api["Assessment"]} assessment */
export function specification({ spec, basis }) {
  if (!spec) return note("There is no specification yet.");
  const systems = spec.affectedSystems.map((it) => [h("code", {}, it.name), it.owner && ` owned by ${it.owner}`]);
  const lists = [
    list("Requirements", [...spec.functionalRequirements, ...spec.nonFunctionalRequirements]),
    list("Interfaces and data", [...spec.apiChanges, ...spec.dbChanges]),
    list("Code that it names", systems.slice(0, 10)),
    list("Unknown", spec.unknowns),
    list("Ambiguous", spec.ambiguities),
    list("Risks", spec.riskSignals),
  ];
  return [
    basis === "model" ? h("p", {}, spec.intent, " ", spec.summary) : note("Read by rules, with no model."),
    lists.some(Boolean)
      ? h("div", { class: "columns" }, lists)
      : note("The text leaves nothing open, and names no code."),
  ];
}

/** The buttons that rule on an open issue. @param {Api["AssessedIssue"]} issue */
export function rulings(issue) {
  const rule = (/** @type {string} */ choice, /** @type {string} */ done) => async () => {
    await post(`${issueRoute(issue)}/${choice}`, { revision: issue.revision });
    return `${issue.repo}#${issue.issueId} ${done}.`;
  };
  return h(
    "div",
    { class: "actions" },
    issue.status === "waiting" && action("Dispatch", rule("dispatch", "is dispatched"), true),
    issue.ruling !== "keep" && action("Keep for a person", rule("keep", "is kept for a person")),
  );
}
