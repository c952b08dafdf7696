// Delayed messages and schedules.

import { actionButton, lacks } from "./actions.js";
import { act } from "./api.js";
import { h } from "./dom.js";
import { content, fields } from "./message.js";
import { card, heading, jobLink, link, pager, queueLink, state, table, time } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** @param {Row} message @param {string[]} rights */
function cancelButton(message, rights) {
  const { queue, id } = message;
  return actionButton({
    verb: "Cancel message",
    title: `Cancel delayed message ${id}?`,
    effect: "It is deleted, and never runs. Its dedup id can then be put again.",
    grave: true,
    more: () => [fields(message, { Due: time(message.due_at) }), content(message.body)],
    run: ({ why }) => act("cancel_delayed", { queue, id, why }).then(() => `Message ${id} is cancelled`),
  }, { barred: lacks(rights, ["chg", "get"]) });
}

/** @type {import("./parts.js").Page} */
export const delayedPage = {
  tab: "Delayed",
  view(answer, given) {
    const chosen = given.queue || given.job || given.id;
    const where = answer.user.administers ? "" : " on the queues on which you have +browse";
    return [
      card(
        "delayed",
        heading(chosen ? `Delayed messages: ${chosen}` : "Delayed messages, soonest first", chosen && link("Show all", "delayed")),
        table(answer.rows, (each) => `${each.queue} ${each.id}`, `There is no ${chosen ? "such " : ""}delayed message${where}.`, [
          ["Due", (each) => time(each.due_at)],
          ["Id", (each) => each.id],
          ["Queue", (each) => queueLink(each.queue)],
          ["Key", (each) => each.key],
          ["Dedup id", (each) => each.dedup],
          ["Job", (each) => jobLink(each.job)],
          ["Body", (each) => content(each.body), "wide"],
          ["", (each) => cancelButton(each, answer.rights[each.queue])],
        ]),
        pager(answer, "delayed", given),
      ),
    ];
  },
};

/** @param {Row} row @param {string[]} rights */
function scheduleButtons({ name: schedule, queue, state: stage }, rights) {
  /** @param {string} name @param {string} verb @param {string} effect @param {string} done */
  const button = (name, verb, effect, done) => actionButton(
    { verb, title: `${verb}: schedule ${schedule}?`, effect, grave: name === "run_schedule", run: ({ why }) => act(name, { schedule, why }).then(() => `Schedule ${schedule} ${done}`) },
    { barred: lacks(rights, ["chg", "put"]) },
  );
  return h(
    "div.row.buttons",
    {},
    button("run_schedule", "Run now", `Its message is put on ${queue} at once. Its ticks go on as before.`, "has put its message"),
    stage === "paused" ? button("resume_schedule", "Resume", "It ticks again from now. The ticks that it missed while it was paused are not put.", "is active")
      : button("pause_schedule", "Pause", "It does not tick until it is resumed.", "is paused"),
  );
}

/** @type {import("./parts.js").Page} */
export const schedulesPage = {
  tab: "Schedules",
  view: ({ rows, rights, user }) => [
    card(
      "schedules",
      heading("Schedules"),
      table(rows, (each) => each.name, `There is no schedule${user.administers ? "" : " for the queues on which you have +dsp"}.`, [
        ["Schedule", (each) => each.name, "bare"],
        ["State", (each) => state(each.late_because ? "late" : each.state), "bare"],
        ["Timing", (each) => `${each.timing} (${each.zone})`],
        ["Queue", (each) => queueLink(each.queue)],
        ["Next", (each) => each.next_at?.slice(0, 19).replace("T", " ")],
        ["Last", (each) => each.last_at?.slice(0, 19).replace("T", " ")],
        ["Note", (each) => each.late_because, "wide"],
        ["", (each) => scheduleButtons(each, rights[each.queue])],
      ]),
    ),
  ],
};
