// Channel authentication records, and a form to add one.

import { actionButton, confirm, lacksAdministrator } from "./actions.js";
import { act } from "./api.js";
import { h } from "./dom.js";
import { fieldsOf, filterBox, form } from "./forms.js";
import { badge, card, heading, pager, remark, table } from "./parts.js";
import { admits, effect, isList, keysOf, matches, passwordRules, summary, wording } from "./records.js";
import { tester } from "./tester.js";

/** @typedef {import("./api.js").Row} Row */

/** @param {Row} rule @returns {string[]} */
const entriesOf = (rule) => rule[keysOf[rule.TYPE][0]].split(",");

/** @param {Row} rule @param {Row} user */
function removeButton(rule, user) {
  const identity = Object.fromEntries(["CHLAUTH", "TYPE", ...keysOf[rule.TYPE]].map((key) => [key, rule[key]]));
  return actionButton({
    verb: "Remove",
    title: `Remove this ${rule.TYPE} record of ${rule.CHLAUTH}?`,
    effect: `${matches(rule)}. From the next connection on, the next best record decides in its place, and may let in more.`,
    grave: true,
    run: ({ why }) => act("set_rule", { ...identity, ACTION: "REMOVE", why }).then(() => "The record is removed"),
  }, { barred: lacksAdministrator(user) });
}

/** A list is changed an entry at a time. @param {Row} rule @param {string} entry @param {Row} user */
function listEntry(rule, entry, user) {
  const { CHLAUTH, TYPE } = rule;
  const isLast = TYPE === "BLOCKUSER" && CHLAUTH !== "*" && entriesOf(rule).length === 1;
  const warning = entry === "*MQADMIN" ? "*MQADMIN stands for the administrators, who may do everything once they are in. " : "";
  return h("span.entry", { "data-key": entry }, h("code", {}, entry), actionButton({
    verb: "Unblock",
    title: `Take ${entry} off the ${TYPE} list of ${CHLAUTH}?`,
    effect: warning + (isLast ? "It is the list's last entry, so the list of a wider profile applies from now on, if there is one." : "Any other entries of the list stay."),
    grave: true,
    run: ({ why }) => act("set_rule", { CHLAUTH, TYPE, [keysOf[TYPE][0]]: entry, ACTION: "REMOVE", why }).then(() => `${entry} is off the list`),
  }, { barred: lacksAdministrator(user) }));
}

/** @param {Row} rule @param {Row} user */
function matchesCell(rule, user) {
  const opensToAdministrators = rule.TYPE === "BLOCKUSER" && rule.WARN !== "YES" && !entriesOf(rule).includes("*MQADMIN");
  return [
    isList(rule) ? h("div.row", {}, entriesOf(rule).map((entry) => listEntry(rule, entry, user))) : h("p", {}, matches(rule)),
    opensToAdministrators && h("p", {}, badge("does not block administrators", "warn")),
    rule.DESCR && remark(rule.DESCR),
  ];
}

/** A choice that the form hides for a while keeps its value. @param {Row} typed @param {Row} user */
function adder(typed, user) {
  if (!user.administers) return remark("Only members of group mqm may change the records.");
  const rule = (typed.record ??= { TYPE: "ADDRESSMAP", USERSRC: "MAP", CHCKCLNT: "ASQMGR", WARN: "NO", inherit: "yes" });
  const { input, select } = fieldsOf(rule);
  const named = (/** @type {string[]} */ choices) => Object.fromEntries(choices.map((each) => [each, each]));
  const fields = h(
    "div.fields",
    {},
    input("Channel profile", "CHLAUTH", { required: true, placeholder: rule.TYPE === "BLOCKADDR" ? "*" : "APP.*" }),
    select("Type", "TYPE", named(Object.keys(keysOf))),
    keysOf[rule.TYPE].map((key, place) => input(wording[key][0], key, { required: place === 0, placeholder: wording[key][1] })),
    !isList(rule) && select("User source", "USERSRC", named(["MAP", "CHANNEL", "NOACCESS"])),
    admits(rule) && rule.USERSRC === "MAP" && input("Run as user", "MCAUSER", { required: true }),
    admits(rule) ? select("Password", "CHCKCLNT", passwordRules) : select("Only warn", "WARN", named(["NO", "YES"])),
    rule.TYPE === "BLOCKUSER" && rule.WARN === "NO" && select("Users blocked till now", "inherit", { yes: "stay blocked", no: "are let in" }),
    input("Description", "DESCR"),
  );
  const warning = rule.TYPE === "BLOCKUSER" && rule.inherit === "no" && "Only the most specific profile's list counts, so administrators may then get in on these channels.";
  return form("add", [fields, warning && remark(warning)], h("button.primary", {}, "Add record"), async (values) => {
    for (const key of Object.keys(values)) values[key] = values[key].trim();
    for (const key of ["USERLIST", "ADDRLIST"]) values[key] &&= values[key].split(/[\s,;]+/).filter(Boolean).join(",");
    await confirm({
      verb: "Add record",
      title: `Add this ${values.TYPE} record to ${values.CHLAUTH}?`,
      effect: "It applies from the next connection, on every channel that the profile matches.",
      grave: true,
      more: () => [summary(values), admits(values) && remark(`A password is ${passwordRules[values.CHCKCLNT]}.`), warning && remark(warning)],
      async run({ why }) {
        const { Messages } = await act("set_rule", { ...values, ACTION: "ADD", why }).catch((error) => {
          throw new Error(error.message.replace("add ACTION(REPLACE)", "to change it, remove it first"));
        });
        return Messages.join(". ");
      },
    });
  });
}

/** @type {import("./parts.js").Page} */
export const accessPage = {
  tab: "Access",
  call: "rules",
  view(answer, given, typed) {
    const { rows, disabled, user, revision } = answer;
    return [
      card(
        "records",
        heading("Channel authentication records", disabled && badge("CHLAUTH is disabled: none applies", "bad"), filterBox("Profile starts with", "access", given)),
        table(rows, (rule) => `${rule.CHLAUTH} ${rule.TYPE} ${isList(rule) ? rule.WARN : matches(rule)}`, "There are no such records.", [
          ["Profile", (rule) => rule.CHLAUTH, "bare"],
          ["Type", (rule) => rule.TYPE, "bare"],
          ["Effect", effect, "bare"],
          ["Password", (rule) => admits(rule) && passwordRules[rule.CHCKCLNT || "ASQMGR"]],
          ["Matches", (rule) => matchesCell(rule, user), "wide"],
          ["", (rule) => !isList(rule) && removeButton(rule, user)],
        ]),
        pager(answer, "access", given),
      ),
      h("div.split", {}, card("adder", heading("Add a record"), adder(typed, user)), tester(typed, revision)),
    ];
  },
};
