// A page says how old it is, and states nothing that it does not know.
const assert = require("node:assert/strict");

exports.hung = async (ann) => {
  const { page, link } = ann;
  await ann.logIn("ann");
  await ann.row(/^PAY running/).waitFor();
  await ann.see(/^Updated \d s ago$/);
  link.set("hung");
  ann.shell("eedbqstop -q PAY");
  await ann.see(/This page is out of date. It shows how things stood at .*, \d+ s ago/);
  assert.match(await page.locator(".tile").first().innerText(), /Need attention\s+\?/);
  assert.equal(await page.getByText("running", { exact: true }).count(), 0);
  assert.match(await page.title(), /^Out of date/);
  await ann.picture("hung");
  await ann.follow("Jobs");
  await ann.see("Not loaded");
  assert.equal(await page.getByText(/There is no|PAY/).count(), 0);
  link.set("up");
  await ann.follow("Queues");
  await ann.follow("PAY");

  await ann.press("Resume");
  link.set("hung");
  await ann.press("Resume", ann.dialog);
  await ann.see("There is no answer yet");
  link.set("cut");
  await ann.see("It is not known whether this was done");
  await ann.press("Close");
  await ann.see("The monitor does not answer.");
  assert.ok(await ann.button("Resume").isDisabled());
  link.set("up");
  await ann.perform("Resume");
  await ann.see(/^running$/);
};

exports.ended = async (ann) => {
  const { page, dialog } = ann;
  await ann.logIn("ann");
  await ann.follow("PAY");
  await ann.press("Stop");
  await dialog.waitFor();
  await ann.ask("restart");
  await ann.see("The monitor has been restarted since you logged in.");
  await dialog.waitFor({ state: "detached" });
  await ann.picture("restarted");
  await ann.logIn("ann");
  await page.getByRole("heading", { name: "PAY" }).waitFor();
  await ann.ask("shorten");
  await ann.logIn("ann");
  await ann.see("Your login has run out, after 1s.");
  assert.equal(await page.getByText("PAY").count(), 0);
};

exports.clerk = async (bob) => {
  const { page } = bob;
  await bob.logIn("bob");
  await bob.see("only the queues on which you have +dsp");
  assert.deepEqual(await page.locator("nav a").allTextContents(), ["Queues", "Dead letters", "Jobs", "Delayed", "Schedules", "Channels"]);
  await bob.follow("PAY");
  const onlyLooks = async (text) => {
    await bob.see(text);
    const buttons = page.locator("main button");
    assert.ok(await buttons.count() > 0, text);
    assert.deepEqual(await buttons.evaluateAll((all) => all.filter((each) => !each.disabled || !each.title).map((each) => each.textContent)), []);
  };
  await onlyLooks("You lack +chg on this queue");
  await bob.picture("queue");
  await bob.follow("Dead letters");
  await onlyLooks("Oldest first");
  await page.locator("a[href^='#letter']").first().click();
  await onlyLooks("Everything known");
  await bob.follow("Delayed");
  await onlyLooks("tomorrow");
  await bob.follow("Schedules");
  await onlyLooks("CUTOFF");
  await bob.follow("Jobs");
  await bob.follow("monday");
  await onlyLooks("Every record");
  await bob.follow("Channels");
  await bob.see("There may be some on others.");
  await bob.search("other");
  await bob.see("Only the 1 queue on which you have +browse was searched.");
  await bob.see("No message has exactly that");
};

exports.listeners = async (ann) => {
  await ann.logIn("ann");
  await ann.follow("Channels");
  await ann.row(/^OWN running .*Instance 2 does not have the port/).waitFor();
  await ann.row(/^APP running/).waitFor();
  assert.equal(await ann.page.getByText("already in use").count(), 0);
  await ann.row(/^SPARE stopped/).waitFor();
  await ann.picture("channels");
  await ann.perform("Start", "", ann.row(/^SPARE/));
  await ann.row(/^SPARE running/).waitFor();
};
