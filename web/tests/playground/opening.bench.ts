// How long the page takes to open a short session and a long one.

import { launch, Tab } from "../support/page.ts";
import { Server } from "../support/server.ts";

const ROUNDS = 15;
const server = await Server.kiosk();
const browser = await launch();

/** Each turn calls a tool that changes the state. */
async function sessionOf(turns: number): Promise<string> {
  let session: string | undefined;
  for (let number = 1; number <= turns; number++) {
    ({ session } = await server.ok("/ai/run", {
      flowName: "kiosk",
      session,
      message: `call keep {"number":${number}}`,
    }));
  }
  return `${session}`;
}

/** In milliseconds from the start of navigation: until the last reply is drawn, and until what it changed is too. */
async function timeOpening(session: string): Promise<number[]> {
  const { page } = await Tab.open(browser, server, "");
  await page.addInitScript(() => {
    const drawn = (selector: string) =>
      new Promise<number>((resolve) => {
        const look = () =>
          document.querySelector(selector)
            ? setTimeout(() => resolve(performance.now()))
            : requestAnimationFrame(look);
        look();
      });
    Object.assign(window, { times: Promise.all([drawn(".bubble.assistant"), drawn(".changes")]) });
  });
  await page.goto(`${server.url}/playground/?session=${session}`);
  return page.evaluate<number[]>("times").finally(() => page.close());
}

const sessions = [await sessionOf(10), await sessionOf(1000)];
const samples: number[][][] = [[], []];
for (let round = 0; round < ROUNDS; round++) {
  for (const [index, session] of sessions.entries()) samples[index]?.push(await timeOpening(session));
}
for (const [column, name] of ["The conversation", "Also the last turn's changes"].entries()) {
  const median = (rounds: number[][]) =>
    rounds.map((times) => times[column] ?? 0).sort((a, b) => a - b)[ROUNDS >> 1] ?? 0;
  const [short = 0, long = 0] = samples.map(median);
  console.log(
    `${name}: ${short.toFixed(0)} ms at 10 turns, ${long.toFixed(0)} ms at 1,000, ${(long / short).toFixed(2)}x`,
  );
}
await Promise.all([browser.close(), server.kill()]);
