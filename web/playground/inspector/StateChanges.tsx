import diff from "microdiff";
import type { JSX } from "preact";
import { Loaded } from "../parts/Loaded.tsx";
import { fetchState } from "../server/api.ts";
import { type JsonObject, stringify } from "../server/json.ts";
import type { State } from "../server/types.ts";

type Props = { session: string; before: number; after: State };

export function StateChanges({ session, before, after }: Props): JSX.Element {
  return (
    <Loaded name={`${before}`} load={() => fetchState(session, before)}>
      {(earlier) => {
        const changes = diff(partsOf(earlier), partsOf(after), { cyclesFix: false });
        if (changes.length === 0) return <p class="quiet">Nothing in the state.</p>;
        return (
          <ul class="changes">
            {changes.map((change) => (
              <li key={change.path.join(".")}>
                <code>{change.path.join(".")}</code>
                {change.type !== "CREATE" && <del>{stringify(change.oldValue, 1)}</del>}
                {change.type !== "REMOVE" && <ins>{stringify(change.value, 1)}</ins>}
              </li>
            ))}
          </ul>
        );
      }}
    </Loaded>
  );
}

/** By the names that the page gives them. A step's id has no space, so none collide. */
export function partsOf({ step, suspended, context, states, forms, inputs }: State): JsonObject {
  const named = (parts: JsonObject, what: string): JsonObject =>
    Object.fromEntries(Object.entries(parts).map(([step, value]) => [`${step}'s ${what}`, value]));
  return {
    "current step": step,
    "suspended steps": suspended,
    // A step with no fields has no state to show.
    ...Object.fromEntries(Object.entries(states).filter(([, state]) => stringify(state) !== "{}")),
    ...named(forms, "form"),
    ...named(inputs, "input"),
    "the context": context,
  };
}
