// graphile-worker, with the settings of https://worker.graphile.org/docs/performance.
// Usage: node graphile.cjs migrate|count|stamp|post|by_key [CONCURRENT_JOBS]
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { Logger, run, runMigrations } = require("graphile-worker");

const work = process.argv[2];
const connectionString = process.env.PEER_DATABASE;
const tally = { file: fs.openSync("tally", "r+"), count: 0, sum: 0, due: false };

function add(number) {
  tally.count += 1;
  tally.sum += number;
  if (tally.due) return;
  tally.due = true;
  setImmediate(() => {
    tally.due = false;
    fs.writeSync(tally.file, BigInt64Array.of(BigInt(tally.count), BigInt(tally.sum)), 0, 16, 0);
  });
}

const tasks = {
  count: (payload) => add(payload.n),
  stamp(payload) {
    fs.appendFileSync("latencies", `${Number(process.hrtime.bigint() / 1000n) - payload.n}\n`);
    add(payload.n);
  },
  async by_key(payload, { getQueueName }) {
    const key = await getQueueName();
    if (key === "hot") return sleep(50);
    if (key.startsWith("slow")) await sleep(200);
    return key.startsWith("timed") ? tasks.stamp(payload) : add(payload.n);
  },
  async post(payload, { withPgClient }) {
    await withPgClient((client) =>
      client.query({ name: "post", text: "SELECT bank.post($1)", values: [JSON.stringify(payload)] }));
    add(0);
  },
};

async function main() {
  const logger = new Logger(() => (level, text) => level === "error" && console.error(text));
  if (work === "migrate") return runMigrations({ connectionString, logger });
  const worker = {
    connectionString, logger, concurrentJobs: 24, maxPoolSize: 25,
    localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0,
  };
  // Jobs are fetched one at a time, so that no job holds its named queue while it waits in a local one.
  if (work === "by_key") Object.assign(worker, { concurrentJobs: Number(process.argv[3]), localQueue: { size: -1 } });
  const runner = await run({ preset: { worker }, taskList: { task: tasks[work] }, noHandleSignals: true });
  console.error("running");
  await runner.promise;
}

main();
