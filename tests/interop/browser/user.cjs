// What a person at the browser does.
const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { once } = require("node:events");

exports.User = class {
  constructor(page, link, title) {
    Object.assign(this, { page, link, title, dialog: page.getByRole("dialog") });
  }

  see(text, within = this.page) { return within.getByText(text).first().waitFor(); }
  seeNo(text) { return this.page.getByText(text).first().waitFor({ state: "detached" }); }
  button(name, within = this.page) { return within.getByRole("button", { name, exact: true }).first(); }
  press(name, within) { return this.button(name, within).click(); }
  follow(name) { return this.page.getByRole("link", { name, exact: true }).first().click(); }
  row(name) { return this.page.getByRole("row", { name }).first(); }
  shell(command) { return execSync(command, { shell: "bash" }).toString().trim(); }

  /** Has the test do something, and waits until it has. */
  async ask(deed) {
    console.log(deed);
    await once(process.stdin, "data");
  }

  /** Each picture is also a check that nothing is wider than the screen. */
  async picture(name) {
    const { width } = this.page.viewportSize();
    const tooWide = await this.page.locator("main *, header *, dialog *").evaluateAll((all, edge) =>
      all.filter((each) => each.getBoundingClientRect().right > edge + 1).map((each) => each.outerHTML.slice(0, 100)), width);
    assert.deepEqual(tooWide, [], name);
    const folder = process.env.TPMON_TEST_PICTURES;
    if (folder) await this.page.screenshot({ path: `${folder}/${this.title}-${name}.png` });
  }

  async seeWithoutScrolling(locator) {
    await locator.waitFor();
    const { y, height } = await locator.boundingBox();
    assert.ok(y >= 0 && y + height <= this.page.viewportSize().height, `${locator} is at ${y}`);
  }

  async logIn(user, password = `${user}-secret`) {
    await this.page.getByLabel("User", { exact: true }).fill(user);
    await this.page.getByLabel("Password").fill(password);
    await this.press("Log in");
  }

  async confirm(verb, why = "") {
    await this.dialog.getByLabel("Why").fill(why);
    await this.picture(verb);
    await this.press(verb, this.dialog);
    await this.dialog.waitFor({ state: "detached" });
  }

  async perform(verb, why, within) {
    await this.press(verb, within);
    await this.confirm(verb, why);
  }

  async search(words) {
    await this.page.getByRole("search").getByRole("searchbox").fill(words);
    await this.page.keyboard.press("Enter");
    await this.see(`Messages for “${words}”`);
  }
};
