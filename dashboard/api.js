// Where the reader is, which the address's fragment holds, and the calls to the server from there.

/** The page's name and its parameters, from a fragment like `#/issue?repo=acme/shop&issue=7`. */
export function place() {
  const [name, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { page: name || "attention", query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** @param {Query} query */
function encoded(query) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined && value !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text}`;
}

/**
 * A link to a page, in the same workspace and repository.
 * @param {string} page
 * @param {Query} query
 */
export function link(page, query = {}) {
  const { workspace, repo } = place().query;
  return `#/${page}${encoded({ workspace, repo, ...query })}`;
}

/** A link to this page with some parameters changed. @param {Query} changes */
export const here = (changes) => link(place().page, { ...place().query, ...changes });

/**
 * It is relative, so that the dashboard also works under a proxy's prefix.
 * @param {string} route
 * @param {Query} query
 */
export function address(route, query = {}) {
  const url = new URL(`api/${route}${encoded({ workspace: place().query.workspace, ...query })}`, location.href);
  [url.username, url.password] = ["", ""];
  return url;
}

/**
 * @param {URL} url
 * @param {RequestInit} [options]
 */
async function call(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Check that portent serve is running.");
  });
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/**
 * @template T
 * @param {string} route
 * @param {Query} query
 * @returns {Promise<T>}
 */
export const get = (route, query = {}) => call(address(route, query));

/**
 * Up to a thousand items of a list.
 * @template T
 * @param {string} route
 * @param {Query} query
 */
export async function getAll(route, query = {}) {
  /** @type {T[]} */
  const items = [];
  for (let total = 1; items.length < Math.min(total, 1000); ) {
    /** @type {Paged<T>} */
    const page = await get(route, { ...query, limit: 200, offset: items.length });
    items.push(...page.items);
    total = page.items.length > 0 ? page.total : 0;
  }
  return items;
}

/**
 * @param {string} route
 * @param {object} body
 * @param {Query} query
 */
export const post = (route, body, query = {}) =>
  call(address(route, query), {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });

/** @param {{ repo: string, issueId: string }} issue */
export function issueRoute({ repo, issueId }) {
  const [owner, ...rest] = repo.includes("/") ? repo.split("/") : ["-", repo];
  return `issues/${[owner, rest.join("/"), issueId].map(encodeURIComponent).join("/")}`;
}

/** What the reader's credentials may do, and the workspace that they get when none is named. */
export const session = { mayWrite: false, workspace: "default" };
