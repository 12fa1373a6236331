import type { JSX } from "preact";
import { Loaded } from "../parts/Loaded.tsx";
import { counted, JsonBlock, Messages } from "../parts/values.tsx";
import { fetchMemory } from "../server/api.ts";
import type { Session, State } from "../server/types.ts";
import { partsOf } from "./StateChanges.tsx";

export function StateTab({ state }: { state: State }): JSX.Element {
  const parts = Object.entries(partsOf(state)).filter(
    ([, value]) => !Array.isArray(value) || value.length > 0,
  );
  return (
    <>
      {parts.map(([name, value]) => (
        <div key={name}>
          <h3>{name}</h3>
          <JsonBlock value={value} />
        </div>
      ))}
    </>
  );
}

export function MemoryTab({ session, after }: { session: Session; after?: number }): JSX.Element {
  return (
    <Loaded
      name={`${after}`}
      version={after ? 0 : session.revision}
      load={() => fetchMemory(session.id, after)}
    >
      {(namespaces) => (
        <>
          <p class="quiet">What each step's model is sent. It is not a transcript.</p>
          {namespaces.map(({ name, earlier, messages }) => (
            <div key={name}>
              <h3>{name}</h3>
              {earlier > 0 && <p class="quiet">After {counted(earlier, "earlier message")}:</p>}
              <Messages messages={messages} />
            </div>
          ))}
        </>
      )}
    </Loaded>
  );
}
