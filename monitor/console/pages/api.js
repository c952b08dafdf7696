// Calls to the monitor, and the login that they carry. It is kept for this tab alone.

/** @typedef {Record<string, any>} Row An answer, or a part of one. */

/** @returns {{token: string, user: string, manager: string} | null} */
export function login() {
  return JSON.parse(sessionStorage.getItem("login") ?? "null");
}

/** Why the last login ended, unless its user logged out. */
export const whyLoginEnded = () => sessionStorage.getItem("ended");

/** Asks for the page's figures to be fetched again. */
export function refresh() {
  dispatchEvent(new Event("refresh"));
}

/** Asks for the page to be drawn again from the figures that it has. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}

export class Refusal extends Error {
  /** @param {string} text @param {number} status It is 0 if no answer came. */
  constructor(text, status) {
    super(text);
    this.status = status;
  }

  /** Whether the monitor or its database was out of reach, as opposed to saying no. */
  get isOutage() {
    return this.status === 0 || this.status >= 500;
  }
}

/** @param {string} text */
export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

/** @param {string} name @param {Row} values @param {Record<string, string>} headers @returns {Promise<any>} */
export async function call(name, values = {}, headers = {}) {
  const token = login()?.token;
  let response, text;
  try {
    response = await fetch(`api/${name}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${token}`, ...headers },
      body: JSON.stringify(values),
      signal: AbortSignal.timeout(30_000),
    });
    text = await response.text();
  } catch {
    throw new Refusal("The monitor does not answer.", 0);
  }
  if (response.ok) return JSON.parse(text);
  if (response.headers.get("Content-Type") !== "application/json") throw new Refusal(text, response.status);
  const { error, hint } = JSON.parse(text);
  if (response.status === 401 && name !== "login" && token === login()?.token) forget(sentence(error));
  throw new Refusal(hint ? `${error}. ${hint}` : error, response.status);
}

/** A call that changes something. Its key keeps the browser's own repeat of it from counting. @param {string} name @param {Row} values */
export function act(name, values) {
  return call(name, values, { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") }).catch((error) => {
    if (!error.isOutage) throw error;
    throw new Refusal(`${sentence(error.message)} It is not known whether this was done, so look before you repeat it.`, error.status);
  });
}

/** @param {string} why */
function forget(why) {
  sessionStorage.removeItem("login");
  sessionStorage.setItem("ended", why);
  dispatchEvent(new Event("loginended"));
}

/** @param {Row} credentials */
export async function logIn(credentials) {
  sessionStorage.setItem("login", JSON.stringify(await call("login", credentials)));
  sessionStorage.removeItem("ended");
  refresh();
}

/** This tab forgets its token at once, even if the monitor cannot be told. */
export function logOut() {
  call("logout").catch(() => {});
  forget("");
}
