import type { JSX } from "preact";
import { wordTime } from "../parts/values.tsx";
import type { Session, Setup } from "../server/types.ts";

export function NoJournal({ session, setup }: { session: Session; setup: Setup }): JSX.Element {
  return (
    <div class="card" role="note">
      <b>{session.hasJournal ? "This engine keeps no journal." : "This session has no journal."}</b>
      <p>
        So what was said is not on record. The State and Memory tabs show what is stored. Memory is what the
        model sees, and may be summarised or erased.
      </p>
      {!setup.keepsJournal && (
        <p>
          The turns that you take here are shown until you reload. To keep them, build the engine with{" "}
          <code>.journal(Level::Trace)</code>.
        </p>
      )}
      {session.errors.map((error, index) => (
        <p key={index} class="problem">
          {wordTime(error.at)}, in {error.step}: {error.code}: {error.message}
        </p>
      ))}
    </div>
  );
}
