// Everything can be reached: each dead letter, each audit entry, jobs, timers and any message.
const assert = require("node:assert/strict");

exports.letters = async (ann, longReason) => {
  const { page } = ann;
  await ann.logIn("ann");
  await ann.follow("Dead letters");
  for (const range of ["1 to 100", "101 to 200"]) {
    await ann.see(`Rows ${range} of 300`);
    await ann.follow("Next");
  }
  await ann.see("Rows 201 to 300 of 300");
  await page.locator("a[href^='#letter']").last().click();
  await ann.see(/^order 300$/);
  await ann.press("Discard");
  await ann.press("Discard", ann.dialog);
  assert.equal(await ann.dialog.locator("input:invalid").count(), 1);
  await ann.confirm("Discard", "sent twice");
  await ann.see("Rows 1 to 100 of 299");

  await page.getByLabel("Id, key, dedup id").fill("monday");
  await page.getByLabel("Id, key, dedup id").pressSequentially("!");
  await ann.see("No dead letter matches.");
  await ann.follow("Show all");
  await ann.press("Discard all");
  await ann.dialog.getByLabel("Why").fill("stale");
  ann.shell("echo late | tpmon put -q Q; eedbqskip -q Q");
  await ann.press("Discard all", ann.dialog);
  await ann.see("there are now 300 such dead letters, and not 299");
  await ann.press("Close");

  await ann.follow("Audit");
  for (const range of ["1 to 100", "101 to 200"]) {
    await ann.see(`Rows ${range}`);
    await ann.follow("Next");
  }
  await ann.see(longReason);
  await page.getByLabel("Who, what or why").fill("SENT TWICE");
  await ann.seeNo(longReason);
  await ann.row(/purge id \d+ Why: sent twice/).waitFor();
};

exports.night = async (ann) => {
  await ann.logIn("ann");
  await ann.follow("Jobs");
  await ann.row(/^monday pending .*2 of 3/).waitFor();
  await ann.picture("jobs");
  await ann.follow("monday");
  await ann.see("Every record");
  await ann.picture("job");
  await ann.follow("Every record");
  await ann.row(/1 processed/).waitFor();
  await ann.picture("results");
  await ann.page.goBack();
  await ann.perform("Cancel the job", "wrong file");
  await ann.see("1 message withdrawn");
  await ann.follow("Only those not processed");
  await ann.row(/3 cancelled/).waitFor();
  await ann.row(/2 failed .*cannot pay poison/).waitFor();
  assert.equal(await ann.row(/1 processed/).count(), 0);

  await ann.search("pay-17");
  await ann.picture("search");
  await ann.follow("Open the delayed message");
  await ann.see("tomorrow");
  await ann.picture("delayed");
  await ann.perform("Cancel message", "the customer called");
  await ann.see("There is no such delayed message.");
  await ann.search("account-42");
  await ann.see(/^cancelled$/);

  await ann.follow("Schedules");
  await ann.perform("Pause");
  await ann.row(/^CUTOFF paused/).waitFor();
  await ann.picture("schedules");
  await ann.press("Run now");
  ann.link.loseNextAnswerTo("run_schedule");
  await ann.confirm("Run now", "early cut-off");
  await ann.perform("Resume");
  await ann.row(/^CUTOFF active/).waitFor();
};
