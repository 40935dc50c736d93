// Follows the workspace, and says whether the page is up to date.

import { address, getAll } from "./api.js";
import { byId, h, nodes } from "./dom.js";

const RETRY_MS = 2000;
/** A stream tells only of its own workspace, so new ones are looked for this often. */
const WORKSPACES_MS = 3000;

/** @type {EventSource | undefined} */
let stream;
/** @type {{ connection: string, release?: () => void }} */
const state = { connection: "Connecting" };

function draw() {
  const { connection, release } = state;
  const word = connection === "Live" && release ? "Paused" : connection;
  if (byId("live").dataset.state === word) return;
  byId("live").textContent = word;
  byId("live").dataset.state = word;
  const onclick = () => state.release?.();
  const notice = [
    word === "Offline" && "The connection is lost, so this may be out of date. Trying again…",
    word === "Paused" && h("button", { type: "button", onclick }, "Show changes"),
  ];
  byId("notice").replaceChildren(...nodes(notice));
}

/** @param {() => void} [release] What shows the changes that are held back, if any are. */
export function showHeld(release) {
  state.release = release;
  draw();
}

/** @param {string} connection */
function report(connection) {
  state.connection = connection;
  draw();
}

/**
 * Only while the tab is seen, since a browser allows just six connections to a server.
 * @param {() => void} onChange
 */
export function follow(onChange) {
  const url = address("signals/stream");
  if (!document.hidden && stream?.url === url.href && stream.readyState !== EventSource.CLOSED) return;
  stream?.close();
  if (document.hidden) return;
  const own = new EventSource(url);
  stream = own;
  own.addEventListener("open", () => report("Live"));
  own.addEventListener("changed", onChange);
  own.addEventListener("error", () => {
    own.close();
    report("Offline");
    setTimeout(() => follow(onChange), RETRY_MS);
  });
}

let known = "";
setInterval(async () => {
  if (document.hidden || state.connection !== "Live") return;
  /** @type {Api["WorkspaceReport"][]} */
  const all = await getAll("workspaces", { workspace: null }).catch(() => []);
  const names = JSON.stringify(all.map((it) => it.workspace));
  if (names !== known) dispatchEvent(new Event("portent:stale"));
  known = names;
}, WORKSPACES_MS);
