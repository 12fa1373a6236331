/** @import { Flow, Session, TurnRequest } from "./types.d.ts" */
import * as api from "./api.js";
import * as chat from "./chat.js";
import * as diagram from "./diagram.js";
import { button, byId, element } from "./dom.js";
import * as inspector from "./inspector.js";
import * as timeline from "./timeline.js";

const picker = byId("flow", HTMLSelectElement);
const message = byId("message", HTMLTextAreaElement);
const files = byId("files", HTMLInputElement);
const composer = byId("composer", HTMLFormElement);

/** @type {Flow[]} */
let flows = [];
/** @type {string | undefined} */
let sessionId;
let isBusy = false;

/**
 * Runs one action at a time, so that a reply cannot land in another session's chat.
 * @param {() => Promise<void>} action @returns {Promise<void>}
 */
async function act(action) {
  if (isBusy) return;
  /** @param {boolean} busy @returns {void} */
  const setBusy = (busy) => void (isBusy = picker.disabled = byId("send", HTMLButtonElement).disabled = busy);
  setBusy(true);
  await action().catch((/** @type {Error} */ error) => chat.say("error", error.message));
  setBusy(false);
}

/** @param {Session} [session] @returns {Promise<void>} */
async function show(session) {
  sessionId = session?.id;
  history.replaceState(null, "", sessionId ? `?session=${sessionId}` : ".");
  byId("title", HTMLElement).textContent = picker.value;
  byId("status", HTMLElement).textContent = session?.status ?? "new";
  byId("usage", HTMLElement).textContent = session?.usage ? `${session.usage.input} + ${session.usage.output} tokens` : "";
  diagram.light(session?.flow.currentStep);
  inspector.show(session);
  const items = (await api.sessions()).map(({ id, flow, step, status, updatedAt }) => {
    const when = new Date(updatedAt).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const item = button("", () => act(() => open(id)), `${flow} · ${status === "running" ? step : status}`, element("span", "quiet", when));
    item.ariaCurrent = String(id === sessionId);
    return element("li", "", item);
  });
  byId("sessions", HTMLElement).replaceChildren(...items);
}

/** @param {string} [id] a stored session, or none for a new one @returns {Promise<void>} */
async function open(id) {
  const session = id ? await api.session(id) : undefined;
  const flow = flows.find((flow) => flow.id === (session?.flow.name ?? picker.value));
  if (!flow) throw new Error(`This engine has no flow ${session?.flow.name}`);
  picker.value = flow.id;
  diagram.draw(flow);
  timeline.reset(session);
  chat.clear();
  if (session) chat.replay(session, flow);
  const pending = session?.flow.approval;
  if (pending) chat.askApproval({ id: pending.id, calls: pending.calls.map((call) => ({ ...call, arguments: JSON.parse(call.arguments) })) }, decide);
  await show(session);
  if (id) message.focus();
}

/** @param {TurnRequest} request @param {string} shown what the user is seen to say @returns {Promise<void>} */
async function send(request, shown) {
  const config = JSON.parse(byId("config", HTMLTextAreaElement).value.trim() || "null");
  const said = shown ? chat.say("user", shown) : undefined;
  const bubble = chat.say("assistant");
  let text = "";
  let started = "";
  const streamed = api.turn({ ...request, flowName: picker.value, session: sessionId, config }, (event) => {
    timeline.add(event);
    if (event.type === "started") {
      // Only now: a request that is refused leaves the draft in the box.
      started = event.session;
      chat.closeApprovals();
      composer.reset();
    }
    if (event.type === "text" || event.type === "discard") chat.fill(bubble, (text = event.type === "text" ? text + event.text : ""));
    if (event.type === "remark") bubble.before(chat.say("assistant", event.text));
    if (event.type === "transition") diagram.light(event.to);
    if (event.type === "error") chat.say("error", event.message);
    if (event.type === "reply") {
      chat.fill(bubble, event.approval ? "" : event.message, event.contentType);
      if (event.approval) chat.askApproval(event.approval, decide);
    }
  });
  await streamed.finally(() => {
    if (!bubble.hasChildNodes()) bubble.remove();
    if (!started) said?.remove();
  });
  await show(await api.session(started));
  message.focus();
}

/** @param {string} id @param {boolean} approved @returns {void} */
function decide(id, approved) {
  const reason = message.value.trim();
  act(() => send({ approval: { id, approved, reason } }, approved ? "Approved" : `Denied${reason && `: ${reason}`}`));
}

composer.addEventListener("submit", (event) => {
  event.preventDefault();
  act(async () => {
    const attachments = await Promise.all([...(files.files ?? [])].map(api.attachment));
    await send({ message: message.value, attachments }, [message.value, ...attachments.map(({ name }) => `[${name}]`)].join("\n").trim());
  });
});
message.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});
const attached = byId("attached", HTMLElement);
files.addEventListener("change", () => (attached.textContent = files.files?.length ? `${files.files.length} attached` : "Attach"));
composer.addEventListener("reset", () => (attached.textContent = "Attach"));
picker.addEventListener("change", () => act(open).then(() => picker.focus()));
byId("new", HTMLElement).addEventListener("click", () => act(open).then(() => message.focus()));
inspector.connectTabs();

act(async () => {
  flows = await api.flows();
  picker.append(...flows.map(({ id }) => new Option(id, id)));
  const stored = new URLSearchParams(location.search).get("session");
  await open();
  if (stored) await open(stored);
});
