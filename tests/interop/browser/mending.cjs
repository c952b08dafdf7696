// An operator mends what is stuck, and cannot do harm by a slip.
const assert = require("node:assert/strict");

exports.rescue = async (ann, markup) => {
  const { page, dialog } = ann;
  await ann.logIn("ann", "wrong");
  await ann.see("the user or the password is wrong");
  await ann.picture("login");
  await ann.logIn("ann");
  await ann.seeWithoutScrolling(ann.row(/^PAY stopped .*2 .*cannot pay poison <img/));
  await ann.picture("queues");
  await ann.follow("PAY");
  for (const verb of ["Skip message", "Resume"]) await ann.seeWithoutScrolling(ann.button(verb));
  await ann.seeWithoutScrolling(page.getByText("message 2 rolled back"));
  await ann.picture("queue");
  const [error, body] = await page.locator("pre").allTextContents();
  assert.ok(error.includes(`cannot pay ${markup}`), error);
  assert.equal(body, markup);

  await ann.perform("Skip message", "<b>bad</b> order");
  await ann.see("This message has not failed.");
  await ann.see("message 2 failed and has been skipped");
  assert.equal(await page.getByText("cannot pay").count() + await ann.button("Skip message").count(), 0);
  await ann.picture("skipped");
  await ann.perform("Resume");
  await ann.see("The queue is empty.");

  await ann.follow("1 dead letter");
  await ann.see("Oldest first");
  await ann.picture("dead");
  await page.locator("a[href^='#letter']").click();
  await ann.see("Everything known");
  await ann.picture("letter");
  await ann.press("Replay");
  await dialog.getByLabel("Why").press("Enter");
  await page.keyboard.press("Escape");
  await ann.press("Correct and replay");
  await dialog.getByLabel("Why").fill("corrected");
  assert.equal(await dialog.getByLabel("Corrected body").inputValue(), markup);
  await ann.press("Correct and replay", dialog);
  await ann.see("The body has not been changed.");
  await dialog.getByLabel("Corrected body").fill(" \n");
  await ann.press("Correct and replay", dialog);
  await ann.see("the corrected body is empty");
  const id = ann.shell("tpmon dead list | awk 'NR == 2 {print $1}'");
  await dialog.getByLabel("Corrected body").fill("mended");
  await ann.confirm("Correct and replay", "corrected");
  await ann.see("No dead letter matches.");
  await ann.search(id);
  await ann.see("Original body");
  assert.equal(await page.locator("pre").textContent(), markup);

  await ann.follow("Audit");
  await ann.see("<b>bad</b> order");
  await ann.picture("audit");
  assert.equal(await page.locator("main img, main script, main b").count(), 0);
  await ann.follow("Monitors");
  await ann.see("tpmon.yaml");
  await ann.picture("monitors");
  await page.getByRole("link", { name: /^\d+ queues?$/ }).click();
  await ann.see("Queues of instance");
  assert.deepEqual(await page.locator("tbody a").allTextContents(), ["PAY", "UPPER"]);
  await ann.press("Log out");
  await page.getByLabel("Password").waitFor();
  assert.equal(await page.getByText("Log in again").count(), 0);
};

exports.steady = async (ann) => {
  const { page, dialog } = ann;
  await ann.logIn("ann");
  await page.getByRole("link", { name: "Q", exact: true }).focus();
  ann.shell("eedbqstop -q UPPER; echo 'DEFINE QLOCAL(AAA)' | tpmon runmqsc");
  await ann.row(/^AAA/).waitFor();
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Q", exact: true }).waitFor();

  // The button that had the focus does not become another.
  await ann.button("Stop").focus();
  ann.shell("eedbqstop -q Q");
  await ann.button("Resume").waitFor();
  await page.keyboard.press("Enter");
  await ann.press("Inhibit");
  assert.match(await dialog.innerText(), /^Inhibit Q\?/);
  await page.goBack();
  await dialog.waitFor({ state: "detached" });

  await ann.follow("Q");
  await ann.perform("Inhibit");
  await page.getByRole("heading", { name: "Inhibited" }).waitFor();
  await ann.see(/^inhibited$/);
  await ann.perform("End the inhibit");
  await ann.seeNo(/^inhibited$/);
};

exports.demo = async (operator, password) => {
  const { page, dialog } = operator;
  await operator.logIn("operator", password);
  await operator.see("1 key held");
  await page.locator("tbody a").first().click();
  await operator.see("account 7 is frozen");
  await operator.see(/ in, [1-9][\d,.]* out$/);
  if (process.env.TPMON_TEST_PICTURES) await page.waitForTimeout(45_000);
  await operator.picture("console");
  await operator.press("Correct and release");
  assert.match(await dialog.getByLabel("Corrected body").inputValue(), /"account": 7,/);
  await operator.press("Close");
  await operator.perform("Release", "try again");
  await operator.see("key 7 is released");
  await operator.press("Hold a key");
  await dialog.getByLabel("Key", { exact: true }).fill("8 ");
  await operator.press("Hold a key", dialog);
  await operator.see("starts or ends with a space");
  await dialog.getByLabel("Key", { exact: true }).fill("<b>8</b>");
  await operator.confirm("Hold a key", "fraud");
  await operator.see("2 keys held");
  assert.equal(await page.locator("main b").count(), 0);
};
