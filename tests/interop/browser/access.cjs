// The form for channel authentication records, and the tester.
const assert = require("node:assert/strict");

async function open(ann) {
  await ann.logIn("ann");
  await ann.follow("Access");
  const [add, test] = [ann.page.locator("#add"), ann.page.locator("#test")];
  const verdict = async (channel, user, text) => {
    await test.getByLabel("Channel").fill(channel);
    await test.getByLabel("From address").fill("127.0.0.9");
    await test.getByLabel("Client's user").fill(user);
    await ann.press("Test connection");
    await ann.see(text, ann.page.getByRole("heading"));
  };
  await add.getByLabel("Channel profile").fill("APP");
  return { add, test, verdict };
}

exports.maps = async (ann) => {
  const { add, test, verdict } = await open(ann);
  await verdict("NONE", "", "would be refused");
  await verdict("APP", "nobody", "there is no user 'nobody' with a password");
  await verdict("APP", "", "the connection would be admitted");
  await test.getByLabel("Channel").pressSequentially("2");
  await ann.seeNo("would be admitted");
  await verdict("APP", "", "the connection would be admitted");

  await add.getByLabel("Password").selectOption("REQUIRED");
  await add.getByLabel("User source").selectOption("NOACCESS");
  await add.getByLabel("Address", { exact: true }).fill("127.0.0.999");
  await ann.page.keyboard.press("Enter");
  await ann.dialog.getByLabel("Why").fill("ticket 7");
  await ann.press("Add record", ann.dialog);
  await ann.see(/AMQ8425E.*999/);
  await ann.press("Close");
  for (const address of ["127.0.0.8", "127.0.0.9"]) {
    await add.getByLabel("Address", { exact: true }).fill(address);
    await ann.perform("Add record", "ticket 7");
    await ann.row(`ADDRESS(${address})`).waitFor();
  }
  await ann.seeNo("would be admitted");
  await ann.press("Test connection");
  await ann.see("The connection would be refused with 2035");
  await ann.perform("Remove", "a mistake", ann.row("127.0.0.8"));
  await ann.seeNo("127.0.0.8");

  ann.link.set("cut");
  await ann.see("The monitor does not answer.");
  await add.getByLabel("Type").selectOption("USERMAP");
  await add.getByLabel("User source").selectOption("CHANNEL");
  await add.getByLabel("Client's user").fill("teller");
  ann.link.set("up");
  await ann.seeNo("The monitor does not answer.");
  assert.equal(await add.getByLabel("Password").inputValue(), "REQUIRED");
  await ann.perform("Add record", "ticket 7");
  await ann.row(/^APP USERMAP .*required CLNTUSER\(teller\) ADDRESS\(127.0.0.9\)/).waitFor();
  await ann.picture("access");
};

exports.lists = async (ann) => {
  const { add, verdict } = await open(ann);
  const entry = (name) => ann.row(/^APP BLOCKUSER/).locator(".entry", { hasText: name });
  await add.getByLabel("Type").selectOption("BLOCKUSER");
  await add.getByLabel("Users to block").fill("bob alice, carol");
  await ann.perform("Add record", "ticket 7");
  await entry("bob").waitFor();
  assert.deepEqual(await ann.row(/^APP BLOCKUSER/).locator("code").allTextContents(), ["bob", "alice", "carol", "*MQADMIN"]);
  await ann.perform("Unblock", "cleared", entry("alice"));
  await entry("alice").waitFor({ state: "detached" });
  await verdict("APP", "ann", "would be refused with 2035");
  await ann.picture("lists");
  await ann.press("Unblock", entry("*MQADMIN"));
  await ann.see("stands for the administrators");
  await ann.confirm("Unblock", "on call");
  await ann.see("does not block administrators");
  await verdict("APP", "ann", "would be admitted");
};
