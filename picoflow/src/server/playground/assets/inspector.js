/** @import { Message, Session } from "./types.d.ts" */
import { byId, element, jsonBlock } from "./dom.js";
import { entry } from "./timeline.js";

/** @param {Message} message @returns {HTMLElement} */
function line({ role, text, calls = [], attachments = [] }) {
  const parts = [text, ...calls.map((call) => `${call.name}(${call.arguments})`), ...attachments.map((file) => `[${file.name ?? file.mediaType}]`)];
  return entry(role, parts.join(" ").trim());
}

/** @param {Session} [session] @returns {void} */
export function show(session) {
  const { steps = [], memory = {}, context } = session?.flow ?? {};
  const values = context === undefined ? steps : [...steps, { name: "Context", state: context }];
  byId("state", HTMLElement).replaceChildren(...values.flatMap(({ name, state }) => [element("h3", "", name), jsonBlock(state)]));
  const namespaces = Object.entries(memory).flatMap(([name, { messages }]) => [element("h3", "", name), ...messages.map(line)]);
  byId("memory", HTMLElement).replaceChildren(...namespaces);
}

/** @returns {void} */
export function connectTabs() {
  const tabs = [...byId("tabs", HTMLElement).querySelectorAll("button")];
  /** @param {number} chosen @returns {void} */
  const select = (chosen) =>
    tabs.forEach((tab, index) => {
      tab.ariaSelected = String(index === chosen);
      tab.tabIndex = index === chosen ? 0 : -1;
      byId(tab.getAttribute("aria-controls") ?? "", HTMLElement).hidden = index !== chosen;
      if (index === chosen) tab.focus();
    });
  tabs.forEach((tab, index) => {
    /** @type {Record<string, number>} */
    const targets = { ArrowRight: (index + 1) % tabs.length, ArrowLeft: (index + tabs.length - 1) % tabs.length, Home: 0, End: tabs.length - 1 };
    tab.addEventListener("click", () => select(index));
    tab.addEventListener("keydown", ({ key }) => select(targets[key] ?? index));
  });
}
