// The held keys of a queue that is ordered by key, and what can be done about each.

import { actionButton, lacks, lacksAdministrator } from "./actions.js";
import { act, call } from "./api.js";
import { h } from "./dom.js";
import { filterBox, input } from "./forms.js";
import { content, corrected, editor, fields, isEditable } from "./message.js";
import { age, count, counted, exact, facts, heading, link, notice, pager, table } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** @param {string} name @param {Row} values */
const change = async (name, values) => `${values.queue}: ${(await act(name, values))[0].result}`;

/** The monitor refuses a change if the hold is no longer this one. @param {Row} held */
const asShown = ({ queue, key, head_seq: seq, held_at, cause }) => ({ queue, key, seq, held_at, cause });

/** A message with no key is held under a name that has its id. @param {Row} held */
const searchWords = ({ key, head_id: id }) => (key === `(message ${id})` ? id : key);

/** @param {string} queue @param {string[]} rights */
export function holdButton(queue, rights) {
  return actionButton({
    verb: "Hold a key",
    title: `Hold a key of ${queue}?`,
    effect: "Its messages wait, in order, until it is released. A transaction in flight finishes. Other keys go on.",
    more: () => input("Key", "key", { required: true }),
    async run({ why, key }) {
      if (key !== key.trim()) throw new Error("That key starts or ends with a space, and so is another key. Remove the space, or use tpmon key hold.");
      return change("hold_key", { queue, key, why });
    },
  }, { barred: lacks(rights, ["chg"]) });
}

/** @param {Row} held @param {Row} user */
function correctButton(held, user) {
  const { queue, key, head_seq: seq, last_error: error } = held;
  /** @type {Row} */
  let head = {};
  return actionButton({
    verb: "Correct and release",
    title: `Correct the head of key ${key}, and release it?`,
    effect: "The corrected message runs next, and the key goes on in order.",
    grave: true,
    async more() {
      head = await call("key_head", { queue, seq });
      if (!isEditable(head.body)) throw new Error("That body cannot be edited in a box. Use tpmon key release --body FILE.");
      return [...editor(head.body), facts({ "Last error": error })];
    },
    run: async ({ why, body }) => change("release_key", { ...asShown(held), why, body: corrected(head.body, body) }),
  }, { barred: lacksAdministrator(user) });
}

/** @param {Row} held @param {string[]} rights @param {Row} user */
function keyButtons(held, rights, user) {
  const { queue, key, head_seq: seq } = held;
  const more = async () => {
    const head = seq !== null && rights.includes("browse") && (await call("key_head", { queue, seq }));
    return head && [fields(head, { "Last error": held.last_error }), content(head.body)];
  };
  return h(
    "div.row.buttons",
    {},
    seq !== null && correctButton(held, user),
    seq !== null && actionButton({
      verb: "Skip head",
      title: `Skip message ${seq} of key ${key}?`,
      effect: `${held.last_error ? "" : "This message has not failed. "}It becomes a dead letter, which can be replayed. The key is released, and its later messages run.`,
      more,
      run: ({ why }) => change("skip_key", { ...asShown(held), why }),
    }, { barred: lacks(rights, ["chg", "get"]) }),
    actionButton({
      verb: "Release",
      title: `Release key ${key}?`,
      effect: "Its head runs next, with its rollback count cleared, and the key goes on in order.",
      more,
      run: ({ why }) => change("release_key", { ...asShown(held), why }),
    }, { barred: lacks(rights, ["chg"]), primary: true }),
  );
}

/** @param {Row} answer @param {Record<string, string>} given @param {string[]} rights */
export function heldKeys({ queue, held, user }, given, rights) {
  if (queue.held_keys === 0) return null;
  const sees = rights.includes("browse") || rights.includes("chg");
  return notice(
    "held",
    "warn",
    heading(`${counted(queue.held_keys, "key")} held`, sees && (queue.held_keys > 10 || given.words) && filterBox("A whole key", "queue", given)),
    h("p", {}, "Other keys are not held up. Mend the cause and release the key, or first correct or skip its head."),
    table(held.rows, (each) => each.key, sees ? "No such key is held." : "You lack +browse or +chg on this queue, which would show the keys.", [
      ["Key", (each) => (rights.includes("browse") ? link(exact(each.key), "search", { words: searchWords(each) }) : exact(each.key)), "bare"],
      ["Messages", (each) => count(each.messages), "number"],
      ["Head", (each) => each.head_seq, "number"],
      ["Held for", (each) => age(each.age_s), "number"],
      ["Cause", (each) => each.cause, "wide"],
      ["", (each) => keyButtons(each, rights, user)],
    ]),
    pager(held, "queue", given),
  );
}
