// The audit log.

import { h } from "./dom.js";
import { filterBox } from "./forms.js";
import { card, heading, link, pager, remark, table, time } from "./parts.js";

/** @type {import("./parts.js").Page} */
export const auditPage = {
  tab: "Audit",
  view: (answer, given) => [
    card(
      "audit",
      heading(given.queue ? `Audit log of ${given.queue}` : "Audit log", given.queue && link("Show all", "audit"), filterBox("Who, what or why", "audit", given)),
      table(answer.rows, (each) => each.at, given.words ? "No entry has that in it." : "There is no entry.", [
        ["At", (each) => time(each.at), "bare"],
        ["Who", (each) => each.who],
        ["Queue", (each) => each.queue],
        ["What, and why", (each) => [h("p", {}, each.action), each.why && remark(`Why: ${each.why}`)], "wide"],
      ]),
      pager(answer, "audit", given),
      !answer.user.administers && remark("Entries that name a key are shown only for the queues on which you have +browse."),
    ),
  ],
};
