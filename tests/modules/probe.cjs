// The probe service in Node. probe.cpp describes its bodies.
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const tpmon = require("tpmon");

const note = (c, m, text) => c.query("INSERT INTO effect (queue, body) VALUES ($1, $2)", [m.queue, text]);
const fail = (error) => Promise.reject(error);

async function waitFor(path) {
  while (!fs.existsSync(path)) await sleep(1);
}

async function contend(c, m) {
  if (fs.mkdirSync(`once-${m.id}`, { recursive: true })) await c.query("DO $$ BEGIN RAISE serialization_failure; END $$");
}

const fields = (m) =>
  [m.id, m.queue, m.seq, m.key, m.dedup, m.correlationId, m.replyTo, m.sender, m.attempt, m.job, m.record, Math.floor(m.putAt / 1000)];

const verbs = {
  rollback: () => fail(new Error("no luck")),
  garble: () => fail(new Error(`\udcff\0\nline\x1b${"\u{1F4A5}".repeat(3_000_000)}`)),
  reject: () => fail(new tpmon.Reject("not wanted")),
  retry: (c, m, a) => fail(new tpmon.Retry(Number(a), "not today")),
  freeze: () => fail(new tpmon.Hold("it is frozen")),
  badsql: (c) => c.query("SELECT 1 / 0"),
  sql: (c, m, a) => c.query(a),
  gate: (c, m, a) => c.query("SELECT pg_advisory_xact_lock_shared($1)", [a]),
  note,
  timer: (c, m, a) => tpmon.put(c, "OUT", "rang", { dedup: a, due: new Date("2099-01-01T00:00Z") }),
  cancel: async (c, m, a) => note(c, m, (await tpmon.cancel(c, "OUT", a)) ? "cancelled" : "too late"),
  put: (c, m, a) => tpmon.put(c, a, "sent"),
  "put-number": (c) => tpmon.put(c, "OUT", 7),
  pass: (c, m, a) => tpmon.put(c, a, "passed", { properties: m.properties }),
  fields: (c, m) => note(c, m, fields(m).join(" ")),
  swallow: (c) => c.query("SELECT 1 / 0").catch(() => {}),
  nest: (c) => c.query("SAVEPOINT s; INSERT INTO effect (body) VALUES ('undone'); ROLLBACK TO s"),
  contend,
  forget: (c, m) => void note(c, m, "debit").then(() => note(c, m, "credit")),
  late: (c, m) => void waitFor("released").then(() => note(c, m, "late")).catch((error) => console.log(error.message)),
  misspell: (c) => tpmon.put(c, "OUT", "x", { delay: 5 }),
  "retry-why": () => fail(new tpmon.Retry("busy")),
  segv: () => process.kill(process.pid, "SIGSEGV") && waitFor("never"),
  exit: () => process.exit(0),
  oom: () => process.kill(process.pid, "SIGKILL"),
  hang: () => waitFor("never"),
  hold: () => waitFor("released"),
  pid: (c, m) => note(c, m, `pid ${process.pid}`),
  print: (c, m, a) => console.log(a),
  helper: (c, m) => note(c, m, `pid ${spawn("sleep", ["600"]).pid}`),
};

const replies = {
  reply: (a) => a,
  "huge-reply": (a) => Buffer.alloc(Number(a), "x"),
  "number-reply": () => 7,
  "mark-reply": () => ({ body: "marked", properties: { fee: 1.5, final: true, status: "mine" } }),
};

tpmon.serve(async (client, message) => {
  const body = message.body.toString();
  fs.appendFileSync("runs", `${body}\n`);
  await note(client, message, body);
  let reply;
  for (const step of fs.existsSync("mended") ? [] : body.split("+")) {
    const [, verb, argument] = /^([^=]*)=?(.*)$/s.exec(step);
    reply = replies[verb]?.(argument) ?? reply;
    await verbs[verb]?.(client, message, argument);
  }
  return reply;
});
