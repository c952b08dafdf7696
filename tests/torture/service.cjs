// The torture's Node service. The message NAME/crash takes its process down, the first time.
const fs = require("node:fs");

require("tpmon").serve(async (client, m) => {
  const token = m.body.toString();
  await client.query("SELECT apply_apart($1, $2, $3, $4, $5)", [process.pid, m.queue, m.key, token, m.attempt]);
  if (token.endsWith("/crash") && fs.mkdirSync(`crashed/${token}`, { recursive: true })) {
    fs.appendFileSync("crashes", `${m.queue} ${m.seq}\n`);
    process.abort();
  }
});
