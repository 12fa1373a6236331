/** @import { Attachment, Flow, Session, Summary, TurnEvent, TurnRequest } from "./types.d.ts" */
import { createParser } from "./vendor/eventsource-parser.js";

/** @param {string} path @param {RequestInit} [options] @returns {Promise<Response>} */
async function request(path, options) {
  const response = await fetch(`api/${path}`, options);
  if (response.ok) return response;
  const isEnvelope = response.headers.get("content-type") === "application/json";
  throw new Error(isEnvelope ? (await response.json()).message : await response.text());
}

/** @returns {Promise<Flow[]>} */
export const flows = async () => (await request("flows")).json();

/** @returns {Promise<Summary[]>} */
export const sessions = async () => (await request("sessions")).json();

/** @param {string} id @returns {Promise<Session>} */
export const session = async (id) => (await request(`sessions/${encodeURIComponent(id)}`)).json();

/**
 * @param {TurnRequest & { flowName: string, session?: string, config?: unknown }} body
 * @param {(event: TurnEvent) => void} onEvent
 * @returns {Promise<void>}
 */
export async function turn(body, onEvent) {
  const response = await request("turn", { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
  const parser = createParser({ onEvent: ({ event, data }) => onEvent({ ...JSON.parse(data), type: event }) });
  await response.body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write: (text) => parser.feed(text) }));
}

/** @param {File} file @returns {Promise<Attachment>} */
export function attachment(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(reader.error);
    reader.onload = () => resolve({ mediaType: file.type || "text/plain", name: file.name, data: String(reader.result).split(",")[1] ?? "" });
    reader.readAsDataURL(file);
  });
}
