/** @import { Flow } from "./types.d.ts" */
import { byId } from "./dom.js";
import { Graph, layout } from "./vendor/dagre.js";

/** @typedef {{ x: number, y: number }} Point */

const frame = byId("diagram", HTMLElement);
const ANY_STEP = " any step ";
const NODE_HEIGHT = 38;

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...(Node | string)} children @returns {SVGElement} */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {Point[]} points @returns {string} a curve that rounds each corner */
function curve(points) {
  const segments = points.map(({ x, y }, index) => {
    const next = points[index + 1];
    if (index === 0 || !next) return `${index === 0 ? "M" : "L"}${x},${y}`;
    return `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`;
  });
  return segments.join(" ");
}

/** @param {Flow} flow @returns {void} */
export function draw(flow) {
  const graph = new Graph({ multigraph: true }).setGraph({ nodesep: 28, ranksep: 28, marginx: 6, marginy: 6 });
  const anyStep = flow.edges.some((edge) => edge.from === null) ? [{ id: ANY_STEP, kind: "the flow", initial: false, input: undefined }] : [];
  const steps = [...flow.steps, ...anyStep];
  for (const { id } of steps) graph.setNode(id, { width: Math.max(104, id.length * 8 + 28), height: NODE_HEIGHT });
  for (const { from, to, kind } of flow.edges) graph.setEdge(from ?? ANY_STEP, to, {}, kind);
  layout(graph);

  const edges = graph.edges().map((edge) => shape("path", { class: `edge ${edge.name}`, d: curve(graph.edge(edge).points), "marker-end": "url(#arrow)", "marker-start": edge.name === "detour" ? "url(#arrow)" : "none" }));
  const nodes = steps.map(({ id, kind, initial, input }) => {
    const { x, y, width } = graph.node(id);
    return shape(
      "g",
      { class: "node", "data-step": id, transform: `translate(${x} ${y})` },
      shape("rect", { x: -width / 2, y: -NODE_HEIGHT / 2, width, height: NODE_HEIGHT, rx: 9 }),
      shape("text", { y: -6 }, id),
      shape("text", { y: 9, class: "kind" }, [kind, initial && "start", input && "input"].filter(Boolean).join(" · ")),
    );
  });
  const arrow = shape("marker", { id: "arrow", refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto-start-reverse" }, shape("path", { d: "M0,0 L6,3 L0,6z" }));
  const { width, height } = graph.graph();
  frame.replaceChildren(shape("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img" }, arrow, ...edges, ...nodes));
  light();
}

/** @param {string} [step] @returns {void} */
export function light(step) {
  frame.firstElementChild?.setAttribute("aria-label", step ? `The flow's steps. The current one is ${step}.` : "The flow's steps");
  for (const node of frame.querySelectorAll(".node")) node.classList.toggle("current", node.getAttribute("data-step") === step);
}
