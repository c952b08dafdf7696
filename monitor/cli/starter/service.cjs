const tpmon = require("tpmon");

// Runs once for each message. Its SQL commits together with the message's removal; its result is the reply.
tpmon.serve(async (client, message) => {
  const name = message.body.toString();
  if (name === "nobody") throw new tpmon.Reject("nobody cannot be greeted");
  await client.query("INSERT INTO hello.greeted VALUES ($1)", [name]);
  return `Hello, ${name}!`;
});
