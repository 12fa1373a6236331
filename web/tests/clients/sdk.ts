// The AI SDK's own `Chat`, which `useChat` wraps, in both of its versions.

import * as ai7 from "ai";
import * as ai6 from "ai-6";

export const VERSIONS = ["v7", "v6"] as const;
export type Version = (typeof VERSIONS)[number];
export type Chat = ai7.AbstractChat<ai7.UIMessage>;

type Options = {
  id?: string;
  messages?: ai7.UIMessage[];
  transport?: ai7.HttpChatTransportInitOptions<ai7.UIMessage>;
};

export const sdkOf = (version: Version) => (version === "v7" ? ai7 : (ai6 as unknown as typeof ai7));

export function openChat(version: Version, base: string, options: Options = {}): Chat {
  const sdk = sdkOf(version);
  const state: ai7.ChatState<ai7.UIMessage> = {
    status: "ready",
    error: undefined,
    messages: options.messages ?? [],
    pushMessage: (message) => state.messages.push(structuredClone(message)),
    popMessage: () => state.messages.pop(),
    replaceMessage: (index, message) => state.messages.splice(index, 1, structuredClone(message)),
    snapshot: structuredClone,
  };
  return new (class extends sdk.AbstractChat<ai7.UIMessage> {})({
    id: options.id ?? crypto.randomUUID(),
    state,
    transport: new sdk.DefaultChatTransport({
      api: `${base}/ai/ai-sdk/${version}/kiosk`,
      ...options.transport,
    }),
    sendAutomaticallyWhen: sdk.lastAssistantMessageIsCompleteWithApprovalResponses,
  });
}

/** As a page does after a reload. The SDK's own schema checks what the server gives. */
export async function reload(version: Version, base: string, id: string): Promise<Chat> {
  const saved = await (await fetch(`${base}/ai/ai-sdk/${version}/kiosk/${id}/messages`)).json();
  const messages = saved.length > 0 ? await sdkOf(version).validateUIMessages({ messages: saved }) : [];
  return openChat(version, base, { id, messages });
}

/** One line for each message. */
export function lines(chat: Chat): string[] {
  const word = (part: ai7.UIMessage["parts"][number]): string[] => {
    if (part.type === "text") return [part.text];
    if (part.type === "file") return [`[${part.filename} ${part.url}]`];
    if ("data" in part) return [`${part.type} ${JSON.stringify(part.data)}`];
    if (!ai7.isToolUIPart(part)) return [];
    return [
      `${part.type} ${JSON.stringify(part.input)} ${part.state} ${part.output ?? part.errorText ?? ""}`.trim(),
    ];
  };
  return chat.messages.map(({ role, parts }) => `${role}: ${parts.flatMap(word).join(" | ")}`.trim());
}

export function question(chat: Chat): string {
  const parts = chat.lastMessage?.parts.filter(ai7.isToolUIPart);
  return parts?.find((part) => part.state === "approval-requested")?.approval?.id ?? "none";
}
