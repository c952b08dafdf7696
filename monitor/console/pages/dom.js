// Elements are built here and nowhere else. A string always becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

const handlers = ["onclick", "oninput", "onchange", "onsubmit"];

/**
 * @param {string} selector A tag and its classes, such as "p.dim".
 * @param {Attributes} attributes
 * @param {...Child} children
 * @returns {Element}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const drawn = tag === "svg" || tag === "path";
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (handlers.includes(name)) Reflect.set(element, name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat(2)) {
    if (child !== false && child != null) element.append(typeof child === "number" ? String(child) : child);
  }
  return element;
}

/**
 * Makes `old` like `fresh` with the least change, so that a refresh keeps the focus, the selection and what was typed.
 * Elements with different ids are never taken for each other.
 * @param {Node} old
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  if (old instanceof Text && fresh instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (old instanceof Element && fresh instanceof Element && old.tagName === fresh.tagName && old.id === fresh.id) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    for (const name of handlers) Reflect.set(old, name, Reflect.get(fresh, name));
    const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
    news.forEach((child, place) => (olds[place] ? morph(olds[place], child) : old.append(child)));
    for (const extra of olds.slice(news.length)) extra.remove();
  } else {
    old.parentNode?.replaceChild(fresh, old);
  }
}
