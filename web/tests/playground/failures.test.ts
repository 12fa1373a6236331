// Models that fail or hang, servers that die, and input that is refused.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, Server } from "../support/server.ts";
import { browse } from "../support/suite.ts";

const server = await Server.kiosk();
const open = await browse(server);
const file = (name: string, bytes: number) => ({
  name,
  mimeType: "text/plain",
  buffer: Buffer.alloc(bytes, "a"),
});
const HEARD_FILE = "[n.txt text/plain aaa]";

test("while the model answers 404 the draft is kept, and Retry sends it once", async () => {
  const tab = await open();
  await tab.say("one");
  await server.pull("down");
  await tab.page.getByLabel("Attach").setInputFiles(file("n.txt", 3));
  await tab.say("two");
  await server.pull("up");
  await tab.has(".note.failed", /MODEL_FAILED: .*404: no such model/);
  await tab.has(".attached", /n\.txt/);
  assert.equal(await tab.box.inputValue(), "two");
  await tab.picture("failed");
  await tab.button("Retry").click();
  await tab.has(".bubble.assistant", /Heard: two/);
  await tab.idle();
  const said = (await tab.lines()).filter((line) => !line.startsWith("note"));
  assert.deepEqual(said.slice(2), ["user: two\nn.txt · 3 B", `assistant: Heard: two ${HEARD_FILE}`]);
  assert.deepEqual([await tab.box.inputValue(), await tab.button("Retry").count()], ["", 0]);
});

test("a turn that failed over the API is retried from the page", async () => {
  await server.pull("down");
  const { session } = await (
    await server.post("/ai/run", { flowName: "kiosk", message: "history" }, { user: "ada" })
  ).json();
  await server.pull("up");
  const tab = await open(`session=${session}`);
  await tab.button("Retry").click();
  await tab.has(".bubble", /\nuser: history$/);
});

test("when the server is killed mid-reply the answer is marked, and Retry finishes it", async () => {
  const tab = await open();
  await tab.say("one");
  await tab.send("half pause");
  await tab.has(".partial", /Heard: half/);
  await server.kill();
  await tab.has("main", /does not answer[\s\S]*Heard: half\s+Cut off/);
  await tab.button("Retry").waitFor();
  assert.equal(await tab.box.inputValue(), "half pause");
  await tab.picture("killed");

  await server.start();
  await eventually(async () => assert.equal(await tab.page.locator("main > [role=alert]").count(), 0));
  await tab.has(".log", /Heard: half\s+Cut off/);
  await server.pull("go");
  await tab.button("Retry").click();
  await tab.shows("user: one", "assistant: Heard: one", "user: half pause", "assistant: Heard: half pause");
});

test("a model that hangs locks nothing, and Stop ends its turn", async () => {
  const other = await server.ok("/ai/run", { flowName: "kiosk", message: "other" });
  const tab = await open();
  await tab.send("I pause");
  await tab.shows("user: I pause", "assistant: Heard: I");
  await tab.page.getByRole("link", { name: other.session.slice(0, 8) }).click();
  await tab.shows("user: other", "assistant: Heard: other");
  await tab.say("more");
  await tab.page.goBack();
  await tab.shows("user: I pause", "assistant: Heard: I");
  await tab.button("Stop").click();
  await tab.shows("user: I pause", "note: Stopped.");
  await eventually(async () => assert.equal(await tab.box.inputValue(), "I pause"));
});

test("approving while the model is down shows the call's outcome, and keeps the draft", async () => {
  const tab = await open();
  await tab.say('call pay {"cents":5}');
  await tab.box.fill("a draft");
  await server.pull("down");
  await tab.button("Approve").click();
  await tab.has(".log", /Approved\s+pay: paid \[5\]\s+MODEL_FAILED/).finally(() => server.pull("up"));
  assert.equal(await tab.box.inputValue(), "a draft");
  await tab.page.reload();
  await tab.button("Retry").click();
  await tab.has(".log", /pay: paid \[5\][\s\S]*Result: paid \[5\]/);
  assert.equal(await tab.box.inputValue(), "a draft");
});

test("a config that is no JSON object is refused beside its field, and blocks nothing else", async () => {
  const other = await server.ok("/ai/run", { flowName: "kiosk", message: "other" });
  const tab = await open();
  const config = tab.page.getByLabel("Config");
  for (const [text, problem] of [
    ["[1]", /must be an object/],
    ["{name: 1}", /^The config is not valid JSON, at line 1 column 2\./],
  ] as const) {
    await config.fill(text);
    await tab.send("prompt");
    await tab.has("#config-problem", problem);
  }
  await tab.page.getByRole("link", { name: other.session.slice(0, 8) }).click();
  await tab.shows("user: other", "assistant: Heard: other");
  await tab.say("more");
  await tab.page.goBack();
  await config.fill('{"n": 9007199254740993}');
  await tab.box.press("Enter");
  await tab.has(".bubble.assistant", /{"config":{"n":9007199254740993}}/);
});

test("a file past the limit is refused beside its field, and can be removed", async () => {
  const tab = await open();
  for (const mebibytes of [7, 9]) {
    await tab.page.getByLabel("Attach").setInputFiles(file("big.txt", mebibytes << 20));
    await tab.has(
      ".composer [role=alert]",
      new RegExp(`^big.txt has ${mebibytes} MiB. A message's files may have 6 MiB`),
    );
    assert.ok(await tab.button("Send").isDisabled());
    await tab.button("Remove big.txt").click();
  }
  await tab.page.getByLabel("Attach").setInputFiles(file("fits.txt", 5.9 * 2 ** 20));
  await tab.say("here");
  await tab.has(".bubble.assistant", /fits\.txt/);
});

test("a session that is not there is named", async () => {
  await (await open("session=nope")).has("main [role=alert]", /^'nope' is not a session id/);
  const id = crypto.randomUUID();
  const tab = await open(`session=${id}`);
  await tab.has("main [role=alert]", new RegExp(`^There is no session ${id}`));
  await tab.button("New session").click();
  await tab.say("Hello");
});
