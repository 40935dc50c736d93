// What the repositories have taught: a search, and the items that wait for approval.

import { action, ask } from "../actions.js";
import { get, getPage, post } from "../api.js";
import { h, quoted } from "../dom.js";
import { count, percent, shorten, words } from "../format.js";
import { badge, card, empty, field, filters, folded, heading, issueLink, list, note, pager, tabs } from "../parts.js";
import { place } from "./findings.js";

/** Each finding that an item cites costs a request. */
const FINDINGS_READ = 5;

/** @param {Filters} filters */
export async function knowledge({ repo, status, q = "" }) {
  const [text, window] = [q.trim(), { repo, limit: 20 }];
  /** @type {Paged<Api["ItemReport"]>} */
  const page = await (text
    ? getPage("intelligence/search", { ...window, q: text })
    : getPage(status ? "knowledge" : "approval-queue", { ...window, status }));
  const lead = `${count(page.total, "item")} ${text ? "found, the best match first" : (status ?? "waiting for approval")}. Assessments carry the approved ones.`;
  return [
    heading("Knowledge", lead),
    filters(field("Search", "q", { type: "search", placeholder: "Words or a question" })),
    tabs("status", text ? "none" : status, [
      [undefined, "To approve"],
      ["approved", "Approved"],
      ["dismissed", "Dismissed"],
    ]),
    page.total > 0 ? await Promise.all(page.items.map(entry)) : nothing(text, status),
    pager(page),
  ];
}

/**
 * @param {string} text
 * @param {string | undefined} status
 */
function nothing(text, status) {
  if (text) return empty("Nothing matches", "Try other words. Dismissed and superseded items are never found.");
  if (status) return empty(`Nothing is ${status}`, "Items wait under To approve until you judge them.");
  return empty(
    "Nothing waits for approval",
    "Candidates come from the retrospectives of closed issues, from promoted findings, and from intelligence_item events.",
    "knowledge.jsonl",
  );
}

/** @param {Api["ItemReport"]} listed */
async function entry({ id }) {
  /** @type {Api["ItemReport"]} */
  const item = await get(`intelligence/${id}`);
  const move = (/** @type {string} */ verb, /** @type {object} */ body) => post(`intelligence/${id}/${verb}`, body);
  const dismiss = async () => {
    const dismissedReason = await ask("Why is this wrong or irrelevant?", "Dismiss");
    return (
      dismissedReason && move("dismiss", { dismissedReason }).then(() => `“${shorten(item.title, 60)}” is dismissed.`)
    );
  };
  const facts = [
    words(item.kind),
    item.repo,
    `seen ${count(item.observationCount, "time")}`,
    `${percent(item.confidence)} sure`,
    item.approvedBy && `approved by ${item.approvedBy}`,
  ];
  const scope = (/** @type {Api["Scope"]} */ it) => [
    h("code", {}, it.scopeRef),
    item.departedScopes.includes(it.scopeRef) ? " (no longer in the code) " : " ",
  ];
  const evidence = await Promise.all((item.evidence ?? []).map((it, at) => cited(item.repo, it, at < FINDINGS_READ)));
  const isLive = item.status !== "dismissed" && item.status !== "superseded";
  const approve =
    item.status !== "approved" &&
    action("Approve", () => move("approve", {}).then(() => `“${shorten(item.title, 60)}” is approved.`), {
      isPrimary: true,
    });
  return card(
    id,
    h(
      "header",
      {},
      h("div", {}, h("h2", {}, quoted(item.title)), note(facts.filter(Boolean).join(" · "))),
      badge(item.status),
    ),
    item.body && h("p", { class: "prose" }, quoted(item.body)),
    item.dismissedReason && h("p", {}, `Dismissed: ${item.dismissedReason}`),
    h("p", {}, "About ", item.scopes.map(scope)),
    folded(`evidence ${id}`, "Evidence", list("Seen in", evidence), note(`Its id is ${id}.`)),
    isLive && h("div", { class: "actions" }, approve, action("Dismiss", dismiss)),
  );
}

/**
 * @param {string} repo
 * @param {Api["Cited"]} evidence
 * @param {boolean} looksUp
 * @returns {Promise<Child>}
 */
async function cited(repo, { evidenceType, evidenceRef, note }, looksUp) {
  /** @type {Api["FindingReport"] | false} */
  const finding =
    looksUp &&
    evidenceType === "finding" &&
    (await get(`findings/${encodeURIComponent(evidenceRef)}`, { repo }).catch(() => false));
  const what = finding ? [finding.category, place(finding), finding.title].filter(Boolean).join(" · ") : evidenceRef;
  return [
    `${words(evidenceType)} `,
    evidenceType === "issue" ? issueLink({ repo, issueId: evidenceRef }, what) : what,
    note && `: ${note}`,
  ];
}
