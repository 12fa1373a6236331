// The JSON of the playground's routes.

export interface Flow {
  id: string;
  steps: { id: string; kind: string; memory: string; initial: boolean; input?: string }[];
  edges: { from: string | null; to: string; kind: "transition" | "child" }[];
}

export interface Summary { id: string; flow: string; step: string; status: string; updatedAt: number }
export interface Call { id: string; name: string; arguments: string }
/** In events and replies the arguments are an object. In a stored session they are JSON text. */
export interface SentCall { id: string; name: string; arguments: unknown }
export interface Attachment { mediaType: string; name?: string; data: string }
export interface Message { role: "user" | "assistant" | "tool"; text: string; calls?: Call[]; attachments?: Attachment[] }
export interface Approval { id: string; calls: SentCall[] }
export interface Usage { input: number; output: number }
export interface Diagnostic { step: string; code?: string; message: string }

export interface Session {
  id: string;
  status: string;
  usage?: Usage;
  warnings?: Diagnostic[];
  errors?: Diagnostic[];
  flow: {
    name: string;
    currentStep: string;
    context?: unknown;
    approval?: { id: string; calls: Call[] };
    steps: { name: string; state: unknown }[];
    memory: Record<string, { messages: Message[] }>;
    sequence: { level: number; stepName: string }[];
  };
}

export interface TurnRequest {
  message?: string;
  attachments?: Attachment[];
  approval?: { id: string; approved: boolean; reason?: string };
}

export interface Envelope { message: string; contentType: string; code?: string; approval?: Approval }

export type TurnEvent =
  | { type: "started"; session: string }
  | { type: "text"; text: string }
  | { type: "remark"; text: string }
  | { type: "discard" }
  | ({ type: "reply" | "error" } & Envelope)
  | { type: "toolCall"; call: SentCall }
  | { type: "toolResult"; call: SentCall; result: string }
  | { type: "transition"; from: string; to: string }
  | { type: "childStarted"; step: string; branch: string | null }
  | { type: "childFinished"; step: string; branch: string | null; succeeded: boolean }
  | { type: "warning"; step: string; message: string }
  | { type: "hook"; owner: string; hook: string }
  | { type: "modelCall"; step: string; model: string; prompt: string; tools: string[]; usage: Usage; milliseconds: number; error: string | null };
