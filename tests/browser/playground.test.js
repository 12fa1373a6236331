// Drives the playground of `target/debug/picoflow-examples` in headless Chromium.
// With SCREENSHOTS set to a folder, it also saves pictures there.

/** @import { Page } from "playwright-core" */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const program = `${process.env.CARGO_TARGET_DIR ?? "../../target"}/debug/picoflow-examples`;
const server = spawn(program, ["serve", "--port", "0", "--store", "memory:"], { env: {} });
let url = "";
for await (const line of createInterface(server.stdout)) {
  if ((url = line.split("Listening on ")[1])) break;
}
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
after(async () => {
  server.kill();
  await browser.close();
});

/**
 * Any script error, dialog or request to another origin fails the test.
 * @param {string} name @param {string} flow @param {(page: Page) => Promise<void>} body @returns {void}
 */
function inPlayground(name, flow, body) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1360, height: 820 } });
    /** @type {string[]} */
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
    page.on("dialog", (dialog) => problems.push(dialog.message()));
    await page.route((target) => target.origin !== url, (route) => (problems.push(route.request().url()), route.abort()));
    await page.goto(url);
    await idle(page);
    await page.getByLabel("Flow", { exact: true }).selectOption(flow);
    await idle(page);
    await body(page);
    assert.deepEqual(problems, []);
    await page.close();
  });
}

/** @param {Page} page @returns {Promise<void>} */
async function idle(page) {
  await page.locator("#diagram .node").first().waitFor();
  await page.locator("#send:enabled").waitFor();
}

/** @param {Page} page @param {...string} messages @returns {Promise<void>} */
async function say(page, ...messages) {
  for (const message of messages) {
    await page.locator("#message").fill(message);
    await page.keyboard.press("Enter");
    await idle(page);
  }
}

/** @param {Page} page @returns {Promise<string>} */
const lastReply = (page) => page.locator(".bubble.assistant").last().innerText();

/** @param {Page} page @param {string} name @returns {Promise<void>} */
async function picture(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
}

inPlayground("a chat shows Markdown, the current step, state, memory and the timeline", "hotel", async (page) => {
  await say(page, "Lisbon on 14 May 2099, 2 nights, 3 guests", "Compare them");
  assert.equal(await page.locator(".bubble.assistant table tbody tr").count(), 3);
  assert.equal(await page.locator(".node.current").getAttribute("data-step"), "Present");
  assert.match(await page.locator("#timeline").innerText(), /on_enter[^]*stand-in[^]*search_hotels/);
  await picture(page, "hotel");

  await page.locator("#tab-timeline").focus();
  await page.keyboard.press("ArrowRight");
  assert.match(await page.locator("#state").innerText(), /"city": "Lisbon"/);
  await page.keyboard.press("ArrowRight");
  assert.match(await page.locator("#memory").innerText(), /trip[^]*2 nights, 3 guests/);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await picture(page, "dark");
});

inPlayground("markup from users and models stays text", "intake", async (page) => {
  const markup = "<script>alert(1)</script> <img src=x onerror=alert(2)> ![a](/pixel) [link](javascript:alert(3))";
  await say(page, "Ada Lovelace", "1990-12-10", `1 ${markup}`);
  assert.match(await lastReply(page), /<script>alert\(1\)<\/script> <img src=x/);
  assert.equal(await page.locator("body script, body img, a[href^=javascript]").count(), 0);
});

inPlayground("a stored session is reopened, and its approval is answered by keyboard", "support", async (page) => {
  await say(page, "I was charged twice", "guest@example.com, 1234", "Refund order 1001");
  await page.goto(url);
  await idle(page);
  await page.getByRole("button", { name: "support · Resolve" }).press("Enter");
  await idle(page);
  await picture(page, "approval");
  await page.getByRole("button", { name: "Approve" }).press("Enter");
  await idle(page);
  assert.match(await lastReply(page), /Refunded €79\.00/);
});

inPlayground("a file is attached", "invoice", async (page) => {
  await page.locator("#files").setInputFiles("../../examples/sample-invoice.txt");
  await say(page, "");
  assert.match(await lastReply(page), /"total": 141\.75/);
  await page.setViewportSize({ width: 420, height: 820 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await picture(page, "narrow");
});

test("the embedded libraries are the versions that package.json names", () => {
  /** @param {string} path @returns {string} */
  const read = (path) => readFileSync(path, "utf8").replace(/^\/\/# sourceMappingURL.*$/m, "").trim();
  for (const [file, source] of [
    ["dagre", "@dagrejs/dagre/dist/dagre.esm.js"],
    ["marked", "marked/lib/marked.esm.js"],
    ["purify", "dompurify/dist/purify.es.mjs"],
    ["eventsource-parser", "eventsource-parser/dist/index.js"],
  ]) {
    const embedded = read(`../../picoflow/src/server/playground/assets/vendor/${file}.js`);
    assert.ok(embedded.endsWith(read(`node_modules/${source}`)), `copy ${source} to vendor/${file}.js`);
  }
});
