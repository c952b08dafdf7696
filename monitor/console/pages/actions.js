// The buttons that change things, and the dialog that confirms each.

import { refresh } from "./api.js";
import { h } from "./dom.js";
import { form, input } from "./forms.js";
import { stale } from "./freshness.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @typedef {object} Action
 * @property {string} verb
 * @property {string} title
 * @property {string} effect
 * @property {() => Child | Promise<Child>} [more] What else its dialog shows or asks for.
 * @property {boolean} [grave] It cannot be undone or lowers a guard, so it needs a reason.
 * @property {(values: Record<string, string>) => Promise<string>} run Gives what it did.
 */

let toastTimer = 0;

/** Says what an action did, and shows its effect. @param {string} text */
export function announce(text) {
  const toast = document.getElementById("toast");
  toast?.replaceChildren(text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast?.replaceChildren(), 6000 + 40 * text.length);
  refresh();
}

/** It rises when the user leaves a page or a login ends, and a dialog belongs to both. */
let visit = 0;
for (const event of ["hashchange", "loginended"]) {
  addEventListener(event, () => {
    ++visit;
    document.querySelector("dialog")?.close();
  });
}
addEventListener("loginended", () => document.getElementById("toast")?.replaceChildren());

let dialogs = 0;

/** @param {Action} action */
export async function confirm({ verb, title, effect, more, grave, run }) {
  const asked = visit;
  const extra = await more?.();
  if (asked !== visit || document.querySelector("dialog")) return;
  // Enter in a field would press the first button, which only the user may do.
  const onkeydown = (/** @type {Event} */ event) => {
    if (/** @type {KeyboardEvent} */ (event).key === "Enter" && event.target instanceof HTMLInputElement) event.preventDefault();
  };
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": title, onkeydown }));
  const fields = [h("h2", {}, title), h("p.dim", {}, effect), extra, input("Why, for the audit log", "why", { required: grave })];
  const buttons = [h(grave ? "button.grave" : "button.primary", {}, verb), h("button", { type: "button", onclick: () => dialog.close() }, "Close")];
  const submit = async (/** @type {Record<string, string>} */ values) => {
    const silence = "There is no answer yet, so it is not known whether this has been done.";
    const timer = setTimeout(() => dialog.querySelector(".error")?.replaceChildren(silence), 4000);
    try {
      announce(await run(values));
      dialog.close();
    } catch (error) {
      if (dialog.open) throw error;
      announce(`${title} ${error instanceof Error ? error.message : error}`);
    } finally {
      clearTimeout(timer);
    }
  };
  dialog.append(form(`confirm-${++dialogs}`, fields.flat(2), buttons, submit));
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  document.getElementById("toast")?.replaceChildren();
  dialog.showModal();
}

/** What keeps a user who has `held` from what needs `needed`, or nothing. @param {string[] | undefined} held @param {string[]} needed */
export function lacks(held, needed) {
  const missing = needed.filter((right) => !held?.includes(right));
  return missing.length > 0 && `You lack ${missing.map((right) => `+${right}`).join(" and ")}`;
}

/** @param {Record<string, any>} user */
export const lacksAdministrator = (user) => !user.administers && "Only members of group mqm may do this";

/** @param {Action} action @param {{primary?: boolean, barred?: string | false}} look `barred` says why the user may not. */
export function actionButton(action, { primary = false, barred = false } = {}) {
  const title = barred || (stale() && "This page is out of date");
  const onclick = () => confirm(action).catch((error) => announce(error.message));
  return h(primary ? "button.primary" : "button", { type: "button", "data-key": action.title, onclick, disabled: Boolean(title), title }, action.verb);
}
