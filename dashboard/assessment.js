// The parts of an assessment, for the pages that show one.

import { action } from "./actions.js";
import { issueRoute, place, post } from "./api.js";
import { h, quoted } from "./dom.js";
import { count, dollars, percent, sentence, words } from "./format.js";
import { card, issueLink, list, note } from "./parts.js";

/** @param {Api["AssessedIssue"]} issue */
export function concerns({ assessment, findingSignals, escalation }) {
  const ofTriage = (assessment?.signals ?? []).filter((it) => !it.name.endsWith("Finding"));
  const all = [...(escalation ? [{ name: "escalated", reason: escalation }] : []), ...ofTriage, ...findingSignals];
  const entry = (/** @type {Api["Signal"]} */ it) =>
    h("li", {}, h("strong", {}, words(it.name)), h("span", {}, sentence(it.reason)));
  return all.length > 0 && h("ul", { class: "concerns" }, all.map(entry));
}

/** @param {Api["Assessment"]} assessment */
export function plan({ plan, planSuccessProbability, planCostUsd }) {
  if (plan.length === 0) return note("No persona is known yet, so there is no plan.");
  const steps = plan.map((it, at) => [
    at > 0 && ", then ",
    h("strong", {}, it.persona),
    ` (${percent(it.successProbability)}${at > 0 ? " if it comes to that" : ""})`,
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
export function specification({ spec, basis, signals }) {
  const unread = signals.find((it) => it.name === "unreadText");
  if (unread) return note(`The text was not read. ${unread.reason}`);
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
      : note("No open question and no code was found in the text."),
  ];
}

/** The buttons that rule on an open issue as it is shown. @param {Api["AssessedIssue"]} issue */
export function rulings(issue) {
  const name = `${issue.repo}#${issue.issueId}`;
  // An undo may be pressed after the reader has gone to another workspace.
  const { workspace } = place().query;
  /** @param {string} choice @param {string} revision @returns {Promise<Api["IssueAssessment"]>} */
  const send = (choice, revision) => post(`${issueRoute(issue)}/${choice}`, { revision }, { workspace });
  const undo = (/** @type {string} */ revision) => () =>
    send("undo", revision).then(() => `The ruling on ${name} is undone.`);
  const rule = (/** @type {string} */ choice, /** @type {string} */ done) => async () => {
    const { revision } = await send(choice, issue.revision);
    return [`${name} ${done}.`, action("Undo", undo(revision))];
  };
  return h(
    "div",
    { class: "actions", "data-revision": issue.revision },
    issue.status === "waiting" && action("Dispatch", rule("dispatch", "is dispatched"), { isPrimary: true }),
    issue.ruling !== "keep" && action("Keep for a person", rule("keep", "is kept for a person")),
    issue.ruling !== null && action("Undo the ruling", undo(issue.revision)),
  );
}

/**
 * An issue that waits for a person, with why, and the buttons.
 * @param {Api["AssessedIssue"]} issue
 * @param {Child} [more]
 */
export function waitingCard(issue, more) {
  const { repo, issueId, failures, spentUsd } = issue;
  const [name, reasons] = [`${repo}#${issueId}`, concerns(issue)];
  const facts = [name, failures > 0 && count(failures, "failed attempt"), spentUsd > 0 && `${dollars(spentUsd)} spent`];
  return card(
    name,
    h("div", {}, h("h2", {}, issueLink(issue, quoted(issue.title ?? name))), note(facts.filter(Boolean).join(" · "))),
    (!reasons || issue.ruling === "keep") && h("p", {}, sentence(issue.assessment?.reason ?? issue.statusReason)),
    reasons,
    more,
    rulings(issue),
  );
}
