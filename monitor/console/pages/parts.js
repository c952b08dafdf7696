// What the pages are made of.

import { h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./api.js").Row} Row */
/** @typedef {"good" | "warn" | "bad" | "idle" | "accent"} Tone */

/** @param {number} value */
export const count = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** In the reader's time zone. @param {string | null} stamp */
export const time = (stamp) => stamp && new Date(stamp).toLocaleString("sv");

/** @param {number | null} seconds */
export function age(seconds) {
  if (seconds === null) return "";
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} d`;
}

/** @param {string | null} text */
export const brief = (text) => (text && text.length > 240 ? `${text.slice(0, 240)}…` : text);

/** @param {string} page @param {Record<string, string>} values */
export const address = (page, values = {}) => `#${page}?${new URLSearchParams(values)}`.replace(/\?$/, "");

/** @param {string | null} queue */
export const queueLink = (queue) => queue && h("a", { href: address("queue", { queue }) }, queue);

/** @param {string} text @param {Tone} tone */
export const badge = (text, tone) => h(`span.badge.${tone}`, {}, text);

/** @param {Child} title @param {...Child} beside */
export const heading = (title, ...beside) => h("div.row", {}, h("h2.first", {}, title), ...beside);

/** @param {...Child} children */
export const card = (...children) => h("section.card", {}, ...children);

/** @param {Tone} tone @param {...Child} children */
export const notice = (tone, ...children) => h(`section.card.notice.${tone}`, {}, ...children);

/** @param {string} label @param {Child} value @param {Tone | ""} tone */
export const tile = (label, value, tone = "") => h(`div.card.tile.${tone}`, {}, h("span.dim", {}, label), h("b", {}, value));

/** Those with no value are left out. @param {Record<string, Child>} all */
export function facts(all) {
  const given = Object.entries(all).filter(([, value]) => value != null && value !== false && value !== "");
  return h("dl", {}, given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

/**
 * @param {Row[]} rows
 * @param {string} none What to say in place of an empty table.
 * @param {[title: string, cell: (row: Row) => Child, style?: "number" | "wide"][]} columns
 */
export function table(rows, none, columns) {
  if (rows.length === 0) return h("p.dim", {}, none);
  const titles = columns.map(([title, , style = ""]) => h(`th.${style}`, { scope: "col" }, title));
  const line = (/** @type {Row} */ row) => h("tr", {}, columns.map(([, cell, style = ""]) => h(`td.${style}`, {}, cell(row))));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows.map(line))));
}

/** A message's fields and the start of its body. @param {Row} message */
export function excerpt(message) {
  return [
    facts({
      Id: message.id,
      Number: message.seq,
      Key: message.key,
      Sender: message.sender,
      "Put at": time(message.put_at),
      Job: message.job && `${message.job}, record ${message.record}`,
      "Reply to": message.reply_to,
      Size: counted(message.bytes, "byte") + (message.body_hex ? ", in hex" : "") + (message.whole ? "" : "; this is its start"),
    }),
    h("pre", {}, message.body ?? message.body_hex),
  ];
}

/** A box in which to correct a message's body, or null if this user may not or a box could not hold it. @param {Row} message */
export function editor(message) {
  // A text area turns each CR LF into LF, so a body with a CR could not come back as it was.
  const editable = message.may_correct && message.whole && message.body !== undefined && !/[\r\0]/.test(message.body);
  return editable ? h("label", {}, "Body, which you may correct", h("textarea", { name: "body", spellcheck: "false" }, message.body)) : null;
}
