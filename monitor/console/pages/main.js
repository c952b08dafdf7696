// The frame: the login, the choice of page, and its refresh every two seconds.

import { accessPage } from "./access.js";
import { logIn, login, logOut, Refusal } from "./api.js";
import { deadPage } from "./dead.js";
import { h, morph } from "./dom.js";
import { form, input } from "./forms.js";
import { address, notice } from "./parts.js";
import { queuePage } from "./queue.js";
import { queuesPage } from "./queues.js";
import { auditPage, channelsPage, monitorsPage } from "./system.js";

/** @typedef {import("./dom.js").Child} Child */

/** Each with the tab that it is under. @type {Map<string, [string, (given: URLSearchParams) => Promise<Child[]>]>} */
const pages = new Map([
  ["queues", ["Queues", queuesPage]],
  ["queue", ["Queues", queuePage]],
  ["dead", ["Dead letters", deadPage]],
  ["monitors", ["Monitors", monitorsPage]],
  ["channels", ["Channels", channelsPage]],
  ["access", ["Access", accessPage]],
  ["audit", ["Audit", auditPage]],
]);

/** @param {string} name */
const brand = (name) => h("span.brand", {}, h("img", { src: "icon.svg", alt: "", width: 22, height: 22 }), name);

function loginPage() {
  const fields = [
    input("User", "user", { required: true, autofocus: true, autocomplete: "username" }),
    input("Password", "password", { required: true, type: "password", autocomplete: "current-password" }),
  ];
  const help = h("p.dim", {}, "An administrator makes a login with ", h("code", {}, "tpmon user add"), ".");
  return h("div.card.login", {}, brand("tpmon"), form("login", fields, h("button.primary", {}, "Log in"), logIn), help);
}

/** @param {string} tab @param {{user: string, manager: string}} who */
function header(tab, { user, manager }) {
  const links = [...pages].filter(([name]) => name !== "queue")
    .map(([name, [title]]) => h("a", { href: address(name), "aria-current": title === tab && "page" }, title));
  return h("header", {}, brand(manager), h("nav", {}, links), h("div.row", {}, h("span.dim", {}, user), h("button", { onclick: logOut }, "Log out")));
}

/** @param {...Child} children */
function show(...children) {
  morph(/** @type {Element} */ (document.getElementById("app")), h("div", { id: "app" }, ...children));
}

/** While the monitor does not answer, the last figures stay, dimmed, under the reason. @param {string} id @param {unknown} error */
function failed(id, error) {
  const alert = notice("bad", h("p", {}, error instanceof Error ? error.message : String(error)));
  alert.setAttribute("role", "alert");
  const passing = error instanceof Refusal && error.status === 503;
  const before = passing ? [...(document.getElementById(id)?.children ?? [])].filter((each) => !each.matches("[role=alert]")) : [];
  return h("main.stale", { id }, alert, before.map((each) => each.cloneNode(true)));
}

let turns = 0;
let timer = 0;

async function draw() {
  clearTimeout(timer);
  const turn = ++turns;
  const who = login();
  if (!who) return show(loginPage());
  const [name, query] = location.hash.slice(1).split("?");
  const [tab, page] = pages.get(name) ?? ["Queues", queuesPage];
  const id = `page${location.hash}`;
  const began = performance.now();
  const main = await page(new URLSearchParams(query)).then((parts) => h("main", { id }, ...parts), (error) => failed(id, error));
  if (turn !== turns) return;
  document.title = `${tab} · ${who.manager} · tpmon`;
  show(header(tab, who), main);
  // A slow page is asked for less often, and one that nobody can see not at all.
  if (!document.hidden) timer = setTimeout(draw, Math.max(2000, 5 * Math.min(performance.now() - began, 3000)));
}

for (const event of ["hashchange", "refresh", "visibilitychange"]) addEventListener(event, draw);
draw();
