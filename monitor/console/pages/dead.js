// Dead letters: their list, and each one's own page.

import { actionButton, lacks, lacksAdministrator } from "./actions.js";
import { act } from "./api.js";
import { h } from "./dom.js";
import { filterBox } from "./forms.js";
import { content, corrected, editor, fields, isEditable } from "./message.js";
import { address, brief, card, count, counted, facts, heading, jobLink, link, pager, queueLink, remark, table, time } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** @param {Row} choice */
async function replay(choice) {
  const { replayed, late } = await act("replay", choice);
  const warning = late ? ". A job had already told its end with this counted as dead, and does not tell it again." : "";
  return `${counted(replayed, "dead letter")} replayed to ${choice.queue}${warning}`;
}

/** @param {Row} choice */
const discard = async (choice) => `${counted((await act("discard", choice)).discarded, "dead letter")} of ${choice.queue} discarded`;

/** @param {Row} kind @param {string | undefined} job @param {string[]} rights */
function kindButtons({ queue, reason, count: many, last_at }, job, rights) {
  const which = `${counted(many, `“${reason}” dead letter`)} of ${queue}${job ? ` and job ${job}` : ""}`;
  const choice = { queue, reason, job, count: many, last_at };
  return h(
    "div.row.buttons",
    {},
    actionButton({
      verb: "Replay all",
      title: `Replay ${which}?`,
      effect: "They go to the tail of the queue, oldest first, and run again.",
      run: ({ why }) => replay({ ...choice, why }),
    }, { barred: lacks(rights, ["chg", "put"]) }),
    actionButton({
      verb: "Discard all",
      title: `Discard ${which}?`,
      effect: "They are deleted for good, and never run.",
      grave: true,
      run: ({ why }) => discard({ ...choice, why }),
    }, { barred: lacks(rights, ["chg", "get"]) }),
  );
}

/** @type {import("./parts.js").Page} */
export const deadPage = {
  tab: "Dead letters",
  view(answer, given) {
    const { kinds, rights, user } = answer;
    const chosen = [given.queue, given.reason, given.job && `job ${given.job}`].filter(Boolean).join(", ");
    const where = user.administers ? "" : ` on the queues on which you have +${given.words ? "browse" : "dsp"}`;
    return [
      card(
        "kinds",
        heading(chosen ? `Dead letters: ${chosen}` : "Dead letters", chosen && link("Show all", "dead"), filterBox("Id, key, dedup id, job, record or error", "dead", given)),
        table(kinds.rows, (kind) => `${kind.queue} ${kind.reason}`, chosen || given.words ? `No dead letter${where} matches.` : `There are no dead letters${where}.`, [
          ["Origin", (kind) => queueLink(kind.queue), "bare"],
          ["Reason", (kind) => kind.reason, "bare"],
          ["Count", ({ queue, reason, count: many }) => link(count(many), "dead", { ...given, from: 0, queue, reason }), "number"],
          ["First", (kind) => time(kind.first_at)],
          ["Last", (kind) => time(kind.last_at)],
          // These take a whole kind, which is more than a search shows.
          ["", (kind) => !given.words && kind.queue && kindButtons(kind, given.job, rights[kind.queue])],
        ]),
        kinds.more && remark("These are the 100 largest kinds."),
      ),
      answer.count > 0 && card(
        "letters",
        heading("Oldest first"),
        table(answer.rows, (letter) => `${letter.queue} ${letter.id}`, "There are none this far on.", [
          ["Id", ({ queue, id }) => link(id, "letter", { queue, id })],
          ["Origin", (letter) => letter.queue],
          ["Reason", (letter) => letter.reason],
          ["At", (letter) => time(letter.at)],
          ["Job", (letter) => jobLink(letter.job)],
          ["Record", (letter) => letter.record, "number"],
          ["Key", (letter) => letter.key],
          ["Dedup id", (letter) => letter.dedup],
          ["Error", (letter) => brief(letter.error), "wide"],
        ]),
        pager(answer, "dead", given),
      ),
    ];
  },
};

/** @param {Row} answer */
function letterButtons({ letter, rights, user }) {
  const { queue, id, body } = letter;
  const leaving = async (/** @type {Promise<string>} */ change) => {
    const [here, done] = [location.hash, await change];
    if (location.hash === here) location.replace(address("dead", { queue }));
    return done;
  };
  return [
    actionButton({
      verb: "Discard",
      title: `Discard dead letter ${id}?`,
      effect: "It is deleted for good, and never runs.",
      grave: true,
      run: ({ why }) => leaving(discard({ queue, id, why })),
    }, { barred: lacks(rights[queue], ["chg", "get"]) }),
    body && actionButton({
      verb: "Correct and replay",
      title: `Correct dead letter ${id} and replay it?`,
      effect: `It goes to the tail of ${queue} with this body, and runs again.`,
      grave: true,
      more: () => editor(body),
      run: async (typed) => leaving(replay({ queue, id, why: typed.why, body: corrected(body, typed.body) })),
    }, { barred: lacksAdministrator(user) || (!isEditable(body) && "A box cannot hold this body. Use tpmon dead replay --body FILE") }),
    actionButton({
      verb: "Replay",
      title: `Replay dead letter ${id}?`,
      effect: `It goes to the tail of ${queue} as it is, and runs again.`,
      run: ({ why }) => leaving(replay({ queue, id, why })),
    }, { barred: lacks(rights[queue], ["chg", "put"]), primary: true }),
  ];
}

/** @type {import("./parts.js").Page} */
export const letterPage = {
  tab: "Dead letters",
  view(answer) {
    const { letter } = answer;
    const story = letter.body && link("Everything known of this message", "search", { words: letter.id });
    return [
      h("div.row", {}, h("h1.first", {}, `Dead letter ${letter.id}`), letterButtons(answer)),
      card("death", facts({ Origin: queueLink(letter.queue), Reason: letter.reason, At: time(letter.at), Error: letter.error && h("pre", {}, letter.error) })),
      card("message", heading("Message", story), fields(letter, { Rollbacks: letter.rollbacks || null, Replays: letter.replays || null }),
        content(letter.body) ?? remark("You lack +browse on its queue, which would show the rest.")),
    ];
  },
};
