import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Loaded } from "../parts/Loaded.tsx";
import { Call, counted, JsonBlock, Messages, wordDuration } from "../parts/values.tsx";
import { fetchRequest } from "../server/api.ts";
import type { Entry, Fact, Usage } from "../server/facts.ts";
import type { ModelRequest } from "../server/types.ts";

type Props = { call: Fact<"modelCalled">; entry: Entry; rejection?: string; session: string };

export function ModelCall({ call, entry, rejection, session }: Props): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const { response, error } = call;
  const number = entry.number ?? 0;
  return (
    <li class={`model ${error || rejection ? "bad" : ""}`}>
      <details onToggle={(toggle) => setOpen(toggle.currentTarget.open)}>
        <summary>
          <span class="kind">{call.isDecision ? "decision" : "model"}</span>
          <span>
            <b>{entry.step}</b> · {call.model.name} · {wordDuration(call.elapsed)}
            {!!response?.usage.input && ` · ${wordUsage(response.usage)}`}
            {error && " · failed"}
            {rejection && " · rejected"} {entry.branch && <span class="badge">{entry.branch}</span>}
          </span>
        </summary>
        {isOpen && (
          <div class="exchange">
            <h3>Answer</h3>
            {error && (
              <p class="problem">{[error.kind, error.status, error.message].filter(Boolean).join(" · ")}</p>
            )}
            {response?.text && <pre>{response.text}</pre>}
            {response?.calls?.map((call, index) => (
              <Call key={index} call={call} />
            ))}
            {response && !response.text && !response.calls && <p class="quiet">It was empty.</p>}
            {response && response.finishReason !== "complete" && (
              <p class="problem">Ended by: {response.finishReason}</p>
            )}
            {rejection && <p class="problem">Rejected: {rejection}</p>}
            <Loaded name={`${number}`} load={() => fetchRequest(session, number)}>
              {(request) => <Request request={request} isDecision={call.isDecision} />}
            </Loaded>
          </div>
        )}
      </details>
    </li>
  );
}

function wordUsage({ input, output, cached, reasoning }: Usage): string {
  const parts = [
    `${input} in`,
    cached && `${cached} cached`,
    `${output} out`,
    reasoning && `${reasoning} reasoning`,
  ];
  return parts.filter(Boolean).join(", ");
}

function Request({ request, isDecision }: { request: ModelRequest; isDecision: boolean }): JSX.Element {
  return (
    <>
      <h3>{isDecision ? "Prompt and questions" : "Prompt"}</h3>
      <pre>{request.prompt}</pre>
      <h3>{counted(request.messages.length, "message")}</h3>
      <Messages messages={request.messages} />
      {request.tools.length > 0 && <h3>{counted(request.tools.length, "tool")}</h3>}
      {request.tools.map(({ name, description, parameters }) => (
        <details key={name} class="tool">
          <summary>
            <b>{name}</b> {description}
          </summary>
          <JsonBlock value={parameters} />
        </details>
      ))}
      {request.output !== null && (
        <details class="tool">
          <summary>The schema of the answer</summary>
          <JsonBlock value={request.output} />
        </details>
      )}
    </>
  );
}
