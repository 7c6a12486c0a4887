// Lost bytes by caller: one tree for each program, with the callers on top.
import { failing, frameNames, report } from "./data.js";
import { button, element, fill, section, withAttributes } from "./dom.js";
import { drawLinksTo } from "./entry.js";
import { formatBytes, formatCount } from "./format.js";
import { passesThrough } from "./search.js";
import { choose, listLink, view, watch } from "./view.js";

/** @typedef {{name: string, own: boolean, bytes: number, caller?: Frame, callees: Map<string, Frame>}} Frame */

const FLAME_ROWS = 8;

/** @param {import("./types").Entry[]} entries */
function buildFrames(entries) {
  /** @type {Frame} */
  const root = { name: "All programs", own: false, bytes: 0, callees: new Map() };
  for (const path of entries.flatMap(({ call_paths = [] }) => call_paths)) {
    let frame = root;
    root.bytes += path[0];
    frameNames(path).forEach((name, depth) => {
      const own = depth > 0 && report.labels[path[depth + 1]].own;
      const callee = frame.callees.get(name) || { name, own, bytes: 0, caller: frame, callees: new Map() };
      frame.callees.set(name, callee);
      callee.bytes += path[0];
      frame = callee;
    });
  }
  return root;
}

/** @param {Frame} frame @returns {string[]} */
const pathTo = (frame) => (frame.caller ? [...pathTo(frame.caller), frame.name] : []);

/** @param {Frame} frame @param {HTMLElement[]} callees @param {number} share of its caller's width */
function drawFrame(frame, callees, share) {
  const zoom = () => {
    choose({ zoom: pathTo(frame) });
    /** @type {HTMLElement} */ (document.querySelector("#flame [aria-current]")).focus();
  };
  const bar = button(
    frame.own ? "button.own" : "button",
    zoom,
    element("span", frame.name, " ", element("i", formatBytes(frame.bytes))),
  );
  withAttributes(bar, { tabindex: -1, title: `${frame.name}: ${formatCount(frame.bytes, "byte")}` });
  const box = element("div.frame", bar, element("div.callees", ...callees));
  box.style.width = `${100 * share}%`;
  return box;
}

/**
 * @param {Frame} frame
 * @param {number} least bytes that are wide enough to see
 * @param {number} rows
 * @returns {HTMLElement[]}
 */
function drawCallees(frame, least, rows) {
  // A row with one frame takes no room from the rows that branch.
  const rest = frame.callees.size > 1 ? rows - 1 : rows - 0.5;
  const callees = [...frame.callees.values()].sort((a, b) => b.bytes - a.bytes);
  const wide = callees.filter((callee) => rows > 0 && callee.bytes > least);
  const boxes = wide.map((callee) => drawFrame(callee, drawCallees(callee, least, rest), callee.bytes / frame.bytes));
  const others = callees.slice(wide.length);
  const bytes = others.reduce((sum, callee) => sum + callee.bytes, 0);
  if (bytes > least) {
    const text = `${formatCount(others.length, rows > 0 ? "smaller call" : "deeper call")}, ${formatBytes(bytes)}`;
    const box = withAttributes(element("div.frame.others", element("span", text)), { title: text });
    box.style.width = `${(100 * bytes) / frame.bytes}%`;
    boxes.push(box);
  }
  return boxes;
}

/** @param {Frame} chosen */
function drawZoomed(chosen) {
  let box = drawFrame(chosen, drawCallees(chosen, chosen.bytes / 150, FLAME_ROWS), 1);
  withAttributes(box.children[0], { tabindex: 0, "aria-current": true });
  for (let caller = chosen.caller; caller; caller = caller.caller) box = drawFrame(caller, [box], 1);
  return box;
}

/**
 * The graph is one stop for Tab, and the arrows move within it.
 * @param {KeyboardEvent} event
 */
function moveInGraph(event) {
  const box = /** @type {Element} */ (/** @type {Element} */ (event.target).parentElement);
  /** @type {Record<string, Element | null>} */
  const neighbours = {
    ArrowLeft: box.previousElementSibling,
    ArrowRight: box.nextElementSibling,
    ArrowDown: box.querySelector(".frame"),
    ArrowUp: /** @type {Element} */ (box.parentElement).closest(".frame"),
  };
  if (!(event.key in neighbours)) return;
  event.preventDefault();
  const next = neighbours[event.key];
  const bar = next && next.querySelector("button");
  if (bar) bar.focus();
}

/** @param {import("./types").Entry[]} entries @param {Frame} frame */
function drawFindingsUnder(entries, frame) {
  const under = pathTo(frame);
  const found = entries.filter((entry) => passesThrough(entry, under));
  const standing = entries === failing ? "fails" : "";
  return element(
    "div.under",
    element("p.caption", `${formatCount(found.length, "finding")} under `, element("code", frame.name)),
    drawLinksTo(found),
    listLink("a.limit", { under, standing }, `Show only ${found.length === 1 ? "this one" : "these"} in the list`),
  );
}

export function drawFlame() {
  const losses = report.entries.filter(({ call_paths }) => call_paths);
  const failingCount = failing.filter(({ call_paths }) => call_paths).length;
  if (!losses.length) return undefined;
  const scopes = [
    ["", "To fix"],
    ["all", "Everything"],
  ].map(([scope, name]) => {
    const choice = button("button", () => choose({ scope, zoom: [] }), name);
    watch(["scope"], () => choice.setAttribute("aria-pressed", String(view.scope === scope)));
    return choice;
  });
  const hasScopes = failingCount > 0 && failingCount < losses.length;
  const graph = withAttributes(element("div"), {
    id: "flame",
    role: "group",
    "aria-label": "Callers; use the arrow keys",
  });
  graph.addEventListener("keydown", moveInGraph);
  const found = element("div");
  watch(["scope", "zoom"], () => {
    const entries = hasScopes && !view.scope ? failing : losses;
    const root = buildFrames(entries);
    const top = root.callees.size === 1 ? [...root.callees.values()][0] : root;
    const chosen = view.zoom.length ? view.zoom.reduce((frame, name) => frame.callees.get(name) || frame, root) : top;
    const whole = drawZoomed(chosen);
    fill(graph, [top === root || chosen === root ? whole : whole.children[1].children[0]]);
    fill(found, [view.zoom.length > 0 && drawFindingsUnder(entries, chosen)]);
  });
  const node = section(
    "callers",
    "Lost bytes by caller",
    "Choose a function to see its findings.",
    element("div.card.padded", graph, found),
  );
  if (hasScopes) node.children[0].append(element("div.choices", ...scopes));
  return node;
}
