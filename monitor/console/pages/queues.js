// The list of queues, with trouble first.

import { call } from "./api.js";
import { charts, sparkline } from "./chart.js";
import { h } from "./dom.js";
import { filterBox } from "./forms.js";
import { address, age, badge, brief, card, count, counted, heading, queueLink, table, tile } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** @param {Row} queue */
export function states(queue) {
  const reading = queue.stop_reason !== null ? badge("stopped", "bad") : queue.blocked_reason !== null && badge("blocked", "warn");
  const held = queue.held_keys > 0 && badge(`${counted(queue.held_keys, "key")} held`, "warn");
  if (queue.inhibit_reason !== null) return [reading, badge("inhibited", "warn"), held];
  return [reading || badge("running", "good"), held];
}

/** @param {Row} queue */
function note(queue) {
  const way = queue.forward_to && `on the way to ${queue.forward_to}`;
  const error = queue.stop_reason?.endsWith(queue.last_error) === false && queue.last_error;
  return brief([way, queue.stop_reason ?? queue.blocked_reason ?? queue.inhibit_reason ?? (queue.ordering === "key" && queue.last_error), error].filter(Boolean).join(" · "));
}

const state = { filter: "" };

export async function queuesPage() {
  const { totals, points, matching, queues } = await call("queues", state);
  return [
    h(
      "div.tiles",
      {},
      tile("Need attention", count(totals.troubled), totals.troubled > 0 ? "bad" : "good"),
      tile("Queues", count(totals.queues)),
      tile("Messages waiting", count(totals.waiting)),
      tile("Dead letters", h("a", { href: address("dead") }, count(totals.dead_letters))),
    ),
    charts(points),
    card(
      heading("Queues", filterBox("Queue or group", state)),
      table(queues, state.filter ? "No queue or group has that in its name." : "There is no queue that you may see.", [
        ["Queue", (queue) => queueLink(queue.queue)],
        ["State", states],
        ["Depth", (queue) => count(queue.depth), "number"],
        ["", (queue) => sparkline(queue.points)],
        ["Oldest", (queue) => age(queue.oldest_age_s), "number"],
        ["In/s", (queue) => count(queue.in_per_s), "number"],
        ["Out/s", (queue) => count(queue.out_per_s), "number"],
        ["Service", (queue) => queue.service],
        ["Why", note, "wide"],
      ]),
      matching > queues.length && h("p.dim", {}, `These are ${queues.length} of ${count(matching)}. Type a name to find the rest.`),
    ),
  ];
}
