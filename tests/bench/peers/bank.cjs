// Debit-credit in Node. Usage: bank.cjs [QUEUES BATCH]
// With no argument it is tpmon's service. With them, it is the loop that people write, until those queues are empty.
const pg = require("pg");

const [queues, batch] = process.argv.slice(2);
const run = (client, name, text, ...values) => client.query({ name, text, values });

async function post(client, body) {
  const { id, account, teller, branch, amount } = JSON.parse(body);
  await run(client, "account", "UPDATE bank.account SET balance = balance + $1 WHERE id = $2 RETURNING balance", amount, account);
  await run(client, "teller", "UPDATE bank.teller SET balance = balance + $1 WHERE id = $2", amount, teller);
  await run(client, "branch", "UPDATE bank.branch SET balance = balance + $1 WHERE id = $2", amount, branch);
  await run(client, "history", "INSERT INTO bank.history VALUES ($1, $2, $3, $4, $5, now())", id, account, teller, branch, amount);
}

async function consume(queue) {
  const client = new pg.Client();
  await client.connect();
  for (let rows = [null]; rows.length > 0; ) {
    await client.query("BEGIN");
    ({ rows } = await run(client, "take", "SELECT * FROM take($1, $2) body", queue, batch));
    for (const { body } of rows) await post(client, body);
    await client.query("COMMIT");
  }
  await client.end();
}

if (queues) for (let queue = 1; queue <= queues; queue += 1) consume(queue);
else require("tpmon").serve((client, message) => post(client, message.body));
