import { after, afterEach } from "node:test";
import type { BrowserContextOptions } from "playwright-core";
import { assertNoProblem, launch, Tab } from "./page.ts";
import type { Server } from "./server.ts";

/** Gives a test file its way to open tabs, which are closed after each test. */
export async function browse(server: Server) {
  const browser = await launch();
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    assertNoProblem();
  });
  after(() => Promise.all([browser.close(), server.kill()]));
  return (query = "", options?: BrowserContextOptions, at: Server = server) =>
    Tab.open(browser, at, query, options);
}
