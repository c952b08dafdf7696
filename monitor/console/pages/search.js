// What the search box finds: where a message is now, and what became of it before.

import { h } from "./dom.js";
import { content, fields } from "./message.js";
import { card, counted, heading, link, outcome, queueLink, remark, state, time } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** By the place in which it was found: what its time means, and the page that can act on it. @type {Record<string, [string, (found: Row) => Element | false]>} */
const places = {
  queue: ["Waiting since", ({ queue }) => link("Open its queue", "queue", { queue })],
  delayed: ["Due at", ({ queue, id }) => link("Open the delayed message", "delayed", { queue, id })],
  dead: ["Dead since", ({ queue, id }) => link("Open the dead letter", "letter", { queue, id })],
  history: ["At", () => false],
  dedup: ["", () => false],
};

/** @param {Row} found */
function entry(found) {
  const [when, opener] = places[found.place];
  const isPast = found.place === "history" || found.place === "dedup";
  return card(
    `${found.place} ${found.queue} ${found.id} ${found.at}`,
    heading([isPast ? outcome(found.state) : state(found.state), " ", found.place === "dedup" ? found.queue : queueLink(found.queue)], opener(found)),
    found.note && h("p", {}, found.note),
    fields(found, { [when]: time(found.at), [found.state === "corrected" ? "Original body" : "Body"]: content(found.body), Reply: content(found.reply) }),
  );
}

/** @type {import("./parts.js").Page} */
export const searchPage = {
  tab: "Search",
  view({ found, most, searched }, { words }) {
    if (!words) return [remark("Type a message's id, its dedup id or its key in the box above.")];
    const isFull = Object.keys(places).some((place) => found.filter((/** @type {Row} */ each) => each.place === place).length >= most);
    return [
      h("h1", {}, `Messages for “${words}”`),
      searched === 0 && remark("You lack +browse on every queue, so nothing was searched."),
      searched > 0 && remark(`Only the ${counted(searched, "queue")} on which you have +browse ${searched === 1 ? "was" : "were"} searched.`),
      /^\d+$/.test(words) && remark("A cause that says “message 4” gives a number on its queue, which this does not search for. Open that queue instead."),
      found.length === 0 && searched !== 0 && card("none", h("p", {}, "No message has exactly that id, dedup id or key."),
        remark("One that has left a queue with no history is known only by its dedup id, during the dedup window.")),
      isFull && remark(`There may be more. These are up to ${most} from each place, and tpmon find -n shows more.`),
      found.map(entry),
    ];
  },
};
