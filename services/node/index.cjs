// Services for tpmon. index.d.ts describes the interface, and docs/protocol.md the monitor's protocol.
"use strict";

const fs = require("node:fs");
const net = require("node:net");
const readline = require("node:readline");

/** @typedef {import("pg").Client} Client */
/** @typedef {import("./index").Handler} Handler */
/** @typedef {import("./index").Properties} Properties */

class Reject extends Error {
  constructor(why = "rejected") {
    super(why);
  }
}

class Retry extends Error {
  constructor(afterMs = 1000, why = "the service asked to retry later") {
    super(why);
    if (!Number.isFinite(afterMs)) throw new TypeError("Retry takes a number of milliseconds, and then the reason");
    this.afterMs = afterMs;
  }
}

class Hold extends Error {
  constructor(why = "the service asked to hold it") {
    super(why);
  }
}

/** @param {object} rest */
function refuseUnknown(rest) {
  for (const name of Object.keys(rest)) throw new TypeError(`tpmon does not know the option ${name}`);
}

/** @param {unknown} body @param {string} what */
function asBuffer(body, what) {
  if (typeof body === "string" || body instanceof Uint8Array) return Buffer.from(body);
  throw new TypeError(`${what} must be a string or a Buffer, and not ${typeof body}`);
}

/** @param {Properties | undefined} properties */
function asJson(properties) {
  const pairs = Object.entries(properties ?? {}).map(
    ([name, value]) => `${JSON.stringify(name)}:${typeof value === "bigint" ? value : JSON.stringify(value) ?? null}`,
  );
  return pairs.length > 0 ? `{${pairs}}` : null;
}

/** JSON.parse would round a long integer. The object is flat, so its tokens are names and values in turn.
 * @param {string | null} json */
function parseProperties(json) {
  const tokens = (json?.match(/"(?:[^"\\]|\\.)*"|[^\s{}:,]+/g) ?? []).map((token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? BigInt(token) : JSON.parse(token),
  );
  return Object.fromEntries(tokens.flatMap((token, place) => (place % 2 === 0 ? [[token, tokens[place + 1]]] : [])));
}

/** @param {Buffer} body @param {string} fields @returns {import("./index").Message} */
function messageFrom(body, fields) {
  const [id, queue, seq, key, dedup, correlationId, replyTo, sender, putAtUs, attempt, job, record, topic, json] = JSON.parse(fields);
  const [putAt, properties] = [new Date(putAtUs / 1000), parseProperties(json)];
  return { body, id, queue, seq, key, dedup, correlationId, replyTo, sender, putAt, attempt, job, record, topic, properties };
}

/** @type {typeof import("./index").put} */
async function put(client, queue, body, options = {}) {
  const { toGroup, key, dedup, delayMs, expiryMs, replyTo, correlationId, properties, due, ...rest } = options;
  refuseUnknown(rest);
  const interval = (/** @type {number | undefined} */ ms) => (ms === undefined ? null : `${ms} ms`);
  const { rows } = await client.query(
    `SELECT dbq.${toGroup ? "put_group" : "put"}($1::text, $2::bytea, $3::text, $4::text, $5::interval, $6::interval,` +
      " $7::text, $8::text, $9::jsonb, $10::timestamptz)::text AS seq",
    [queue, asBuffer(body, "a put's body"), key, dedup, interval(delayMs), interval(expiryMs), replyTo, correlationId, asJson(properties),
      due?.toISOString()],
  );
  return rows[0].seq;
}

/** @type {typeof import("./index").cancel} */
async function cancel(client, queueOrGroup, dedup) {
  const { rows } = await client.query("SELECT dbq.cancel($1::text, $2::text)::text AS cancelled", [queueOrGroup, dedup]);
  return rows[0].cancelled === "true";
}

/** pg reads most of libpq's variables, but gives PGSSLMODE another meaning and reads no certificate. */
async function connectAsMonitor() {
  const pg = require(require.resolve("pg", { paths: [process.cwd(), __dirname] }));
  const { PGSSLMODE: mode = "disable", PGSSLROOTCERT, PGSSLCERT, PGSSLKEY } = process.env;
  const read = (/** @type {string | undefined} */ path) => (path ? fs.readFileSync(path) : undefined);
  const ssl = mode !== "disable" && {
    rejectUnauthorized: mode.startsWith("verify") || Boolean(PGSSLROOTCERT),
    ...(mode === "verify-full" ? {} : { checkServerIdentity: () => undefined }),
    ca: read(PGSSLROOTCERT),
    cert: read(PGSSLCERT),
    key: read(PGSSLKEY),
  };
  const client = new pg.Client({ ssl });
  await client.connect();
  return client;
}

/** The handler has the client only until it returns. A query that it did not await would otherwise be half of its work, or
 * run in another message's transaction.
 * @param {Handler} handler @param {Client} client @param {import("./index").Message} message */
async function callHandler(handler, client, message) {
  let open = 0;
  /** @type {(() => Promise<never>) | null} */
  let refuse = null;
  /** @param {[any]} values */
  const query = (...values) => {
    const result = refuse ? refuse() : client.query(...values);
    if (!refuse && result instanceof Promise) {
      open += 1;
      const close = () => (open -= 1);
      result.then(close, close);
    }
    return result;
  };
  try {
    const lent = new Proxy(client, { get: (target, name) => (name === "query" ? query : Reflect.get(target, name)) });
    const result = await handler(lent, message);
    if (open > 0) throw new Error("the handler returned with a query still running; await each one");
    refuse = () => Promise.reject(new Error(`the handler of message ${message.id} ran a query after it returned; await each one`));
    return result;
  } finally {
    // The work is being rolled back, so whatever is left of it need never go on.
    refuse ??= () => new Promise(() => {});
  }
}

/** One transaction. It knows how far it has come, for the report of a failure. */
class Attempt {
  step = "begin";
  place = 0;

  /** @param {Client} client @param {string} opening @param {Handler} handler */
  async run(client, opening, handler) {
    const rows = [await client.query(opening)].flat().at(-1)?.rows ?? [];
    this.step = "handler";
    const replies = [];
    const properties = [];
    let context = null;
    for (const [place, row] of rows.entries()) {
      this.place = place;
      if (row.trace_context !== context) await client.query("SELECT dbq.continue_trace($1)", [row.trace_context]);
      context = row.trace_context;
      const result = (await callHandler(handler, client, messageFrom(row.body, row.fields))) ?? null;
      const isWhole = result && typeof result === "object" && "body" in result;
      const { body, properties: its, ...rest } = isWhole ? result : { body: result, properties: {} };
      refuseUnknown(rest);
      const bytes = body === null ? null : asBuffer(body, "the handler's result");
      if (!row.wants_reply) continue;
      replies.push(bytes);
      properties.push(asJson(its));
    }
    this.step = "commit";
    if (replies.length > 0) await client.query("SELECT dbq.send_replies($1, $2)", [replies, properties]);
    await client.query("CLOSE dbq_attempt; COMMIT");
  }

  /** Its code, its delay and its text. @param {any} error @param {string} usualCode */
  static describe(error, usualCode) {
    if (error instanceof Retry) return `TP101 ${Math.ceil(Math.min(Math.max(error.afterMs, 0), 365 * 864e5))}ms ${error.message}`;
    if (error instanceof Reject || error instanceof Hold) return `${error instanceof Reject ? "TP100" : "TP103"} - ${error.message}`;
    // A library may wrap the driver's error, whose code tells a deadlock or a full queue from the message's own fault.
    const sql = [error, error?.cause].find((each) => each?.severity && /^\w{5}$/.test(each.code));
    if (sql) return `${sql.code} ${(sql.code === "TP101" && sql.hint?.replaceAll(" ", "")) || "-"} ${sql.message}`;
    // The fault is neither this library's nor Node's, so their lines are passed over.
    const frames = String(error?.stack).split("\n").filter((line) => !line.includes(__filename) && !/[ (]node:/.test(line));
    const place = /^ +at .*\/([^/\n]+:\d+):\d+\)?$/m.exec(frames.join("\n"));
    return `${usualCode} - ${String(error)}${place ? ` (${place[1]})` : ""}`;
  }
}

class Server {
  /** @type {Client[]} */
  idle = [];
  /** The code with which the server said why it ends a session. @type {WeakMap<Client, string>} */
  farewells = new WeakMap();

  /** @param {Handler} handler @param {() => Promise<Client>} connect */
  constructor(handler, connect) {
    this.handler = handler;
    this.connect = connect;
  }

  async open() {
    const client = await this.connect();
    const noteFarewell = (/** @type {any} */ { code }) => /^(57P0.|25P03)$/.test(code) && this.farewells.set(client, code);
    client.on("notice", noteFarewell).on("error", noteFarewell);
    client.on("error", () => (this.idle = this.idle.filter((other) => other !== client)));
    // So that nothing is written after a handler has ended its transaction.
    await client.query("SET default_transaction_read_only = on");
    return client;
  }

  /** @param {string} opening */
  async reportOn(opening) {
    const attempt = new Attempt();
    const client = this.idle.pop() ?? (await this.open().catch((error) => new Error(error.message)));
    if (client instanceof Error) return `failed begin 0 08006 - ${client.message}`;
    try {
      await attempt.run(client, opening, this.handler);
      this.idle.push(client);
      return "committed";
    } catch (error) {
      // Only outside a transaction is a savepoint refused with this code.
      const hasEnded = await client.query("SAVEPOINT tpmon").then(() => false, (refusal) => refusal.code === "25P01");
      const isConnected = await client.query("ROLLBACK").then(() => true, () => false);
      if (isConnected) this.idle.push(client);
      else client.end().catch(() => {});
      const usualCode = isConnected ? "-" : (this.farewells.get(client) ?? "08006");
      const cause = hasEnded && attempt.step === "handler" ? "TP104 -" : Attempt.describe(error, usualCode);
      return `failed ${attempt.step} ${attempt.place} ${cause}`;
    }
  }

  async run() {
    this.idle.push(await this.open());
    const monitor = new net.Socket({ fd: 0, readable: true, writable: true });
    const requests = readline.createInterface({ input: monitor });
    requests.on("close", () => process.exit(0));
    requests.on("line", async (line) => {
      const space = line.indexOf(" ");
      const report = await this.reportOn(line.slice(space + 1));
      monitor.write(`${line.slice(0, space)} ${report.slice(0, 4000).replace(/\s+/g, " ")}\n`);
    });
    monitor.write("ready 1\n");
  }
}

/** @type {typeof import("./index").serve} */
function serve(handler, { connect = connectAsMonitor } = {}) {
  if (!process.env.TPMON_TRANSACTIONS) {
    throw new Error("This is a tpmon service. Name it as a service's command in the definitions, and run tpmon run.");
  }
  new Server(handler, connect).run().catch((error) => {
    console.error(String(error));
    process.exit(1);
  });
}

module.exports = { Reject, Retry, Hold, put, cancel, serve };
