// The open findings, the most urgent first.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { action, ask, badge, card, empty, folded, heading, issueLink, note, pager } from "../parts.js";

/** @param {Record<string, string>} query */
export async function findings({ repo, offset }) {
  /** @type {Paged<Api["QueuedFinding"]>} */
  const page = await get("finding-queue", { repo, offset, limit: 20 });
  return [
    heading("Findings", `${count(page.total, "open finding")} in the queue, the most urgent first.`),
    page.total > 0
      ? page.items.map(entry)
      : empty(
          "No open findings",
          "Agents record them as they work, and scanners' SARIF files import.",
          "portent ingest --repo OWNER/NAME results.sarif",
        ),
    pager(page),
  ];
}

/** @param {Api["QueuedFinding"]} finding */
function entry(finding) {
  const { repo, issueId, filePath, line, description, recommendation } = finding;
  const move = (/** @type {string} */ verb, /** @type {object} */ body) =>
    post(`findings/${encodeURIComponent(finding.id ?? "")}/${verb}`, body, { repo });
  const dismiss = async () => {
    const dismissedReason = await ask("Why does this finding stay unfixed?", "Dismiss");
    return dismissedReason && move("dismiss", { dismissedReason }).then(() => "The finding is dismissed.");
  };
  const facts = [finding.agent, finding.category, filePath && `${filePath}${line ? `:${line}` : ""}`]
    .filter(Boolean)
    .map((it) => ` · ${it}`);
  const title = h(
    "div",
    {},
    h("h2", {}, finding.title),
    note(issueId ? issueLink({ repo, issueId }, `${repo}#${issueId}`) : repo, facts),
  );
  const details = [description !== finding.title && description, recommendation].filter(Boolean).join("\n\n");
  const key = `${repo} ${finding.id}`;
  return card(
    key,
    h(
      "header",
      {},
      title,
      h(
        "div",
        { class: "badges" },
        finding.blocksProgress && badge("high", "Blocks progress"),
        badge(finding.severity),
      ),
    ),
    details && folded(`details ${key}`, "Details", h("pre", {}, details)),
    h(
      "div",
      { class: "actions" },
      action("Accept", () => move("accept", {}).then(() => "The finding is accepted, to be fixed later.")),
      action("Dismiss", dismiss),
    ),
  );
}
