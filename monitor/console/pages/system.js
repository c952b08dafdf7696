// Monitors, channels and the audit log.

import { call } from "./api.js";
import { h } from "./dom.js";
import { actionButton } from "./forms.js";
import { address, badge, brief, card, count, counted, heading, notice, table, time } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** @type {Record<string, import("./parts.js").Tone>} */
const tones = { running: "good", inactive: "idle", stopped: "bad", silent: "bad" };

/** @param {string} state */
const stateBadge = (state) => badge(state.toLowerCase(), tones[state.toLowerCase()] ?? "warn");

export async function monitorsPage() {
  const { monitors, oldest_snapshot: held } = await call("monitors");
  const modules = (/** @type {Row} */ monitor) =>
    monitor.modules.map((/** @type {Row} */ each) => h("p.dim", {}, `${each.path} (sha256 ${each.sha256.slice(0, 12)})`));
  return [
    held && notice("warn", heading("Vacuum is held back"), h("p", {}, `By ${counted(held.transactions, "transaction")}: ${held.holder}.`)),
    card(
      heading("Monitors"),
      table(monitors, "No monitor is running.", [
        ["Instance", (each) => each.instance, "number"],
        ["Monitor", (each) => each.name],
        ["State", (each) => stateBadge(each.state)],
        ["Host", (each) => `${each.host}, pid ${each.pid}`],
        ["Threads", (each) => each.threads, "number"],
        ["Queues", (each) => count(each.queues), "number"],
        ["Since", (each) => time(each.started_at)],
        ["Version", (each) => each.version],
        ["Definitions and modules", (each) => [h("p", {}, each.definitions), ...modules(each)], "wide"],
      ]),
    ),
  ];
}

/** @param {string} channel @param {"Start" | "Stop"} verb */
function switchButton(channel, verb) {
  return actionButton({
    verb,
    title: `${verb} channel ${channel}?`,
    effect: verb === "Stop" ? "Its connections are closed, and no message is lost." : "A sender dials its partner; any other takes connections.",
    run: async ({ why }) => (await call(`${verb.toLowerCase()}-channel`, { channel, why })).Messages[0],
  });
}

export async function channelsPage() {
  /** @type {Record<string, Row[]>} */
  const { channels, status, listeners } = await call("channels");
  const rows = channels
    .map((channel) => ({ ...channel, runs: status.filter((each) => each.CHANNEL === channel.CHANNEL) }))
    .filter((/** @type {Row} */ each) => each.CHLTYPE !== "CLNTCONN" && (each.runs.length > 0 || !each.CHANNEL.startsWith("SYSTEM.")));
  const stateOf = (/** @type {Row} */ channel) => channel.runs[0]?.STATUS ?? "INACTIVE";
  const connections = status.filter((each) => "MCAUSER" in each);
  return [
    card(
      heading("Channels"),
      table(rows, "There is no channel that you may see.", [
        ["Channel", (each) => each.CHANNEL],
        ["Type", (each) => each.CHLTYPE],
        ["State", (each) => stateBadge(stateOf(each))],
        ["Partner", (each) => each.CONNAME],
        ["Cipher", (each) => each.SSLCIPH],
        ["Note", (each) => brief(each.runs[0]?.REASON || each.DESCR), "wide"],
        ["", (each) => h("div.row", {}, switchButton(each.CHANNEL,
          stateOf(each) === "STOPPED" || (stateOf(each) === "INACTIVE" && /SDR|AMQP/.test(each.CHLTYPE)) ? "Start" : "Stop"))],
      ]),
    ),
    card(
      heading("Listeners"),
      table(listeners, "No listener is running.", [
        ["Listener", (each) => each.LISTENER],
        ["State", (each) => stateBadge(each.STATUS)],
        ["Address", (each) => each.IPADDR],
        ["Port", (each) => each.PORT, "number"],
        ["Instance", (each) => each.INSTANCE, "number"],
        ["Note", (each) => each.REASON, "wide"],
      ]),
    ),
    card(
      heading("Connections", connections.length > 200 && h("span.dim", {}, `200 of ${count(connections.length)}`)),
      table(connections.slice(0, 200), "Nothing is connected.", [
        ["Channel", (each) => each.CHANNEL],
        ["From", (each) => each.CONNAME],
        ["User", (each) => each.MCAUSER],
        ["Messages", (each) => count(each.MSGS), "number"],
        ["Cipher", (each) => each.SSLCIPH],
        ["Application", (each) => each.RQMNAME ?? each.RAPPLTAG, "wide"],
      ]),
    ),
  ];
}

/** @param {URLSearchParams} given */
export async function auditPage(given) {
  /** @type {Row[]} */
  const entries = await call("audit", Object.fromEntries(given));
  const queue = given.get("queue");
  return [
    card(
      heading(queue ? `Audit log of ${queue}` : "Audit log", queue && h("a", { href: address("audit") }, "Show all")),
      table(entries.reverse().sort((a, b) => Date.parse(b.at) - Date.parse(a.at)), "Nothing has been changed.", [
        ["At", (each) => time(each.at)],
        ["Who", (each) => each.who],
        ["Queue", (each) => each.queue],
        ["What, and why", (each) => [h("p", {}, brief(each.action)), h("p.dim", {}, brief(each.why))], "wide"],
      ]),
    ),
  ];
}
