// Forms, and the dialog that confirms each action.

import { refresh } from "./api.js";
import { h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {Record<string, string>} Values */

/** @param {string} label @param {string} name @param {import("./dom.js").Attributes} more */
export const input = (label, name, more = {}) => h("label", {}, label, h("input", { name, id: name, autocomplete: "off", ...more }));

/** @param {string} label @param {string} name @param {string[]} choices @param {(choice: string) => void} [chosen] */
export function select(label, name, choices, chosen) {
  const onchange = chosen && ((/** @type {Event} */ event) => chosen(/** @type {HTMLSelectElement} */ (event.target).value));
  return h("label", {}, label, h("select", { name, id: name, onchange }, choices.map((each) => h("option", {}, each))));
}

/** A box that narrows a list as one types. @param {string} label @param {{filter: string}} state */
export function filterBox(label, state) {
  const oninput = (/** @type {Event} */ event) => {
    state.filter = /** @type {HTMLInputElement} */ (event.target).value;
    refresh();
  };
  return h("input", { type: "search", placeholder: label, "aria-label": label, value: state.filter, oninput });
}

/** By the id of a form, so that they outlast a refresh. @type {Map<string, string>} */
const failures = new Map();
addEventListener("hashchange", () => failures.clear());

/**
 * A failure of `submit` is shown in the form, and what was typed stays.
 * @param {string} id @param {Child} fields @param {Child} buttons @param {(values: Values) => Promise<unknown>} submit
 */
export function form(id, fields, buttons, submit) {
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const element = /** @type {HTMLFormElement} */ (event.target);
    const values = /** @type {Values} */ (Object.fromEntries(new FormData(element)));
    const pressed = [...element.querySelectorAll("button")];
    for (const button of pressed) button.disabled = true;
    failures.set(id, await submit(values).then(() => "", (error) => error.message));
    for (const button of pressed) button.disabled = false;
    element.querySelector(".error")?.replaceChildren(failures.get(id) ?? "");
  };
  return h("form", { id, onsubmit }, fields, h("p.error", { role: "alert" }, failures.get(id) || null), h("div.row", {}, buttons));
}

let toastTimer = 0;

/** Says what an action did, and shows its effect. @param {string} text */
export function announce(text) {
  const toast = document.getElementById("toast");
  toast?.replaceChildren(text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast?.replaceChildren(), 6000);
  refresh();
}

/**
 * @typedef {object} Action
 * @property {string} verb
 * @property {string} title
 * @property {string} effect
 * @property {Child} [more]
 * @property {(values: Values) => Promise<string>} run Gives what it did.
 */

/** @param {Action} action */
export function confirm({ verb, title, effect, more, run }) {
  failures.delete("confirm");
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": title }));
  const fields = [h("h2", {}, title), h("p.dim", {}, effect), more, input("Why, for the audit log", "why", { autofocus: true })];
  const buttons = [h("button.primary", {}, verb), h("button", { type: "button", onclick: () => dialog.close() }, "Cancel")];
  dialog.append(
    form("confirm", fields.flat(2), buttons, async (values) => {
      announce(await run(values));
      dialog.close();
    }),
  );
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {Action} action @param {{primary?: boolean, lacking?: string[]}} look `lacking` has the authorities that the user lacks. */
export function actionButton(action, { primary = false, lacking = [] } = {}) {
  const title = lacking.length > 0 && `You lack ${lacking.map((right) => `+${right}`).join(" and ")} on this queue`;
  return h(primary ? "button.primary" : "button", { onclick: () => confirm(action), disabled: Boolean(title), title }, action.verb);
}
