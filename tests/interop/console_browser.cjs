// Usage: node console_browser.cjs SCENE PORT <ARGUMENTS.json. With TPMON_TEST_PICTURES, it saves screenshots there.
const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { chromium } = require("playwright-core");

const [scene, port] = process.argv.slice(2);
const home = `http://127.0.0.1:${port}/`;
let page;

const see = (text) => page.getByText(text).first().waitFor();
const press = (name, within = page) => within.getByRole("button", { name, exact: true }).first().click();
const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();

async function picture(name) {
  if (process.env.TPMON_TEST_PICTURES) await page.screenshot({ path: `${process.env.TPMON_TEST_PICTURES}/${name}.png`, fullPage: true });
}

async function logIn(user, password) {
  await page.getByLabel("User").fill(user);
  await page.getByLabel("Password").fill(password);
  await press("Log in");
}

async function confirm(verb, why = "") {
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Why").fill(why);
  await picture(verb);
  await press(verb, dialog);
  await dialog.waitFor({ state: "detached" });
}

const scenes = {
  async rescue(markup) {
    await logIn("ann", "wrong");
    await see("the user or the password is wrong");
    await picture("login");
    await logIn("ann", "ann-secret");
    assert.match(await page.locator("tbody tr").first().textContent(), /^PAYstopped2.*cannot pay poison <img/);
    await follow("PAY");
    await see("Reading is stopped");
    const [error, body] = await page.locator("pre").allTextContents();
    assert.ok(error.includes(`cannot pay ${markup}`), error);
    assert.equal(body, markup);
    await press("Skip message");
    await confirm("Skip message", "<b>bad</b> order");
    await see("1 message moved to the dead-letter queue");
    await press("Resume");
    await confirm("Resume");
    await see("The queue is empty.");
    await follow("1 dead letter");
    await see("skipped");
    await picture("dead");
    await press("Open");
    assert.equal(await page.getByLabel("Body").inputValue(), markup);
    await page.getByLabel("Body").fill("mended");
    await confirm("Replay", "corrected");
    await see("There are no dead letters.");
    await follow("Audit");
    await see("<b>bad</b> order");
    await picture("audit");
    assert.equal(await page.locator("main img, main script, main b").count(), 0);
    await follow("Monitors");
    await see("tpmon.yaml");
    await picture("monitors");
    await press("Log out");
    await page.getByLabel("Password").waitFor();
  },

  async access() {
    await logIn("ann", "ann-secret");
    await follow("Channels");
    await page.getByRole("row", { name: /APP SVRCONN running/ }).waitFor();
    await picture("channels");
    await follow("Access");
    const [add, test] = [page.locator("#add"), page.locator("#test")];
    await test.getByLabel("Channel").fill("APP");
    await test.getByLabel("From address").fill("127.0.0.9");
    await press("Test connection");
    await see("the connection would be admitted");
    for (const address of ["127.0.0.999", "127.0.0.8", "127.0.0.9"]) {
      await add.getByLabel("Channel profile").fill("APP");
      await add.getByLabel("Address", { exact: true }).fill(address);
      await add.getByLabel("User source").selectOption("NOACCESS");
      await add.getByLabel("Only warn").waitFor();
      await press("Add record");
      await see(address.endsWith("999") ? /AMQ8425E.*999/ : `ADDRESS(${address})`);
    }
    // What was typed here has outlasted those refreshes.
    await press("Test connection");
    await see("The connection would be refused with 2035");
    await picture("access");
    await press("Remove", page.getByRole("row", { name: "127.0.0.8" }));
    await confirm("Remove");
    await page.getByRole("row", { name: "127.0.0.8" }).waitFor({ state: "detached" });
  },

  async demo(password) {
    await logIn("operator", password);
    await see("1 key held");
    await see(/^[1-9]\d* out$/);
    await page.locator("tbody a").first().click();
    await see("account 7 is frozen");
    if (process.env.TPMON_TEST_PICTURES) await page.waitForTimeout(45_000);
    await picture("console");
    await press("Review");
    assert.match(await page.getByLabel("Body").inputValue(), /"account": 7,/);
    await confirm("Release", "try again");
    await see("key 7 is released");
    await press("Hold a key");
    await page.getByRole("dialog").getByLabel("Key", { exact: true }).fill("<b>8</b>");
    await confirm("Hold a key", "fraud");
    await see("2 keys held");
    assert.equal(await page.locator("main b").count(), 0);
  },
};

(async () => {
  const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
  page = await browser.newPage({ viewport: { width: 1200, height: 720 } });
  page.setDefaultTimeout(1000 * (process.env.TPMON_TEST_PATIENCE ?? 120) - 5000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (entry) => entry.text().includes("Failed to load resource") || faults.push(entry.text()));
  page.on("request", (request) => request.url().startsWith(home) || faults.push(`it fetched ${request.url()}`));
  try {
    await page.goto(home);
    await scenes[scene](...JSON.parse(readFileSync(0, "utf8")));
    assert.deepEqual(faults, []);
    assert.notEqual(await page.title(), "run");
  } catch (error) {
    console.error(error, faults, await page.locator("body").innerText());
    process.exitCode = 1;
  }
  await browser.close();
})();
