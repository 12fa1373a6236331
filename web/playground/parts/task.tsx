import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { describe } from "../server/api.ts";

export type Task = {
  /** It does nothing while earlier work runs. */
  run: (work: () => Promise<unknown>) => void;
  error?: unknown;
};

/** Work that a button starts, whose failure is shown beside it. */
export function useTask(): Task {
  const [state, setState] = useState<{ isRunning: boolean; error?: unknown }>({ isRunning: false });
  const run = async (work: () => Promise<unknown>): Promise<void> => {
    if (state.isRunning) return;
    setState({ isRunning: true });
    try {
      await work();
      setState({ isRunning: false });
    } catch (error) {
      setState({ isRunning: false, error });
    }
  };
  return { run, error: state.error };
}

export function Problem({ of, id }: { of: unknown; id?: string }): JSX.Element | null {
  if (of === undefined) return null;
  return (
    <p class="problem" role="alert" id={id}>
      {describe(of)}
    </p>
  );
}
