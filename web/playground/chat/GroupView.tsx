import type { JSX } from "preact";
import type { Conversation } from "../model/conversation.ts";
import { pane } from "../model/navigation.ts";
import { type Group, tokensOf } from "../model/turns.ts";
import { counted, wordDuration } from "../parts/values.tsx";
import { factsOf } from "../server/facts.ts";
import { EntryView } from "./EntryView.tsx";

const UNFINISHED = {
  cutOff: "Cut off: the server stopped before this answer was finished or saved.",
  unfinished: "No reply is saved. The turn was cut off, or another replica is still running it.",
};

export function GroupView({
  group,
  conversation,
}: {
  group: Group;
  conversation: Conversation;
}): JSX.Element {
  const session = conversation.record?.id ?? "";
  const entries = group.entries.map((entry, index) => (
    <EntryView key={index} entry={entry} group={group} session={session} />
  ));
  if (!group.isTurn) return <>{entries}</>;

  const inspect = (): void => {
    conversation.selected.value = group.key === conversation.lastTurn.value?.key ? undefined : group.key;
    pane.value = "Inside";
  };
  const isInspected = conversation.inspected.value?.key === group.key;
  return (
    <div class={`turn ${group.progress} ${group.isRewound ? "rewound" : ""}`}>
      {entries}
      {(group.text || group.progress === "running") && (
        <div class="bubble assistant partial">
          <div class="plain">{group.text}</div>
        </div>
      )}
      {(group.progress === "cutOff" || group.progress === "unfinished") && (
        <p class="note failed">{UNFINISHED[group.progress]}</p>
      )}
      <button type="button" class="inspect" aria-pressed={isInspected} onClick={inspect}>
        {summaryOf(group)}
      </button>
    </div>
  );
}

function summaryOf({ entries, isRewound, progress }: Group): string {
  const calls = factsOf(entries, "modelCalled");
  const tools = factsOf(entries, "toolReturned").map(({ tool }) => tool);
  const tokens = tokensOf(entries);
  const moves = factsOf(entries, "transition");
  const time = calls.reduce((sum, call) => sum + call.elapsed, 0);
  const parts = [
    isRewound ? "Taken back" : progress === "running" ? "Running" : "Inspect",
    ...new Set(tools),
    moves.length > 0 && `→ ${moves.at(-1)?.to}`,
    calls.length > 0 && `${counted(calls.length, "model call")} in ${wordDuration(time)}`,
    tokens > 0 && counted(tokens, "token"),
  ];
  return parts.filter(Boolean).join(" · ");
}
