// The frame: the login, the choice of page, its refresh, and how old it is.

import { accessPage } from "./access.js";
import { call, logIn, login, logOut, Refusal, sentence, whyLoginEnded } from "./api.js";
import { auditPage } from "./audit.js";
import { channelsPage } from "./channels.js";
import { deadPage, letterPage } from "./dead.js";
import { h, morph } from "./dom.js";
import { form, input } from "./forms.js";
import { setStale, stale } from "./freshness.js";
import { jobPage, jobsPage, resultsPage } from "./jobs.js";
import { monitorsPage } from "./monitors.js";
import { address, age, notice, remark, time } from "./parts.js";
import { queuePage } from "./queue.js";
import { queuesPage } from "./queues.js";
import { searchPage } from "./search.js";
import { delayedPage, schedulesPage } from "./timers.js";

/** @typedef {import("./api.js").Row} Row */

/** The first page of each tab is the one that the tab leads to. */
const pages = new Map(Object.entries({
  queues: queuesPage, queue: queuePage, dead: deadPage, letter: letterPage, jobs: jobsPage, job: jobPage, results: resultsPage,
  delayed: delayedPage, schedules: schedulesPage, monitors: monitorsPage, channels: channelsPage, access: accessPage, audit: auditPage,
  search: searchPage,
}));
const systemTabs = ["Monitors", "Access", "Audit"];
const numbers = ["from", "id", "instance"];

/** What the address asks for. A visit lasts while only the words of its filter change. */
function wanted() {
  const [, asked, query] = /^#?([^?]*)\??(.*)/s.exec(location.hash) ?? [];
  const name = pages.has(asked) ? asked : "queues";
  const given = Object.fromEntries(new URLSearchParams(query));
  return { name, page: pages.get(name) ?? queuesPage, given, key: address(name, name === "search" ? given : { ...given, words: "" }) };
}

/**
 * @typedef {object} Visit
 * @property {string} key
 * @property {string} user
 * @property {Row} typed
 * @property {Row} [answer] The last that came.
 * @property {number} askedAt When that was asked for, by the clock that goes on while the computer sleeps.
 * @property {number} trustedUntil
 * @property {Error} [failure] Of the last call, if it failed.
 */
/** @type {Visit} */
let visit = { key: "", user: "", typed: {}, askedAt: 0, trustedUntil: 0 };
/** What the last answer said of the user. @type {Row} */
let rights = {};

/** @param {string} name */
const brand = (name) => h("span.brand", {}, h("img", { src: "icon.svg", alt: "", width: 22, height: 22 }), name);

function loginPage() {
  const fields = [
    input("User", "user", { required: true, autofocus: true, autocomplete: "username" }),
    input("Password", "password", { required: true, type: "password", autocomplete: "current-password" }),
  ];
  const ended = whyLoginEnded() && notice("ended", "warn", h("p", { role: "alert" }, `${whyLoginEnded()} Log in again to return to the same page.`));
  const help = remark("An administrator makes a login with ", h("code", {}, "tpmon user add"), ".");
  return h("div.card.login", { id: "door" }, brand("tpmon"), ended || null, form("login", fields, h("button.primary", {}, "Log in"), logIn), help);
}

function searchBox() {
  const { name, given } = wanted();
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = address("search", { words: String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("words")) });
    load();
  };
  const words = name === "search" ? given.words : "";
  const label = "Find a message by id, dedup id or key";
  return h("form.search", { role: "search", onsubmit, "data-key": words }, h("input", { type: "search", name: "words", placeholder: label, "aria-label": label, value: words }));
}

/** @param {string} tab @param {{user: string, manager: string}} who */
function header(tab, { user, manager }) {
  const firsts = [...pages].filter(([, page], place, all) => page !== searchPage && all.findIndex(([, other]) => other.tab === page.tab) === place);
  const links = firsts.filter(([, page]) => rights.sees_system || !systemTabs.includes(page.tab))
    .map(([name, page]) => h("a", { href: address(name), "data-key": name, "aria-current": page.tab === tab && "page" }, page.tab));
  const updated = visit.answer ? `Updated ${age(Math.max(0, Date.now() - visit.askedAt) / 1000)} ago` : "Not loaded";
  return h(
    "header",
    {},
    h("div.top", {}, brand(manager), searchBox(), h("span.dim", { id: "age" }, updated), h("span.dim.user", {}, user), h("button", { onclick: logOut }, "Log out")),
    h("nav", {}, links),
  );
}

function warning() {
  const { answer, failure, askedAt } = visit;
  if (!failure && !stale()) return null;
  const cause = failure ? sentence(failure.message) : "The monitor has not answered yet.";
  const since = answer && `This page is out of date. It shows how things stood at ${time(askedAt)}, ${age((Date.now() - askedAt) / 1000)} ago.`;
  return h("section.card.notice.bad", { id: "warning" }, h("p", { role: "alert" }, cause), since && h("p", {}, since));
}

function draw() {
  const who = login();
  const app = /** @type {Element} */ (document.getElementById("app"));
  if (!who) {
    document.title = "Log in · tpmon";
    return morph(app, h("div", { id: "app" }, loginPage()));
  }
  const { page, given, key } = wanted();
  if (key !== visit.key || who.user !== visit.user) visit = { key, user: who.user, typed: {}, askedAt: 0, trustedUntil: Date.now() + 5000 };
  setStale(Boolean(visit.failure) || Date.now() > visit.trustedUntil);
  document.title = `${stale() && visit.answer ? "Out of date · " : ""}${page.tab} · ${who.manager} · tpmon`;
  const content = visit.answer ? page.view(visit.answer, given, visit.typed) : [!visit.failure && remark("Loading…")];
  morph(app, h("div", { id: "app" }, header(page.tab, who), h(stale() ? "main.stale" : "main", { "data-key": key }, warning(), ...content)));
}

let calls = 0;
let timer = 0;

async function load() {
  clearTimeout(timer);
  const number = ++calls;
  draw();
  if (!login()) return;
  const { name, page, given } = wanted();
  const values = Object.entries(given).map(([each, value]) => [each, numbers.includes(each) ? Number(value) : value]);
  const askedAt = Date.now();
  const { answer, failure } = await call(page.call ?? name, Object.fromEntries(values))
    .then((found) => ({ answer: found, failure: undefined }), (error) => ({ answer: undefined, failure: error }));
  if (number !== calls) return;
  // A slow page is asked for less often, and one that nobody can see not at all.
  const took = Date.now() - askedAt;
  const pause = failure ? 2000 : Math.min(Math.max(2000, 5 * took), 15_000);
  visit.failure = failure;
  if (answer) {
    Object.assign(visit, { answer, askedAt, trustedUntil: Date.now() + pause + Math.min(2 * took, 10_000) + 3000 });
    rights = answer.user;
  } else if (!(failure instanceof Refusal && failure.isOutage)) {
    visit.answer = undefined;
  }
  draw();
  if (!document.hidden) timer = setTimeout(load, pause);
}

addEventListener("loginended", () => {
  rights = {};
  Object.assign(visit, { answer: undefined, failure: undefined });
  load();
});
for (const event of ["hashchange", "refresh", "visibilitychange", "online"]) addEventListener(event, load);
addEventListener("redraw", draw);
// A call that hangs must not keep the page from ageing.
setInterval(draw, 1000);
load();
