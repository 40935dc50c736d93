// Numbers, times and names, as a person reads them.

/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @param {number} usd */
export function dollars(usd) {
  const digits = usd > 0 && usd < 0.01 ? 4 : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" })}`;
}

/** @param {number | null} usd */
export const cost = (usd) => (usd === null ? "Unknown" : dollars(usd));

/** @param {number} value */
export function number(value) {
  const size = Math.abs(value);
  const notation = size >= 1e15 || (size > 0 && size < 1e-4) ? "scientific" : size >= 1e4 ? "compact" : "standard";
  return value.toLocaleString("en", { notation, maximumSignificantDigits: 4 });
}

/**
 * @param {number} amount
 * @param {string} noun
 */
export const count = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {string} instant */
export const time = (instant) =>
  new Date(instant).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** One of the server's sentences, with its times in the reader's zone. @param {string} text */
export const sentence = (text) =>
  text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (it) => (Number.isNaN(Date.parse(it)) ? it : time(it)));

/** How long ago something began. @param {string} instant */
export function since(instant) {
  const minutes = Math.floor((Date.now() - Date.parse(instant)) / 60_000);
  if (minutes < 1) return "under a minute";
  return minutes < 120 ? count(minutes, "minute") : count(Math.floor(minutes / 60), "hour");
}

/** `highFailureRate` and `risk_area` as words. @param {string} name */
export function words(name) {
  const spaced = name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[_-]/g, " ")
    .toLowerCase();
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}

/** A file's or a module's id as its path. @param {string} system */
export const path = (system) => system.replace(/^file:/, "").replace(/^module:(.*)/, "$1/");

/**
 * @param {string} text
 * @param {number} limit
 */
export function shorten(text, limit) {
  const letters = [...text];
  return letters.length > limit ? `${letters.slice(0, limit - 1).join("")}…` : text;
}
