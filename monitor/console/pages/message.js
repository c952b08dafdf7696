// How a message is shown, and corrected.

import { h } from "./dom.js";
import { counted, exact, facts, jobLink, remark, time } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** A body or a reply, as far as the monitor has sent it. @param {Row | null | undefined} excerpt */
export function content(excerpt) {
  if (!excerpt) return null;
  const notes = [excerpt.hex !== undefined && "It is not text, and is shown in hex.", !excerpt.whole && `This is the start of ${counted(excerpt.bytes, "byte")}.`];
  const note = notes.filter(Boolean).join(" ");
  return h("div", {}, excerpt.bytes === 0 ? remark("It is empty.") : h("pre", {}, excerpt.text ?? excerpt.hex), note && remark(note));
}

/** @param {Row} message @param {Record<string, import("./dom.js").Child>} more */
export function fields(message, more = {}) {
  return facts({
    Id: message.id,
    "Number on its queue": message.seq,
    Key: exact(message.key),
    "Dedup id": exact(message.dedup),
    Sender: message.sender,
    "Put at": time(message.put_at),
    Job: jobLink(message.job),
    Record: message.record,
    "Reply to": message.reply_to,
    Properties: Object.keys(message.properties ?? {}).length > 0 && JSON.stringify(message.properties),
    ...more,
  });
}

/** A text area turns each CR LF into LF, so a body with a CR could not come back as it was. @param {Row} excerpt */
export const isEditable = (excerpt) => excerpt.whole && excerpt.text !== undefined && !/[\r\0]/.test(excerpt.text);

/** @param {Row} excerpt */
export function editor(excerpt) {
  return [
    h("label", {}, "Corrected body", h("textarea", { name: "body", spellcheck: "false", required: true, autofocus: true }, excerpt.text)),
    remark("The original is kept. A search for the message's id shows it."),
  ];
}

/** What was typed in the editor. @param {Row} excerpt @param {string} typed */
export function corrected(excerpt, typed) {
  if (typed === excerpt.text) throw new Error("The body has not been changed.");
  return typed;
}
