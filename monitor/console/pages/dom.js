// Elements are built here and nowhere else. A string always becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

const handlers = ["onclick", "oninput", "onchange", "onsubmit", "onkeydown"];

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

/** Nodes are taken for each other only if this is the same. @param {Node} node */
const identity = (node) => (node instanceof Element ? `${node.tagName} ${node.id} ${node.getAttribute("data-key")}` : node.nodeName);

/**
 * Makes `old` like `fresh` with the least change, so that a refresh keeps the focus, the selection and what was typed. An element
 * with an id or a `data-key` stays itself wherever it comes to stand, so the focus never slips to another row or another button.
 * @param {Node} old
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  if (old instanceof Text && fresh instanceof Text && old.data !== fresh.data) old.data = fresh.data;
  if (!(old instanceof Element && fresh instanceof Element)) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of handlers) Reflect.set(old, name, Reflect.get(fresh, name));

  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of old.childNodes) spare.set(identity(child), [...(spare.get(identity(child)) ?? []), child]);
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = spare.get(identity(child))?.shift();
    if (kept) morph(kept, child);
    return kept ?? child;
  });
  for (const unwanted of [...spare.values()].flat()) unwanted.remove();
  wanted.forEach((child, place) => {
    // Moving an element takes the focus from it, so the others move around it.
    if (child.contains(document.activeElement)) while (old.childNodes[place] !== child) old.childNodes[place].remove();
    else if (old.childNodes[place] !== child) old.insertBefore(child, old.childNodes[place] ?? null);
  });
}
