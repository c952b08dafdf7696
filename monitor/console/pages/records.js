// The parts of a channel authentication record, in words.

import { h } from "./dom.js";
import { badge } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** What a record of each type matches by. @type {Record<string, string[]>} */
export const keysOf = {
  ADDRESSMAP: ["ADDRESS"],
  USERMAP: ["CLNTUSER", "ADDRESS"],
  SSLPEERMAP: ["SSLPEER", "SSLCERTI", "ADDRESS"],
  QMGRMAP: ["QMNAME", "ADDRESS"],
  BLOCKUSER: ["USERLIST"],
  BLOCKADDR: ["ADDRLIST"],
};

/** A label and an example for each keyword. @type {Record<string, string[]>} */
export const wording = {
  ADDRESS: ["Address", "10.1.*"],
  CLNTUSER: ["Client's user", "teller"],
  SSLPEER: ["Certificate's subject", "CN=teller*,O=Bank"],
  SSLCERTI: ["Certificate's issuer", "CN=Bank CA"],
  QMNAME: ["Queue manager", "BRANCH"],
  USERLIST: ["Users to block", "bob, alice"],
  ADDRLIST: ["Addresses to block", "192.0.2.*, 10.9.*"],
};

/** @type {Record<string, string>} */
export const passwordRules = { ASQMGR: "as the queue manager requires", REQDADM: "required of administrators", REQUIRED: "required" };

/** @param {Row} rule */
export const isList = (rule) => rule.TYPE.startsWith("BLOCK");

/** @param {Row} rule */
export const admits = (rule) => !isList(rule) && rule.USERSRC !== "NOACCESS";

/** @param {Row} rule */
export const matches = (rule) => keysOf[rule.TYPE].filter((key) => rule[key]).map((key) => `${key}(${rule[key]})`).join(" ");

/** @param {Row} rule */
export function effect(rule) {
  if (!admits(rule)) return rule.WARN === "YES" ? badge("warns", "warn") : badge("refuses", "bad");
  return badge(rule.USERSRC === "MAP" ? `runs as ${rule.MCAUSER}` : "runs as the channel's user", "good");
}

/** @param {Row} rule */
export const summary = (rule) => h("p", {}, effect(rule), ` ${rule.CHLAUTH} ${rule.TYPE} ${matches(rule)}`);
