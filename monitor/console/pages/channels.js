// Channels, listeners and connections.

import { actionButton } from "./actions.js";
import { act } from "./api.js";
import { h } from "./dom.js";
import { card, count, heading, notice, remark, state, table } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

const effects = {
  channel: { Start: "A sender dials its partner; any other takes connections.", Stop: "Its connections are closed, and no message is lost." },
  listener: { Start: "Each monitor opens its port.", Stop: "Each monitor closes its port, so that no new client can connect through it." },
};

/** @param {"channel" | "listener"} noun @param {Row} object @param {"Start" | "Stop"} verb */
function switchButton(noun, object, verb) {
  const name = object[noun.toUpperCase()];
  return actionButton({
    verb,
    title: `${verb} ${noun} ${name}?`,
    effect: effects[noun][verb],
    run: async ({ why }) => (await act(`${verb.toLowerCase()}_object`, { [noun]: name, why })).Messages[0],
  }, { barred: !object.may_control && `You lack +ctrl on this ${noun}` });
}

/**
 * Each monitor reports for itself. One that runs the object makes it running, whatever keeps another from doing so too.
 * @param {Row[]} reports @param {string} otherwise The state of an object that no monitor reports.
 */
function standing(reports, otherwise) {
  const runs = reports.some((each) => each.STATUS === "RUNNING") && !reports.some((each) => each.STATUS === "STOPPED");
  const problems = reports.filter((each) => each.REASON && !(runs && each.STATUS === "RETRYING" && each.INSTANCE));
  const standingBy = runs ? reports.filter((each) => each.STATUS === "RETRYING" && each.INSTANCE).map((each) => each.INSTANCE) : [];
  const notes = problems.map((each) => (each.INSTANCE ? `Instance ${each.INSTANCE}: ${each.REASON}` : each.REASON));
  if (standingBy.length > 0) notes.push(`Instance ${standingBy.join(", ")} does not have the port, and keeps trying for it.`);
  return { status: runs ? "RUNNING" : reports[0]?.STATUS ?? otherwise, notes: notes.join(" ") };
}

/** @param {Row} answer */
function channelsCard({ channels, status, silent }) {
  const rows = channels
    .map((/** @type {Row} */ channel) => ({ ...channel, reports: status.filter((/** @type {Row} */ each) => each.CHANNEL === channel.CHANNEL) }))
    .filter((/** @type {Row} */ each) => each.CHLTYPE !== "CLNTCONN" && (each.reports.length > 0 || !each.CHANNEL.startsWith("SYSTEM.")))
    .map((/** @type {Row} */ each) => ({ ...each, ...standing(each.reports, silent.length > 0 ? "UNKNOWN" : "INACTIVE") }));
  const verbFor = (/** @type {Row} */ each) => (each.status === "STOPPED" || (each.status === "INACTIVE" && /SDR|AMQP/.test(each.CHLTYPE)) ? "Start" : "Stop");
  return card("channels", heading("Channels"), table(rows, (each) => each.CHANNEL, "There is no channel that you may see.", [
    ["Channel", (each) => each.CHANNEL, "bare"],
    ["State", (each) => state(each.status), "bare"],
    ["Type", (each) => each.CHLTYPE],
    ["Partner", (each) => each.CONNAME],
    ["Cipher", (each) => each.SSLCIPH],
    ["Note", (each) => each.notes || each.DESCR, "wide"],
    ["", (each) => switchButton("channel", each, verbFor(each))],
  ]));
}

/** @param {Row} answer */
function listenersCard({ listeners, listening, silent }) {
  const rows = listeners
    .map((/** @type {Row} */ listener) => ({ ...listener, reports: listening.filter((/** @type {Row} */ each) => each.LISTENER === listener.LISTENER) }))
    .filter((/** @type {Row} */ each) => each.reports.length > 0 || !each.LISTENER.startsWith("SYSTEM."))
    .map((/** @type {Row} */ each) => ({ ...each, ...standing(each.reports, silent.length > 0 ? "UNKNOWN" : "STOPPED") }));
  return card("listeners", heading("Listeners"), table(rows, (each) => each.LISTENER, "There is no listener that you may see.", [
    ["Listener", (each) => each.LISTENER, "bare"],
    ["State", (each) => state(each.status), "bare"],
    ["Address", (each) => each.reports[0]?.IPADDR ?? each.IPADDR],
    ["Port", (each) => each.PORT, "number"],
    ["Note", (each) => each.notes || each.DESCR, "wide"],
    ["", (each) => switchButton("listener", each, each.status === "STOPPED" ? "Start" : "Stop")],
  ]));
}

/** @param {Row} answer */
function connectionsCard({ status, silent, user }) {
  /** @type {Row[]} */
  const connections = status.filter((/** @type {Row} */ each) => "MCAUSER" in each);
  const none = !user.administers ? "No connection is known on the channels on which you have +dsp. There may be some on others."
    : silent.length > 0 ? "The monitors that have answered have no connection." : "Nothing is connected.";
  return card(
    "connections",
    heading("Connections"),
    table(connections.slice(0, 200), (each) => `${each.INSTANCE} ${each.CONNAME} ${each.CHSTATI}`, none, [
      ["Channel", (each) => each.CHANNEL, "bare"],
      ["From", (each) => each.CONNAME],
      ["User", (each) => each.MCAUSER],
      ["Messages", (each) => count(each.MSGS), "number"],
      ["Cipher", (each) => each.SSLCIPH],
      ["Application", (each) => each.RQMNAME ?? each.RAPPLTAG, "wide"],
    ]),
    connections.length > 200 && remark(`These are 200 of ${count(connections.length)}. DISPLAY CHSTATUS in tpmon runmqsc lists them all.`),
    connections.length > 0 && !user.administers && remark("These are only those on the channels on which you have +dsp."),
  );
}

/** @type {import("./parts.js").Page} */
export const channelsPage = {
  tab: "Channels",
  view: (answer) => [
    answer.silent.length > 0 && notice("silent", "warn", h("p", {}, `Instance ${answer.silent.join(", ")} did not answer, so its listeners and its connections are not known.`)),
    channelsCard(answer),
    listenersCard(answer),
    connectionsCard(answer),
  ],
};
