// The running monitors.

import { h } from "./dom.js";
import { card, count, counted, heading, link, notice, remark, state, table, time } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** @param {Row} monitor */
const modules = (monitor) => monitor.modules.map((/** @type {Row} */ each) => remark(`${each.path} (sha256 ${each.sha256.slice(0, 12)})`));

/** @type {import("./parts.js").Page} */
export const monitorsPage = {
  tab: "Monitors",
  view: ({ monitors, oldest_snapshot: held }) => [
    held && notice("vacuum", "warn", heading("Vacuum is held back"), h("p", {}, `By ${counted(held.transactions, "transaction")}: ${held.holder}.`)),
    card(
      "monitors",
      heading("Monitors"),
      table(monitors, (each) => each.instance, "No monitor is running.", [
        ["Monitor", (each) => each.name, "bare"],
        ["State", (each) => state(each.state), "bare"],
        ["Instance", (each) => each.instance, "number"],
        ["Host", (each) => `${each.host}, pid ${each.pid}`],
        ["Threads", (each) => count(each.threads), "number"],
        ["Serves", ({ queues, instance }) => link(counted(queues, "queue"), "queues", { instance })],
        ["Since", (each) => time(each.started_at)],
        ["Version", (each) => each.version],
        ["Definitions and modules", (each) => [h("p", {}, each.definitions), ...modules(each)], "wide"],
      ]),
    ),
  ],
};
