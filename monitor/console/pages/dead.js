// Dead letters, and their replay.

import { call } from "./api.js";
import { h } from "./dom.js";
import { actionButton, announce, confirm } from "./forms.js";
import { address, brief, card, count, counted, editor, excerpt, facts, heading, queueLink, table, time } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** @param {Row} choice */
async function replay(choice) {
  return `${counted((await call("replay", choice)).replayed, "dead letter")} replayed to ${choice.queue}`;
}

/** @param {Row} kind */
function replayAll({ queue, reason }) {
  return actionButton({
    verb: "Replay all",
    title: `Replay every “${reason}” dead letter of ${queue}?`,
    effect: "They go to the tail of the queue, oldest first. Any that have come since this list was drawn go too.",
    run: ({ why }) => replay({ queue, reason, why }),
  });
}

/** @param {Row} listed */
async function open({ queue, id }) {
  const letter = await call("letter", { queue, id });
  const [fields, body] = excerpt(letter);
  confirm({
    verb: "Replay",
    title: `Dead letter ${id}`,
    effect: `A replay puts it on the tail of ${queue}.`,
    more: [facts({ Reason: letter.reason, Error: letter.error }), fields, editor(letter) ?? body],
    run: ({ why, body: typed }) => replay({ queue, id, why, body: typed === letter.body ? undefined : typed }),
  });
}

/** @param {URLSearchParams} given */
export async function deadPage(given) {
  const { kinds, letters } = await call("dead", Object.fromEntries(given));
  const chosen = [given.get("queue"), given.get("reason")].filter(Boolean).join(", ");
  const opener = (/** @type {Row} */ letter) => h("button", { onclick: () => open(letter).catch((error) => announce(error.message)) }, "Open");
  return [
    card(
      heading("Dead letters"),
      table(kinds, "There are no dead letters.", [
        ["Origin", (kind) => queueLink(kind.queue)],
        ["Reason", (kind) => kind.reason],
        ["Count", ({ queue, reason, count: many }) => h("a", { href: address("dead", { queue, reason }) }, count(many)), "number"],
        ["First", (kind) => time(kind.first_at)],
        ["Last", (kind) => time(kind.last_at), "wide"],
        ["", replayAll],
      ]),
    ),
    kinds.length > 0 && card(
      heading(chosen || "Oldest of each kind", chosen && h("a", { href: address("dead") }, "Show all")),
      table(letters, "There are none.", [
        ["Id", (letter) => letter.id, "number"],
        ["Origin", (letter) => letter.queue],
        ["Reason", (letter) => letter.reason],
        ["At", (letter) => time(letter.at)],
        ["Key", (letter) => brief(letter.key)],
        ["Error", (letter) => brief(letter.error), "wide"],
        ["", opener],
      ]),
      letters.length === 100 && h("p.dim", {}, "These are the first 100. tpmon dead list --all lists every one."),
    ),
  ];
}
