/** @import { Approval, Flow, Session } from "./types.d.ts" */
import { button, byId, element, jsonBlock } from "./dom.js";
import { Marked } from "./vendor/marked.js";
import DOMPurify from "./vendor/purify.js";

const log = byId("log", HTMLElement);

/** @param {{ raw: string }} token @returns {string} */
const asText = ({ raw }) => element("span", "", raw).innerHTML;
// Markup that a model writes is shown, not obeyed. An image would be a request to another site.
const markdown = new Marked({ breaks: true, renderer: { html: asText, image: asText } });

/** @param {"user" | "assistant" | "error" | "approval"} role @param {...(Node | string)} content @returns {HTMLElement} */
export function say(role, ...content) {
  const bubble = log.appendChild(element("div", `bubble ${role}`, ...content));
  log.scrollTop = log.scrollHeight;
  return bubble;
}

/** @param {HTMLElement} bubble @param {string} text @param {string} [contentType] @returns {void} */
export function fill(bubble, text, contentType = "text/plain") {
  if (/^text\/(plain|markdown)/.test(contentType)) {
    bubble.replaceChildren(DOMPurify.sanitize(markdown.parse(text, { async: false }), { RETURN_DOM_FRAGMENT: true }) ?? "");
    for (const link of bubble.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  } else {
    bubble.replaceChildren(element("pre", "", text));
  }
  log.scrollTop = log.scrollHeight;
}

/** @param {Approval} approval @param {(id: string, approved: boolean) => void} decide @returns {void} */
export function askApproval({ id, calls }, decide) {
  const shown = calls.flatMap((call) => [element("code", "", call.name), jsonBlock(call.arguments)]);
  const choices = element("div", "choices", button("primary", () => decide(id, true), "Approve"), button("", () => decide(id, false), "Deny"));
  say("approval", element("p", "", "This call needs your approval. To give a reason for denying it, write that below first."), ...shown, choices);
}

/** @returns {void} */
export function closeApprovals() {
  for (const choices of log.querySelectorAll(".choices")) choices.remove();
}

/** @returns {void} */
export function clear() {
  log.replaceChildren();
}

/**
 * A session stores memory by namespace and no transcript, so namespaces are shown in the order
 * that the cursor first reached them.
 * @param {Session} session @param {Flow} flow @returns {void}
 */
export function replay(session, flow) {
  const visited = session.flow.sequence.filter((entry) => entry.level === 1).map((entry) => entry.stepName);
  const namespaces = new Set(visited.map((id) => flow.steps.find((step) => step.id === id)?.memory ?? id));
  const messages = [...namespaces].flatMap((namespace) => session.flow.memory[namespace]?.messages ?? []);
  let previous = "";
  for (const { role, text } of messages) {
    // "Start" is the engine's word, and a reply that moves on is stored in both namespaces.
    if (role === "tool" || !text || text === "Start" || role + text === previous) continue;
    previous = role + text;
    if (role === "user") say("user", text);
    else fill(say("assistant"), text);
  }
}
