import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { describe } from "../server/api.ts";

type Outcome<T> = { name: string; value: T } | { name: string; error: string };

/** Loads again whenever `name` changes, or `version` does. Only a new name hides the old value meanwhile. */
export function useLoaded<T>(
  name: string,
  load: () => Promise<T>,
  version: number = 0,
): Outcome<T> | undefined {
  const [outcome, setOutcome] = useState<Outcome<T>>();
  // biome-ignore lint/correctness/useExhaustiveDependencies: `name` and `version` stand for `load`
  useEffect(() => {
    let isCurrent = true;
    load().then(
      (value) => isCurrent && setOutcome({ name, value }),
      (error: unknown) => isCurrent && setOutcome({ name, error: describe(error) }),
    );
    return () => {
      isCurrent = false;
    };
  }, [name, version]);
  return outcome?.name === name ? outcome : undefined;
}

type Props<T> = {
  name: string;
  version?: number;
  load: () => Promise<T>;
  children: (value: T) => ComponentChildren;
};

export function Loaded<T>({ name, version = 0, load, children }: Props<T>): JSX.Element {
  const [tries, setTries] = useState(0);
  const outcome = useLoaded(name, load, version + tries);
  if (!outcome) {
    return (
      <p class="quiet" aria-busy="true">
        Loading…
      </p>
    );
  }
  if ("value" in outcome) return <>{children(outcome.value)}</>;
  return (
    <p class="problem" role="alert">
      {outcome.error}{" "}
      <button type="button" class="small" onClick={() => setTries(tries + 1)}>
        Load again
      </button>
    </p>
  );
}
