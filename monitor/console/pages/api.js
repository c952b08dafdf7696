// Calls to the monitor, and the login that they carry. It is kept for this tab alone.

/** @typedef {Record<string, any>} Row An answer, or a part of one. */

/** @returns {{token: string, user: string, manager: string} | null} */
export function login() {
  return JSON.parse(sessionStorage.getItem("login") ?? "null");
}

/** Asks for the page to be drawn again. */
export function refresh() {
  dispatchEvent(new Event("refresh"));
}

export class Refusal extends Error {
  /** @param {string} text @param {number} status */
  constructor(text, status) {
    super(text);
    this.status = status;
  }
}

/** @param {string} name @param {Row} values @returns {Promise<any>} */
export async function call(name, values = {}) {
  const response = await fetch(`api/${name}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${login()?.token}` },
    body: JSON.stringify(values),
  }).catch(() => {
    throw new Refusal("The monitor does not answer.", 503);
  });
  if (response.ok) return response.json();
  if (response.status === 401 && name !== "login") forget();
  if (response.headers.get("Content-Type") !== "application/json") throw new Refusal(await response.text(), response.status);
  const { error, hint } = await response.json();
  throw new Refusal(hint ? `${error}. ${hint}` : error, response.status);
}

function forget() {
  sessionStorage.removeItem("login");
  refresh();
}

/** @param {Row} credentials */
export async function logIn(credentials) {
  sessionStorage.setItem("login", JSON.stringify(await call("login", credentials)));
  refresh();
}

export function logOut() {
  return call("logout").finally(forget);
}
