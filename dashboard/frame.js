// What surrounds every page: the links, the pickers, and who is signed in.

import { amend, getAll, link, ownUrl, place, Refusal, session } from "./api.js";
import { byId, h, nodes } from "./dom.js";
import { words } from "./format.js";

const LINKED = ["queue", "issues", "findings", "agents", "spending", "anomalies", "knowledge", "calibration"];
/** @type {Record<string, string>} The pages that have no link of their own. */
const UNDER = { attention: "queue", issue: "issues" };

const section = () => UNDER[place().page] ?? place().page;

export function drawNavigation() {
  const links = LINKED.map((name) =>
    h("a", { href: link(name), "aria-current": name === section() && "page" }, words(name)),
  );
  replaceIfChanged(byId("nav"), links);
}

/**
 * It leaves alone what is already right, which may have the focus or be open.
 * @param {Element} holder
 * @param {Element[]} children
 */
function replaceIfChanged(holder, children) {
  if (holder.innerHTML !== children.map((it) => it.outerHTML).join("")) holder.replaceChildren(...children);
}

/**
 * @param {string} label
 * @param {(name: string) => Query} changes
 */
function picker(label, changes) {
  const onchange = () => {
    location.hash = link(section(), changes(select.value));
  };
  const select = h("select", { "aria-label": label, onchange });
  /** @param {string[]} names @param {string} chosen */
  return (names, chosen) => {
    const all = [...new Set([...names, chosen])];
    replaceIfChanged(
      select,
      all.map((name) => h("option", { value: name }, name || "All repositories")),
    );
    select.value = chosen;
    const hasAChoice = all.length > (names[0] === "" && !chosen ? 2 : 1);
    if (!hasAChoice) select.remove();
    else if (!select.isConnected) byId("scope")[names[0] === "" ? "append" : "prepend"](select);
  };
}

const pickWorkspace = picker("Workspace", (workspace) => ({ workspace, repo: null }));
const pickRepo = picker("Repository", (repo) => ({ repo }));

/** Also names a workspace in an address that has none, so that the address means the same to everyone. */
export async function drawFrame() {
  drawAccount();
  /** @type {Api["WorkspaceReport"][]} */
  const workspaces = await getAll("workspaces", { workspace: null });
  const names = workspaces.map((it) => it.workspace);
  if (!place().query.workspace && names.length > 0) {
    const usual = workspaces.find((it) => it.workspace === "default" && it.clock !== null);
    amend({ workspace: (usual ?? workspaces.find((it) => it.clock !== null) ?? workspaces[0]).workspace });
  }
  const { workspace = "", repo = "" } = place().query;
  if (workspace && session.caller?.workspaces?.includes(workspace) === false) {
    pickWorkspace(names, workspace);
    throw new Refusal(`You are not allowed to see the workspace “${workspace}”.`, 403);
  }
  /** @type {Api["RepositoryReport"][]} */
  const repos = await getAll("repositories");
  session.isEmpty = repos.length === 0;
  drawNavigation();
  pickWorkspace(names, workspace);
  pickRepo(["", ...repos.map((it) => it.repo)], repo);
}

function drawAccount() {
  const { name, role } = session.caller ?? {};
  if (!name || byId("account").hasChildNodes()) return;
  const button = h("button", { type: "button", onclick: signOut }, "Sign out");
  byId("account").append(...nodes([h("span", {}, name, role === "read" && " (reader)"), button]));
}

const leave = () => location.replace(ownUrl("./"));
const otherTabs = new BroadcastChannel("sign-out");
otherTabs.addEventListener("message", leave);

/** A browser forgets a password only for another, and only this older API can give it one. */
function signOut() {
  const request = new XMLHttpRequest();
  request.open("GET", ownUrl("sign-out"), true, "signed-out", "none");
  request.addEventListener("load", () => {
    otherTabs.postMessage("signed out");
    leave();
  });
  request.send();
}
