// One queue: why it is not moving, its head message, and what can be done about it.

import { actionButton, lacks } from "./actions.js";
import { act } from "./api.js";
import { charts } from "./chart.js";
import { h } from "./dom.js";
import { heldKeys, holdButton } from "./keys.js";
import { content, fields } from "./message.js";
import { age, card, count, counted, facts, heading, link, notice, remark, time } from "./parts.js";
import { states } from "./queues.js";

/** @typedef {import("./api.js").Row} Row */

/** @param {Row} queue @param {string[]} rights */
function buttonsFor({ queue, head_seq: seq, last_error: error }, rights) {
  /** @param {string} name @param {string} verb @param {string} title @param {string} effect */
  const button = (name, verb, title, effect) => {
    const run = async (/** @type {Row} */ { why }) => `${queue}: ${(await act(name, { queue, seq, why }))[0].result}`;
    return actionButton({ verb, title, effect, run }, { barred: lacks(rights, name === "skip" ? ["chg", "get"] : ["chg"]), primary: name === "resume" });
  };
  return {
    stop: button("stop", "Stop", `Stop ${queue}?`, "Nothing more is taken from it. A transaction in flight finishes. Puts go on, and wait."),
    resume: button("resume", "Resume", `Resume ${queue}?`, "The head message runs next, with its rollback count cleared."),
    inhibit: button("inhibit", "Inhibit", `Inhibit ${queue}?`, "Every put then gets an error. Reading goes on."),
    allow: button("allow", "End the inhibit", `End the inhibit of ${queue}?`, "Writers may put again."),
    skip: button("skip", "Skip message", `Skip message ${seq} of ${queue}?`,
      `${error ? "" : "This message has not failed. "}It becomes a dead letter, which can be replayed. Later messages go ahead of it once you resume.`),
  };
}

/** @param {Row} queue @param {ReturnType<typeof buttonsFor>} buttons */
function troubles(queue, buttons) {
  const where = queue.forward_to ? `, on the way from ${queue.waits_in} to ${queue.forward_to}` : "";
  const failed = queue.last_error !== null && !queue.forward_to;
  const remedy = failed ? "Mend the cause and resume, or first skip the head message." : "Resume when ready.";
  return [
    queue.stop_reason !== null && notice(`stopped${where}`, "bad", heading(`Stopped${where}`, failed && buttons.skip, buttons.resume),
      facts({ Cause: queue.stop_reason, "Last error": failed && h("pre", {}, queue.last_error), Remedy: remedy })),
    queue.blocked_reason !== null && notice(`blocked${where}`, "warn", heading(`Blocked${where}`), facts({ Cause: queue.blocked_reason, Remedy: queue.remedy })),
    queue.inhibit_reason !== null && notice(`inhibited${where}`, "warn", heading(`Inhibited${where}`, buttons.allow),
      facts({ Cause: queue.inhibit_reason, Effect: "Every put gets an error." })),
  ].filter(Boolean);
}

/** @param {Row} answer @param {string[]} rights @param {Element} skip */
function headCard({ queue, head }, rights, skip) {
  const absence = queue.depth === 0 ? "The queue is empty." : rights.includes("browse") ? "It has just been taken." : "You lack +browse on this queue, which would show it.";
  const isInnocent = queue.stop_reason !== null && queue.depth > 0 && queue.last_error === null;
  // An operator may have stopped the queue in order to take a message out.
  const maySkip = isInnocent && queue.stop_reason.startsWith("by ") && !queue.forward_to;
  return card("head", heading("Head message", maySkip && skip), isInnocent && remark("This message has not failed."), head ? [fields(head), content(head.body)] : remark(absence));
}

/** @param {Row} answer */
function details({ queue, user }) {
  const name = { queue: queue.queue };
  return facts({
    Depth: count(queue.depth) + (queue.capacity === null ? "" : ` of ${count(queue.capacity)}`),
    Oldest: age(queue.oldest_age_s),
    "Messages a second": `${count(queue.in_per_s)} in, ${count(queue.out_per_s)} out`,
    Rollbacks: queue.rollbacks > 0 && queue.rollbacks,
    "Last error": queue.stop_reason === null && queue.last_error,
    Delayed: queue.delayed > 0 && link(`${count(queue.delayed)}, the next due at ${time(queue.next_due_at)}`, "delayed", name),
    Group: queue.group,
    Ordering: queue.ordering === "key" && "By key",
    Service: queue.service,
    Monitor: queue.reader && queue.reader + (queue.instance ? `, instance ${queue.instance}` : ", which is not serving it"),
    Audit: user.sees_system && link("Changes to this queue", "audit", name),
  });
}

/** @type {import("./parts.js").Page} */
export const queuePage = {
  tab: "Queues",
  view(answer, given) {
    const { queue, dead_letters: dead } = answer;
    const rights = answer.rights[queue.queue];
    const buttons = buttonsFor(queue, rights);
    return [
      h("div.row", {}, h("h1", {}, queue.queue), h("span.first", {}, states(queue)), dead > 0 && link(counted(dead, "dead letter"), "dead", { queue: queue.queue }),
        queue.ordering === "key" && queue.access === "uap" && holdButton(queue.queue, rights),
        queue.stop_reason === null && buttons.stop, queue.inhibit_reason === null && buttons.inhibit),
      [queue, ...answer.in_transit].flatMap((each) => troubles(each, buttons)),
      heldKeys(answer, given, rights),
      !rights.includes("chg") && remark("You lack +chg on this queue, so you can only look."),
      h("div.split", { "data-key": "facts" }, headCard(answer, rights, buttons.skip), card("queue", heading("Queue"), details(answer))),
      charts(answer.points),
    ];
  },
};
