// What the pages are made of.

import { h } from "./dom.js";
import { stale } from "./freshness.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./api.js").Row} Row */
/** @typedef {"good" | "warn" | "bad" | "idle" | "accent"} Tone */

/**
 * @typedef {object} Page
 * @property {string} tab
 * @property {string} [call] It fetches the page's figures, with the values in the address. By default it has the page's name.
 * @property {(answer: Row, given: Record<string, string>, typed: Row) => Child[]} view `typed` lasts for as long as the visit.
 */

/** A figure that is not known is a dash. @param {number | null} value */
export const count = (value) => value?.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 }) ?? "–";

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** In the reader's time zone. @param {string | number | null} stamp */
export const time = (stamp) => (stamp ? new Date(stamp).toLocaleString("sv") : "");

/** @param {number | null} seconds */
export function age(seconds) {
  if (seconds === null) return "";
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} d`;
}

/** For a list whose rows lead to a page that has the text whole. @param {string | null} text */
export const brief = (text) => (text && text.length > 240 ? `${text.slice(0, 240)}…` : text);

/** A key or an id, in quotes if it has spaces that would not show. @param {string | null} text */
export const exact = (text) => text && h("span.exact", {}, /^\s|\s$|\s\s/.test(text) ? `“${text}”` : text);

/** @param {string} page @param {Row} values Those that are empty are left out. */
export function address(page, values = {}) {
  return `#${page}?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`.replace(/\?$/, "");
}

/** @param {Child} text @param {string} page @param {Row} values */
export const link = (text, page, values = {}) => h("a", { href: address(page, values), "data-key": address(page, values) }, text);

/** @param {string | null} queue */
export const queueLink = (queue) => queue && link(queue, "queue", { queue });

/** @param {string | null} job */
export const jobLink = (job) => job && link(job, "job", { job });

/** @param {string} text @param {Tone} tone */
export const badge = (text, tone) => h(`span.badge.${tone}`, {}, text);

/** @type {Record<string, Tone>} */
const tones = {
  running: "good", active: "good", done: "good", processed: "good", taken: "good",
  inactive: "idle", waiting: "idle", delayed: "idle", gone: "idle", duplicate: "idle", cancelled: "idle", unknown: "idle",
  loading: "accent", pending: "accent", ending: "accent",
  stopped: "bad", silent: "bad", crashing: "bad", failed: "bad", interrupted: "bad", rejected: "bad", dead: "bad",
};

/** How a thing stands now. On a page that is out of date, it says only how it stood. @param {string} name */
export function state(name) {
  const word = name.toLowerCase();
  return stale() ? badge(`was ${word}`, "idle") : badge(word, tones[word] ?? "warn");
}

/** What has happened, and so stays true. @param {string} name */
export const outcome = (name) => badge(name, tones[name] ?? "warn");

/** @param {Child} title @param {...Child} beside */
export const heading = (title, ...beside) => h("div.row", {}, h("h2.first", {}, title), ...beside);

/** @param {string} key Tells it from the other cards of its page. @param {...Child} children */
export const card = (key, ...children) => h("section.card", { "data-key": key }, ...children);

/** @param {string} key @param {Tone} tone @param {...Child} children */
export const notice = (key, tone, ...children) => h(`section.card.notice.${tone}`, { "data-key": key }, ...children);

/** @param {...Child} children */
export const remark = (...children) => h("p.dim", {}, ...children);

/** @param {string} label @param {Child} value @param {Tone | ""} tone */
export function tile(label, value, tone = "") {
  return h(`div.card.tile.${stale() ? "" : tone}`, {}, h("span.dim", {}, label), h("b", {}, stale() ? "?" : value));
}

/** Those with no value are left out. @param {Record<string, Child>} all */
export function facts(all) {
  const given = Object.entries(all).filter(([, value]) => value != null && value !== false && value !== "");
  return h("dl", {}, given.map(([name, value]) => [h("dt", { "data-key": name }, name), h("dd", { "data-key": name }, value)]));
}

/**
 * On a narrow screen each row becomes a block, whose cells carry their titles.
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} key Tells a row from the others.
 * @param {string} none What to say in place of an empty table.
 * @param {[title: string, cell: (row: Row) => Child, style?: "number" | "wide" | "bare" | "roomy"][]} columns
 */
export function table(rows, key, none, columns) {
  if (rows.length === 0) return remark(none);
  const titles = columns.map(([title, , style = ""]) => h(`th.${style}`, { scope: "col" }, title));
  const cells = (/** @type {Row} */ row) => columns.map(([title, cell, style = ""]) => h(`td.${style}`, { "data-title": title }, cell(row) || null));
  const lines = rows.map((row) => h("tr", { "data-key": key(row) }, cells(row)));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, lines)));
}

/** Links to the rows before and after those shown. @param {Row} list @param {string} page @param {Row} given */
export function pager({ rows, from, more, count: total }, page, given) {
  if (from === 0 && !more) return null;
  const turn = (/** @type {string} */ text, /** @type {number} */ to) => h("a", { href: address(page, { ...given, from: to }), "data-key": text }, text);
  const range = rows.length === 0 ? "No rows this far on" : `Rows ${count(from + 1)} to ${count(from + rows.length)}${total ? ` of ${count(total)}` : ""}`;
  return h("div.row", {}, h("span.dim.first", {}, range), from > 0 && turn("Previous", Math.max(0, from - 100)), more && turn("Next", from + 100));
}
