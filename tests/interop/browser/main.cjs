// Usage: node main.cjs SCENE URL WIDTH ARGUMENTS.json. With TPMON_TEST_PICTURES, it saves screenshots there.
// A line on its standard output asks the test to do something, and a line on its standard input says that it has.
const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");
const { Link } = require("./link.cjs");
const { User } = require("./user.cjs");

const scenes = { ...require("./mending.cjs"), ...require("./trust.cjs"), ...require("./finding.cjs"), ...require("./access.cjs") };
const [scene, url, width, given] = process.argv.slice(2);

(async () => {
  const link = await Link.to(new URL(url));
  const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
  const isPhone = Number(width) < 500;
  // The certificate is the test's own.
  const page = await browser.newPage({ viewport: { width: Number(width), height: isPhone ? 667 : 720 }, isMobile: isPhone, ignoreHTTPSErrors: true });
  page.setDefaultTimeout(1000 * (process.env.TPMON_TEST_PATIENCE ?? 120) - 5000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (entry) => entry.text().includes("Failed to load resource") || faults.push(entry.text()));
  page.on("request", (request) => request.url().startsWith(link.home) || faults.push(`it fetched ${request.url()}`));
  try {
    await page.goto(link.home);
    await scenes[scene](new User(page, link, `${scene}-${width}`), ...JSON.parse(given));
    assert.deepEqual(faults, []);
    assert.notEqual(await page.title(), "run");
  } catch (error) {
    console.error(error, faults, await page.locator("body").innerText());
    process.exitCode = 1;
  }
  await browser.close();
  process.exit();
})();
