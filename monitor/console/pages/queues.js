// The queues: first those that need attention, and then all of them by name, so that each keeps its place.

import { charts, sparkline } from "./chart.js";
import { h } from "./dom.js";
import { filterBox } from "./forms.js";
import { stale } from "./freshness.js";
import { age, badge, brief, card, count, counted, heading, link, notice, pager, queueLink, remark, state, table, tile } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** The words are those of eedbqls. @param {Row} queue */
export function states(queue) {
  const idle = queue.service !== null && queue.instance === null && queue.forward_to === null;
  const reading = queue.stop_reason !== null ? "stopped" : queue.blocked_reason !== null ? "blocked" : idle ? "not served" : "running";
  const held = queue.held_keys > 0 && badge(`${counted(queue.held_keys, "key")} held`, stale() ? "idle" : "warn");
  return [state(reading), queue.inhibit_reason !== null && state("inhibited"), held];
}

/** @param {Row} queue */
function cause(queue) {
  const way = queue.forward_to && `on the way to ${queue.forward_to}`;
  const error = queue.stop_reason?.endsWith(queue.last_error) === false && queue.last_error;
  const own = queue.stop_reason ?? queue.blocked_reason ?? queue.inhibit_reason ?? (queue.ordering === "key" && queue.last_error);
  return brief([way, own, error].filter(Boolean).join(" · "));
}

/** @param {Row} queue */
const keyOf = (queue) => `${queue.queue} ${queue.forward_to} ${queue.waits_in}`;

/** @param {Row[]} troubled @param {number} total */
function attention(troubled, total) {
  return total > 0 && notice(
    "attention",
    "bad",
    heading("Need attention"),
    table(troubled, keyOf, "", [
      ["Queue", (queue) => queueLink(queue.queue), "bare"],
      ["State", states, "bare"],
      ["Depth", (queue) => count(queue.depth), "number"],
      ["Cause", cause, "wide"],
    ]),
    total > troubled.length && remark(`These are the first ${troubled.length} of ${count(total)}. The list below has them all.`),
  );
}

/** @type {import("./parts.js").Page} */
export const queuesPage = {
  tab: "Queues",
  view: (answer, given) => [
    h(
      "div.tiles",
      {},
      tile("Need attention", count(answer.totals.troubled), answer.totals.troubled > 0 ? "bad" : "good"),
      tile("Queues", count(answer.totals.queues)),
      tile("Messages waiting", count(answer.totals.waiting)),
      tile("Dead letters", link(count(answer.totals.dead_letters), "dead")),
    ),
    !answer.user.administers && remark("This page counts and lists only the queues on which you have +dsp."),
    attention(answer.troubled, answer.totals.troubled),
    card(
      "queues",
      heading(given.instance ? `Queues of instance ${given.instance}` : "Queues", given.instance && link("Show all", "queues"), filterBox("Queue or group", "queues", given)),
      table(answer.rows, keyOf, given.words || given.instance ? "No queue that you may see matches." : "There is no queue that you may see.", [
        ["Queue", (queue) => queueLink(queue.queue), "bare"],
        ["State", states, "bare"],
        ["Depth", (queue) => count(queue.depth), "number"],
        ["", (queue) => sparkline(queue.points), "roomy"],
        ["Oldest", (queue) => age(queue.oldest_age_s), "number"],
        ["In/s", (queue) => count(queue.in_per_s), "number"],
        ["Out/s", (queue) => count(queue.out_per_s), "number"],
        ["Delayed", (queue) => queue.delayed > 0 && count(queue.delayed), "number"],
        ["Service", (queue) => queue.service],
        ["Note", cause, "wide"],
      ]),
      pager(answer, "queues", given),
    ),
    charts(answer.points),
  ],
};
