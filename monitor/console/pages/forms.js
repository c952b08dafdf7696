// Forms, whose fields show what their page remembers, so that no refresh and no outage loses or mixes up what was typed.

import { redraw, refresh } from "./api.js";
import { h } from "./dom.js";
import { address } from "./parts.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./dom.js").Attributes} Attributes */
/** @typedef {Record<string, string>} Values */

/** @param {string} label @param {string} name @param {Attributes} more */
export const input = (label, name, more = {}) => h("label", { "data-key": name }, label, h("input", { name, autocomplete: "off", ...more }));

/** The fields of a form whose values are kept in `values`. @param {Values} values @param {() => void} changed */
export function fieldsOf(values, changed = () => {}) {
  const oninput = (/** @type {Event} */ event) => {
    const { name, value } = /** @type {HTMLInputElement} */ (event.target);
    values[name] = value;
    changed();
    redraw();
  };
  return {
    /** @param {string} label @param {string} name @param {Attributes} more */
    input: (label, name, more = {}) => input(label, name, { value: values[name], oninput, ...more }),
    /** @param {string} label @param {string} name @param {Record<string, string>} choices The words for each value. */
    select(label, name, choices) {
      const options = Object.entries(choices).map(([value, words]) => h("option", { value, selected: value === values[name] }, words));
      return h("label", { "data-key": name }, label, h("select", { name, oninput }, options));
    },
  };
}

let typingTimer = 0;

/** A box that narrows a page's list as one types. @param {string} label @param {string} page @param {Values} given */
export function filterBox(label, page, given) {
  const oninput = (/** @type {Event} */ event) => {
    history.replaceState(null, "", address(page, { ...given, from: 0, words: /** @type {HTMLInputElement} */ (event.target).value }));
    clearTimeout(typingTimer);
    typingTimer = setTimeout(refresh, 250);
  };
  return h("input.filter", { type: "search", placeholder: label, "aria-label": label, value: given.words, oninput });
}

/** By the id of a form, so that they outlast a refresh. @type {Map<string, {failure: string, busy: boolean}>} */
const progress = new Map();
for (const event of ["hashchange", "loginended"]) addEventListener(event, () => progress.clear());

/**
 * A failure of `submit` is shown in the form, and what was typed stays.
 * @param {string} id @param {Child} fields @param {Child} buttons @param {(values: Values) => Promise<unknown>} submit
 */
export function form(id, fields, buttons, submit) {
  const own = progress.get(id) ?? { failure: "", busy: false };
  progress.set(id, own);
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (own.busy) return;
    const element = /** @type {HTMLFormElement} */ (event.target);
    const show = (/** @type {boolean} */ busy, /** @type {string} */ failure) => {
      Object.assign(own, { busy, failure });
      element.setAttribute("aria-busy", String(busy));
      element.querySelector(".error")?.replaceChildren(failure);
    };
    show(true, "");
    show(false, await submit(/** @type {Values} */ (Object.fromEntries(new FormData(element)))).then(() => "", (error) => error.message));
  };
  return h("form", { id, onsubmit, "aria-busy": String(own.busy) }, fields, h("p.error", { role: "alert" }, own.failure || null), h("div.row", {}, buttons));
}
