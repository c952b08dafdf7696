// Jobs, their progress and their results.

import { actionButton, lacks } from "./actions.js";
import { act } from "./api.js";
import { h } from "./dom.js";
import { filterBox } from "./forms.js";
import { content } from "./message.js";
import { card, count, counted, facts, heading, jobLink, link, notice, outcome, pager, queueLink, remark, state, table, time } from "./parts.js";

/** @typedef {import("./api.js").Row} Row */

/** How many of its records have an outcome. @param {Row} job */
function progress({ records, submitted, duplicate, pending }) {
  const ended = submitted + duplicate - pending;
  const bar = h("progress", { max: records || 1, value: records ? ended : 1, "aria-label": "Records that have an outcome" });
  return h("span.progress", {}, bar, `${count(ended)} of ${count(records)}`);
}

/** @param {Row} job */
const targetOf = ({ target }) => `${target.startsWith("-d") ? "group" : "queue"} ${target.slice(3)}`;

/** @param {Row} job */
const deadOf = ({ dead, name }) => dead > 0 && link(count(dead), "dead", { job: name });

/** @type {import("./parts.js").Page} */
export const jobsPage = {
  tab: "Jobs",
  view: (answer, given) => [
    card(
      "jobs",
      heading("Jobs, newest first", filterBox("Job's name", "jobs", given)),
      table(answer.rows, (job) => job.name, `There is no ${given.words ? "such " : ""}job${answer.user.administers ? "" : " for the queues on which you have +dsp"}.`, [
        ["Job", (job) => jobLink(job.name), "bare"],
        ["State", (job) => state(job.state), "bare"],
        ["Progress", progress, "bare"],
        ["Processed", (job) => count(job.processed), "number"],
        ["Dead", deadOf, "number"],
        ["Started", (job) => time(job.started_at)],
        ["Target", targetOf, "wide"],
      ]),
      pager(answer, "jobs", given),
    ),
  ],
};

/** @param {Row} job @param {string[]} rights */
function cancelButton({ name: job, state: stage }, rights) {
  return ["loading", "interrupted", "pending"].includes(stage) && actionButton({
    verb: "Cancel the job",
    title: `Cancel job ${job}?`,
    effect: "Its load stops, and its messages that have not run are withdrawn. What was processed stays processed. It cannot go on afterwards.",
    grave: true,
    async run({ why }) {
      const { withdrawn } = await act("cancel_job", { job, why });
      return withdrawn === null ? `Job ${job} had nothing left to cancel` : `Job ${job} is cancelled: ${counted(withdrawn, "message")} withdrawn`;
    },
  }, { barred: lacks(rights, ["chg", "get"]) });
}

/** @param {Row} job @param {string[]} rights */
function resultLinks({ name: job, keeps_results: kept }, rights) {
  if (!kept) return remark("This job was loaded without --results, so only its counts and its dead letters are known.");
  if (!rights.includes("browse")) return remark("You lack +browse on its queues, which would show each record's outcome.");
  return h("div.row", {}, link("Every record", "results", { job }), "·", link("Only those not processed", "results", { job, outcome: "unprocessed" }));
}

/** @type {import("./parts.js").Page} */
export const jobPage = {
  tab: "Jobs",
  view({ job, queues, rights }) {
    const some = (/** @type {number} */ many) => many > 0 && count(many);
    const counts = {
      Records: count(job.records), "Not put": some(job.records - job.submitted - job.duplicate), Duplicates: some(job.duplicate), Waiting: some(job.pending),
      Processed: count(job.processed), Dead: deadOf(job), Expired: some(job.expired), Purged: some(job.purged), Cancelled: some(job.cancelled), Forwarded: some(job.forwarded),
    };
    const terms = {
      File: job.file, Target: targetOf(job), Queues: h("span.row", {}, queues.slice(0, 20).map(queueLink)), Started: time(job.started_at),
      "Its end": job.then_queue && (job.told_at ? `was told on ${job.then_queue} at ${time(job.told_at)}` : `will be told on ${job.then_queue}`),
      "Replayed after its end": some(job.late_replays),
    };
    return [
      h("div.row", {}, h("h1", {}, job.name), h("span.first", {}, state(job.state)), cancelButton(job, rights)),
      job.state === "interrupted" && notice("interrupted", "bad", h("p", {}, "Its load ended before all of its file was in. Run the same tpmon put again, or cancel it.")),
      job.then_refusal && notice("untold", "warn", h("p", {}, `Its end cannot be told: ${job.then_refusal}.`)),
      h("div.split", {}, card("progress", heading("Progress", progress(job)), facts(counts)), card("terms", heading("Load"), facts(terms))),
      card("results", heading("Results"), resultLinks(job, rights)),
    ];
  },
};

/** @type {import("./parts.js").Page} */
export const resultsPage = {
  tab: "Jobs",
  view: (answer, given) => [
    card(
      "results",
      heading([given.outcome ? "Records not processed, of job " : "Results of job ", jobLink(given.job)], given.outcome && link("Show all", "results", { job: given.job })),
      table(answer.rows, (row) => row.record, "There are none.", [
        ["Record", (row) => count(row.record), "number"],
        ["Outcome", (row) => outcome(row.outcome), "bare"],
        ["Reply or error", (row) => [content(row.reply), row.error], "wide"],
      ]),
      pager(answer, "results", given),
      remark("tpmon job results writes them all as a CSV or JSON file."),
    ),
  ],
};
