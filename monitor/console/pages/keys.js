// The held keys of a queue that is ordered by key, and what can be done about each.

import { call } from "./api.js";
import { h } from "./dom.js";
import { actionButton, announce, confirm, input } from "./forms.js";
import { age, brief, count, counted, editor, excerpt, facts, heading, notice, table } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** @param {string} name @param {Row} values */
const change = async (name, values) => `${values.queue}: ${(await call(name, values))[0].result}`;

/** @param {string[]} rights @param {string[]} needed */
const lacking = (rights, needed) => needed.filter((right) => !rights.includes(right));

/** @param {string} queue @param {string[]} rights */
export function holdButton(queue, rights) {
  return actionButton({
    verb: "Hold a key",
    title: `Hold a key of ${queue}?`,
    effect: "Its messages wait, in order, until it is released. A transaction in flight finishes. Other keys go on.",
    more: input("Key", "key", { required: true }),
    run: ({ why, key }) => change("hold_key", { queue, key, why }),
  }, { lacking: lacking(rights, ["chg"]) });
}

/** Shows the head, and lets an administrator correct it. @param {Row} held */
async function review({ queue, key, head_seq: seq, cause, last_error }) {
  const head = await call("key_head", { queue, seq });
  const [fields, body] = excerpt(head);
  confirm({
    verb: "Release",
    title: `Release key ${key}?`,
    effect: "This message runs next, with its rollback count cleared, and the key goes on in order.",
    more: [facts({ Cause: cause, "Last error": last_error }), fields, editor(head) ?? body],
    run: ({ why, body: typed }) => change("release_key", { queue, key, seq, why, body: typed === head.body ? undefined : typed }),
  });
}

/** @param {Row} held @param {string[]} rights */
function keyButtons(held, rights) {
  const { queue, key, head_seq: seq } = held;
  const onclick = () => review(held).catch((error) => announce(error.message));
  return h(
    "div.row",
    {},
    seq !== null && rights.includes("browse") && rights.includes("chg") && h("button", { onclick }, "Review"),
    seq !== null && actionButton({
      verb: "Skip head",
      title: `Skip message ${seq} of key ${key}?`,
      effect: "It becomes a dead letter, which can be replayed. The key is released, and its later messages run.",
      run: ({ why }) => change("skip_key", { queue, key, seq, why }),
    }, { lacking: lacking(rights, ["chg", "get"]) }),
    actionButton({
      verb: "Release",
      title: `Release key ${key}?`,
      effect: "Its head runs next, with its rollback count cleared, and the key goes on in order.",
      run: ({ why }) => change("release_key", { queue, key, why }),
    }, { lacking: lacking(rights, ["chg"]), primary: true }),
  );
}

/** @param {Row} queue @param {Row[]} held @param {string[]} rights */
export function heldKeys(queue, held, rights) {
  if (queue.held_keys === 0) return null;
  return notice(
    "warn",
    heading(`${counted(queue.held_keys, "key")} held`),
    h("p", {}, "Other keys are not held up. Mend the cause and release the key, or first set its head aside."),
    table(held, "You lack +browse or +chg on this queue, which would show the keys.", [
      ["Key", (each) => brief(each.key)],
      ["Messages", (each) => count(each.messages), "number"],
      ["Head", (each) => each.head_seq, "number"],
      ["Held for", (each) => age(each.age_s), "number"],
      ["Cause", (each) => brief(each.cause), "wide"],
      ["", (each) => keyButtons(each, rights)],
    ]),
    held.length > 0 && held.length < queue.held_keys && h("p.dim", {}, `These are the ${held.length} held longest. tpmon key list --all shows every one.`),
  );
}
