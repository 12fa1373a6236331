// What the server has of one session. Nothing else tells the page what was said.

import { batch, computed, signal } from "@preact/signals";
import { describe, fetchEarlier, fetchUpdate, hasCode } from "../server/api.ts";
import { type Entry, readEntry } from "../server/facts.ts";
import type { Seen, Session, Update } from "../server/types.ts";
import { type Group, groupsOf, isSaved, type Live, readLive, withLive } from "./turns.ts";

const BETWEEN_UPDATES_MS = 30;
const AFTER_FAILURE_MS = 1000;

/** It rises with each save that the page hears of. */
export const saves = signal(0);

export class SessionRecord {
  readonly id: string;
  readonly session = signal<Session | undefined>(undefined);
  readonly problem = signal<{ message: string; isFinal: boolean } | undefined>(undefined);
  readonly live = signal<Live | undefined>(undefined);
  /** How many entries come before those that are loaded. */
  readonly earlier = signal(0);
  readonly #entries = signal<Entry[]>([]);
  readonly #saved = computed(() => groupsOf(this.#entries.value));
  readonly groups = computed<Group[]>(() =>
    this.live.value ? withLive(this.#saved.value, this.live.value) : this.#saved.value,
  );
  #seen: Seen = {};
  #following?: { round: AbortController; waiting: (() => void)[] };

  constructor(id: string) {
    this.id = id;
  }

  /** Keeps it current until the result is called. */
  follow(): () => void {
    const following = { round: new AbortController(), waiting: [] as (() => void)[] };
    this.#following = following;
    const run = async (): Promise<void> => {
      while (this.#following === following) {
        following.round = new AbortController();
        const { signal } = following.round;
        const waiting = following.waiting.splice(0);
        await this.#update(waiting.length > 0, signal);
        if (signal.aborted) following.waiting.push(...waiting);
        else for (const resolve of waiting) resolve();
        await pause(this.problem.value || document.hidden ? AFTER_FAILURE_MS : BETWEEN_UPDATES_MS, signal);
      }
      for (const resolve of following.waiting) resolve();
    };
    void run();
    return () => {
      this.#following = undefined;
      following.round.abort();
    };
  }

  /** Returns once it has all that was saved before the call, if it is being followed. */
  refresh(): Promise<void> {
    return new Promise((resolve) => {
      if (!this.#following) return resolve();
      this.#following.waiting.push(resolve);
      this.#following.round.abort();
    });
  }

  async loadEarlier(): Promise<void> {
    const stretch = await fetchEarlier(this.id, this.earlier.value);
    if (stretch.last !== this.earlier.value) return;
    batch(() => {
      this.#entries.value = [...stretch.entries.map(readEntry), ...this.#entries.value];
      this.earlier.value = stretch.after;
    });
  }

  async #update(atOnce: boolean, signal: AbortSignal): Promise<void> {
    const waits = !atOnce && !this.problem.value;
    try {
      const update = await fetchUpdate(this.id, waits ? this.#seen : { last: this.#seen.last }, signal);
      batch(() => this.#apply(update));
    } catch (error) {
      if (!signal.aborted) batch(() => this.#fail(error));
    }
  }

  #apply({ session, journal, live }: Update): void {
    if (this.#seen.last === undefined) this.earlier.value = journal.after;
    if (journal.entries.length > 0)
      this.#entries.value = [...this.#entries.value, ...journal.entries.map(readEntry)];
    if (session && session.revision !== this.#seen.revision) saves.value++;
    this.session.value = session ?? this.session.value;
    this.#seen = { revision: this.session.value?.revision, last: journal.last, live: live?.mark };
    this.problem.value = undefined;

    // A turn that is gone and was not saved has died with its server.
    const before = this.live.value;
    const mayBeLost = before && (before.isCutOff || this.session.value?.hasJournal);
    const shown = live ? readLive(live) : mayBeLost ? { ...before, isCutOff: true } : undefined;
    this.live.value = shown && !isSaved(shown, this.#entries.value) ? shown : undefined;
  }

  #fail(error: unknown): void {
    const isGone = hasCode(error, "SESSION_GONE");
    const message = isGone ? `There is no session ${this.id}.` : describe(error);
    this.problem.value = { message, isFinal: isGone || hasCode(error, "INVALID_REQUEST") };
    this.live.value &&= { ...this.live.value, isCutOff: true };
  }
}

function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    signal.addEventListener("abort", () => resolve());
    setTimeout(resolve, milliseconds);
  });
}
