/** @import { Session, TurnEvent } from "./types.d.ts" */
import { byId, element } from "./dom.js";

const panel = byId("timeline", HTMLElement);

/** @param {string} label @param {string} text @param {string} [detail] @returns {HTMLElement} */
export function entry(label, text, detail) {
  const heading = [element("b", "", label), text];
  if (detail === undefined) return element("div", `entry ${label}`, ...heading);
  return element("details", `entry ${label}`, element("summary", "", ...heading), element("pre", "", detail));
}

/** @param {TurnEvent} event @returns {HTMLElement | undefined} */
function describe(event) {
  switch (event.type) {
    case "started":
      return element("h3", "", `Turn at ${new Date().toLocaleTimeString()}`);
    case "hook":
      return entry("hook", `${event.owner}.${event.hook}`);
    case "modelCall": {
      const outcome = event.error ?? `${event.usage.input} + ${event.usage.output} tokens`;
      const detail = `${event.prompt}\n\nTools: ${event.tools.join(", ") || "none"}`;
      return entry("model", `${event.model}, ${outcome}, ${Math.round(event.milliseconds)} ms`, detail);
    }
    case "toolCall":
      return entry("tool", event.call.name, JSON.stringify(event.call.arguments));
    case "toolResult":
      return entry("result", event.call.name, event.result);
    case "transition":
      return entry("move", `${event.from} → ${event.to}`);
    case "childStarted":
    case "childFinished": {
      const news = event.type === "childStarted" ? "started" : event.succeeded ? "finished" : "failed";
      return entry("child", `${event.step}${event.branch ? ` (${event.branch})` : ""} ${news}`);
    }
    case "warning":
      return entry("warning", event.message);
    case "error":
      return entry("failure", `${event.code}: ${event.message}`);
    default:
      return undefined;
  }
}

/** @param {TurnEvent} event @returns {void} */
export function add(event) {
  const described = describe(event);
  if (!described) return;
  panel.append(described);
  panel.scrollTop = panel.scrollHeight;
}

/**
 * Of earlier turns, a session keeps only the steps, warnings and errors.
 * @param {Session} [session] @returns {void}
 */
export function reset(session) {
  panel.replaceChildren();
  if (!session) return;
  panel.append(
    element("h3", "", "Earlier turns"),
    ...session.flow.sequence.map(({ level, stepName }) => entry(level > 1 ? "child" : "step", stepName)),
    ...(session.warnings ?? []).map(({ message }) => entry("warning", message)),
    ...(session.errors ?? []).map(({ code, message }) => entry("failure", `${code}: ${message}`)),
  );
}
