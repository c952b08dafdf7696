// Channel authentication records, a form to add one, and a test of a connection against them.

import { call, refresh } from "./api.js";
import { h } from "./dom.js";
import { actionButton, announce, filterBox, form, input, select } from "./forms.js";
import { badge, card, count, heading, notice, table } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** What a record of each type matches by. @type {Record<string, string[]>} */
const keysOf = {
  ADDRESSMAP: ["ADDRESS"],
  USERMAP: ["CLNTUSER", "ADDRESS"],
  SSLPEERMAP: ["SSLPEER", "SSLCERTI", "ADDRESS"],
  QMGRMAP: ["QMNAME", "ADDRESS"],
  BLOCKUSER: ["USERLIST"],
  BLOCKADDR: ["ADDRLIST"],
};

/** A label and an example for each keyword. @type {Record<string, string[]>} */
const wording = {
  ADDRESS: ["Address", "10.1.*"],
  CLNTUSER: ["Client's user", "teller"],
  SSLPEER: ["Certificate's subject", "CN=teller*,O=Bank"],
  SSLCERTI: ["Certificate's issuer", "CN=Bank CA"],
  QMNAME: ["Queue manager", "BRANCH"],
  USERLIST: ["Users to block", "nobody,*MQADMIN"],
  ADDRLIST: ["Addresses to block", "192.0.2.*"],
};

/** @type {{filter: string, type: string, source: string, verdict: Row | null}} */
const state = { filter: "", type: "ADDRESSMAP", source: "MAP", verdict: null };
addEventListener("hashchange", () => Object.assign(state, { type: "ADDRESSMAP", source: "MAP", verdict: null }));

/** @param {Row} rule */
const matches = (rule) => keysOf[rule.TYPE].filter((key) => rule[key]).map((key) => `${key}(${rule[key]})`).join(" ");

/** @param {Row} rule */
function effect(rule) {
  if (rule.TYPE.startsWith("BLOCK") || rule.USERSRC === "NOACCESS") return rule.WARN === "YES" ? badge("warns", "warn") : badge("refuses", "bad");
  return badge(rule.USERSRC === "MAP" ? `runs as ${rule.MCAUSER}` : "runs as the channel's user", "good");
}

/** @param {Row} rule */
function removeButton(rule) {
  const identity = Object.fromEntries(["CHLAUTH", "TYPE", ...keysOf[rule.TYPE]].map((key) => [key, rule[key]]));
  return actionButton({
    verb: "Remove",
    title: `Remove this ${rule.TYPE} record of ${rule.CHLAUTH}?`,
    effect: `${matches(rule)}. The change applies from the next connection.`,
    run: ({ why }) => call("set-rule", { ...identity, ACTION: "REMOVE", why }).then(() => "The record is removed"),
  });
}

function adder() {
  const choose = (/** @type {"type" | "source"} */ key) => (/** @type {string} */ choice) => {
    Object.assign(state, { source: "MAP", [key]: choice });
    refresh();
  };
  const maps = !state.type.startsWith("BLOCK");
  const fields = h(
    "div.fields",
    {},
    input("Channel profile", "CHLAUTH", { required: true, placeholder: state.type === "BLOCKADDR" ? "*" : "APP.*" }),
    select("Type", "TYPE", Object.keys(keysOf), choose("type")),
    input("Description", "DESCR"),
    keysOf[state.type].map((key, place) => input(wording[key][0], key, { required: place === 0, placeholder: wording[key][1] })),
    maps && h("div", { id: `source-of-${state.type}` }, select("User source", "USERSRC", ["MAP", "CHANNEL", "NOACCESS"], choose("source"))),
    maps && state.source === "MAP" && input("Run as user", "MCAUSER", { required: true }),
    maps && state.source !== "NOACCESS" ? select("Password", "CHCKCLNT", ["ASQMGR", "REQDADM", "REQUIRED"]) : select("Only warn", "WARN", ["NO", "YES"]),
  );
  return form("add", fields, h("button.primary", {}, "Add record"), async (values) => {
    const { Messages } = await call("set-rule", { ...values, ACTION: "ADD" });
    announce(Messages.join(". "));
  });
}

function tester() {
  const asked = [["Channel", "CHLAUTH"], ["From address", "ADDRESS"], ...["CLNTUSER", "QMNAME", "SSLPEER", "SSLCERTI"].map((key) => [wording[key][0], key])];
  const fields = asked.map(([label, key], place) => input(label, key, { id: `test-${key}`, required: place < 2 }));
  return form("test", h("div.fields", {}, fields), h("button.primary", {}, "Test connection"), async (values) => {
    state.verdict = null;
    try {
      state.verdict = await call("check", values);
    } finally {
      refresh();
    }
  });
}

/** @param {Row} answer */
function verdict({ Messages, Objects }) {
  /** @type {string[]} */
  const steps = Messages.map((/** @type {string} */ each) => each.replace(/^Note: /, ""));
  const last = steps.pop() ?? "";
  const used = Objects.map((/** @type {Row} */ rule) => h("p", {}, effect(rule), ` ${rule.CHLAUTH} ${rule.TYPE} ${matches(rule)}`));
  return notice(last.endsWith("admitted") ? "good" : "bad", heading(last[0].toUpperCase() + last.slice(1)), used, h("pre", {}, steps.join("\n")));
}

export async function accessPage() {
  const { Objects: rules, Count: total, Messages } = await call("rules", { filter: state.filter });
  const disabled = Messages.some((/** @type {string} */ each) => each.startsWith("AMQ8898"));
  return [
    card(
      heading("Channel authentication records", disabled && badge("CHLAUTH is disabled: none applies", "bad"), filterBox("Profile starts with", state)),
      table(rules, "There are no such records.", [
        ["Profile", (rule) => rule.CHLAUTH],
        ["Type", (rule) => rule.TYPE],
        ["Effect", effect],
        ["Matches", (rule) => [h("p", {}, matches(rule)), h("p.dim", {}, rule.DESCR)], "wide"],
        ["", removeButton],
      ]),
      total > rules.length && h("p.dim", {}, `These are ${rules.length} of ${count(total)}. Type a profile to find the rest.`),
    ),
    h("div.split", {}, card(heading("Add a record"), adder()), card(heading("Would this connection get in?"), tester(), state.verdict && verdict(state.verdict))),
  ];
}
