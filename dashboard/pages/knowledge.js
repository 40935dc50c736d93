// What the repositories have taught: a search, and the items that wait for approval.

import { get, here, post } from "../api.js";
import { h } from "../dom.js";
import { count, percent, words } from "../format.js";
import { action, ask, badge, card, empty, folded, heading, issueLink, list, note, pager, tabs } from "../parts.js";

/** @param {Record<string, string>} query */
export async function knowledge({ repo, status, offset, q = "" }) {
  const [text, window] = [q.trim(), { repo, offset, limit: 20 }];
  /** @type {Paged<Api["ItemReport"]>} */
  const page = await (text
    ? get("intelligence/search", { ...window, q: text })
    : status
      ? get("knowledge", { ...window, status })
      : get("approval-queue", window));
  const input = h("input", {
    type: "search",
    value: text,
    maxlength: 1000,
    placeholder: "Words or a question",
    "aria-label": "Search",
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = here({ q: input.value || " ", offset: null });
  };
  const lead = `${count(page.total, "item")} ${text ? "found, the best match first" : (status ?? "waiting for approval")}. Assessments carry the approved ones.`;
  return [
    heading("Knowledge", lead),
    h("form", { role: "search", onsubmit }, input, h("button", {}, "Search")),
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
    "Candidates come from the retrospectives of closed issues, from promoted findings, and from you.",
    "portent knowledge add --help",
  );
}

/** @param {Api["ItemReport"]} listed */
async function entry({ id }) {
  /** @type {Api["ItemReport"]} */
  const item = await get(`intelligence/${id}`);
  const move = (/** @type {string} */ verb, /** @type {object} */ body) => post(`intelligence/${id}/${verb}`, body);
  const dismiss = async () => {
    const dismissedReason = await ask("Why is this wrong or irrelevant?", "Dismiss");
    return dismissedReason && move("dismiss", { dismissedReason }).then(() => "The item is dismissed.");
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
  const cited = (/** @type {Api["Cited"]} */ it) => [
    `${words(it.evidenceType)} `,
    it.evidenceType === "issue"
      ? issueLink({ repo: item.repo, issueId: it.evidenceRef }, it.evidenceRef)
      : it.evidenceRef,
    it.note && `: ${it.note}`,
  ];
  const isLive = item.status !== "dismissed" && item.status !== "superseded";
  const approve =
    item.status !== "approved" &&
    action("Approve", () => move("approve", {}).then(() => "The item is approved."), true);
  return card(
    id,
    h("header", {}, h("div", {}, h("h2", {}, item.title), note(facts.filter(Boolean).join(" · "))), badge(item.status)),
    item.body && h("p", { class: "prose" }, item.body),
    item.dismissedReason && h("p", {}, `Dismissed: ${item.dismissedReason}`),
    h("p", {}, "About ", item.scopes.map(scope)),
    folded(`evidence ${id}`, "Evidence", list("Seen in", item.evidence?.map(cited)), note(`Its id is ${id}.`)),
    isLive && h("div", { class: "actions" }, approve, action("Dismiss", dismiss)),
  );
}
