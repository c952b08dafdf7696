// A test of whether a connection would get in.

import { call, redraw, sentence } from "./api.js";
import { h } from "./dom.js";
import { fieldsOf, form } from "./forms.js";
import { card, heading, notice, remark, time } from "./parts.js";
import { summary, wording } from "./records.js";

/** @typedef {import("./api.js").Row} Row */

/** @param {Row} verdict */
function shown({ answer: { Messages, Objects }, at }) {
  /** @type {string[]} */
  const steps = Messages.map((/** @type {string} */ each) => each.replace(/^Note: /, ""));
  const last = steps.pop() ?? "";
  const admitted = last.endsWith("would be admitted");
  const scope = `Tested at ${time(at)}, against the records, the users and the authorities. It does not test whether a listener is running.`;
  return notice("verdict", admitted ? "good" : "bad", heading(sentence(last)), remark(scope), Objects.map(summary),
    h("pre", {}, steps.filter((step) => admitted || !step.startsWith("AMQ9783")).join("\n")));
}

/**
 * A verdict is shown only for as long as the question and the records are those that it was given for.
 * @param {Row} typed @param {number} revision It rises with each change to a record, a channel, a user or an authority.
 */
export function tester(typed, revision) {
  const values = (typed.test ??= {});
  const basis = () => JSON.stringify([values, revision]);
  const { input } = fieldsOf(values, () => (typed.verdict = null));
  const asked = [["Channel", "CHLAUTH"], ["From address", "ADDRESS"], ...["CLNTUSER", "QMNAME", "SSLPEER", "SSLCERTI"].map((key) => [wording[key][0], key])];
  const fields = h("div.fields", {}, asked.map(([label, key], place) => input(label, key, { required: place < 2 })));
  const test = async () => {
    const given = basis();
    typed.verdict = null;
    redraw();
    const question = Object.fromEntries(Object.entries(values).map(([key, value]) => [key, value.trim()]));
    typed.verdict = { answer: await call("check", question), at: Date.now(), basis: given };
    redraw();
  };
  return card("tester", heading("Would this connection get in?"), form("test", fields, h("button.primary", {}, "Test connection"), test),
    typed.verdict?.basis === basis() && shown(typed.verdict));
}
