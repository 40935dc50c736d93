// Where the reader is, which the address's fragment holds, and the calls to the server from there.

/** The page's name and its parameters, from a fragment like `#/issue?repo=acme/shop&issue=7`. */
export function place() {
  const [name, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { page: name || "queue", query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** @param {Query} query */
function encoded(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((it) => [name, String(it ?? "")]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value !== "")).toString();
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

/** Corrects the address, without adding to the history. @param {Query} changes */
export const amend = (changes) => history.replaceState(history.state, "", new URL(here(changes), document.URL));

/** Without any password that the page's own address holds. @param {string} relative */
export function ownUrl(relative) {
  const url = new URL(relative, location.href);
  [url.username, url.password] = ["", ""];
  return url;
}

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if no answer came.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  get mayPass() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/**
 * It is relative, so that the dashboard also works under a proxy's prefix.
 * @param {string} route
 * @param {Query} query
 */
export function address(route, query = {}) {
  return ownUrl(`api/${route}${encoded({ workspace: place().query.workspace, ...query })}`);
}

/**
 * @param {URL} url
 * @param {RequestInit} [options]
 */
async function call(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Refusal("The server does not answer. Check that portent serve is running.", 0);
  });
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Refusal(answer.error, response.status);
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
 * The page of a list that the address asks for, or the last if the list has become shorter.
 * @template T
 * @param {string} route
 * @param {Query} query
 * @param {string} parameter The one in the address that holds the offset.
 * @returns {Promise<Paged<T>>}
 */
export async function getPage(route, query, parameter = "offset") {
  const { hash } = location;
  /** @type {Paged<T>} */
  const page = await get(route, { ...query, offset: place().query[parameter] });
  if (page.items.length > 0 || page.offset === 0) return page;
  const offset = Math.max(0, Math.ceil(page.total / page.limit) - 1) * page.limit;
  if (location.hash === hash) amend({ [parameter]: offset || null });
  return get(route, { ...query, offset });
}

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

/** @type {{ caller?: Api["Caller"], isEmpty: boolean }} Who the reader is, and whether the workspace has no events. */
export const session = { isEmpty: false };

const ROLES = ["read", "produce", "write"];

/** @param {Api["Role"]} role */
export const may = (role) => ROLES.indexOf(session.caller?.role ?? "read") >= ROLES.indexOf(role);
