// One queue: why it is not moving, its head message, and what can be done about it.

import { call } from "./api.js";
import { charts } from "./chart.js";
import { h } from "./dom.js";
import { actionButton } from "./forms.js";
import { heldKeys, holdButton } from "./keys.js";
import { address, age, card, count, counted, excerpt, facts, heading, notice, time } from "./parts.js";
import { states } from "./queues.js";

/** @typedef {import("./api.js").Row} Row */

/** @param {Row} queue @param {string[]} rights */
function buttonsFor({ queue, head_seq: seq }, rights) {
  /** @param {string} name @param {string} verb @param {string} title @param {string} effect */
  const button = (name, verb, title, effect) => {
    const run = async (/** @type {Row} */ { why }) => `${queue}: ${(await call(name, { queue, seq, why }))[0].result}`;
    const lacking = (name === "skip" ? ["chg", "get"] : ["chg"]).filter((right) => !rights.includes(right));
    return actionButton({ verb, title, effect, run }, { lacking, primary: name === "resume" });
  };
  return {
    stop: button("stop", "Stop reading", `Stop reading ${queue}?`, "A transaction in flight finishes. Puts go on, and wait."),
    resume: button("resume", "Resume", `Resume reading ${queue}?`, "The head message runs next, with its rollback count cleared."),
    inhibit: button("inhibit", "Refuse puts", `Refuse puts to ${queue}?`, "Writers get an error. Reading goes on."),
    allow: button("allow", "Allow puts", `Allow puts to ${queue}?`, "Writers may put again."),
    skip: button("skip", "Skip message", `Skip message ${seq} of ${queue}?`,
      "It becomes a dead letter, which can be replayed. Later messages go ahead of it once you resume."),
  };
}

/** @param {Row} queue @param {ReturnType<typeof buttonsFor>} buttons */
function troubles(queue, buttons) {
  const error = queue.last_error && h("pre", {}, queue.last_error);
  const stopped = queue.stop_reason !== null;
  const remedy = error ? "Mend the cause and resume, or first set the head message aside." : "Resume when ready.";
  const blocked = queue.forward_to ? `Messages on the way to ${queue.forward_to} are not moving` : "Its messages are not moving";
  return [
    stopped && notice("bad", heading("Reading is stopped", queue.depth > 0 && !queue.forward_to && buttons.skip, buttons.resume),
      facts({ Cause: queue.stop_reason, "Last error": error, Remedy: remedy })),
    queue.blocked_reason !== null && notice("warn", heading(blocked), facts({ Cause: queue.blocked_reason, Remedy: queue.remedy })),
    queue.inhibit_reason !== null && notice("warn", heading("Puts are refused", buttons.allow), facts({ Cause: queue.inhibit_reason })),
  ].filter(Boolean);
}

/** @param {URLSearchParams} given */
export async function queuePage(given) {
  const { queue, in_transit, points, rights, head, held, dead_letters } = await call("queue", { queue: given.get("queue") });
  const buttons = buttonsFor(queue, rights);
  const absence = queue.depth === 0 ? "The queue is empty." : rights.includes("browse") ? "It has just been taken." : "You lack +browse on this queue.";
  const letters = dead_letters > 0 && h("a", { href: address("dead", { queue: queue.queue }) }, counted(dead_letters, "dead letter"));
  return [
    h("div.row", {}, h("h1", {}, queue.queue), h("span.first", {}, states(queue)), letters,
      queue.ordering === "key" && queue.access === "uap" && holdButton(queue.queue, rights),
      queue.stop_reason === null && buttons.stop, queue.inhibit_reason === null && buttons.inhibit),
    [queue, ...in_transit].flatMap((each) => troubles(each, buttons)),
    heldKeys(queue, held, rights),
    h(
      "div.split",
      {},
      card(heading("Head message"), head ? excerpt(head) : h("p.dim", {}, absence)),
      card(
        heading("Queue"),
        facts({
          Depth: count(queue.depth) + (queue.capacity === null ? "" : ` of ${count(queue.capacity)}`),
          Oldest: age(queue.oldest_age_s),
          Rollbacks: queue.rollbacks > 0 && queue.rollbacks,
          "Last error": queue.stop_reason === null && queue.last_error,
          "Next delayed": time(queue.next_due_at),
          Group: queue.group,
          Ordering: queue.ordering === "key" && "By key",
          Service: queue.service,
          Reader: queue.reader && queue.reader + (queue.instance ? `, instance ${queue.instance}` : ""),
          Audit: h("a", { href: address("audit", { queue: queue.queue }) }, "Changes to this queue"),
        }),
      ),
    ),
    charts(points),
  ];
}
