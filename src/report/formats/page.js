// @ts-check
// Draws the data that html.c writes. The program's names only ever become text nodes.
"use strict";

/** @typedef {{name?: string, where: string, source?: string, own: boolean}} Label */
/** @typedef {{labels: number[], site: number}} Trace */
/** @typedef {{blocks: number, bytes: number}} Amount */
/** @typedef {{edges: {site: number, text: string}[], length: number}} Loop */
/** @typedef {{text: string, loop?: Loop, owns: Branch[]}} Branch */
/** @typedef {{title: string, kind: string, standing: string, judgement?: string, rule?: string,
 *     affected: string, number?: number, change?: string, trace?: Trace, allocation?: Trace,
 *     yours?: Trace, root?: Branch, contents?: string, path?: string[]}} Entry */
/** @typedef {Entry & {number: number, amount: Amount, trace: Trace, root: Branch}} Finding */
/** @typedef {{ms: number, live_bytes: number, lost_bytes: number, reclaimed_bytes: number}} Moment */
/** @typedef {{name: string, own: boolean, bytes: number, caller?: Flame, callees: Map<string, Flame>}} Flame */

/** @type {{title: string, summary: string[], lost: Amount, reclaimed?: Amount, cycles: number,
 *     verdict?: {status: number, line: string},
 *     checked: number, labels: Label[], findings: Finding[], fixed: Finding[], notices: Entry[],
 *     samples: (Trace & Amount)[], timelines: {title: string, moments: Moment[]}[]}} */
const data = JSON.parse(byId("data").textContent ?? "");

const PAGE_SIZE = 100;

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/** @param {string} id @param {Node[]} children */
function showSection(id, children) {
  byId(`${id}-section`).hidden = children.length === 0;
  for (const child of children) byId(id).append(child);
}

/** @param {number} count */
const formatCount = (count) => count.toLocaleString("en");

/** @param {number} bytes */
function formatBytes(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

/** @param {number} id */
function labelText(id) {
  const { name, where } = data.labels[id];
  return name ? `${name} (${where})` : where;
}

/** @param {Trace} trace */
const siteText = (trace) => labelText(trace.labels[trace.site]);

function showSummary() {
  const { verdict } = data;
  document.title = `bilge: ${data.title}`;
  if (verdict)
    byId("tiles").before(element("p", `verdict ${verdict.status ? "bad" : "good"}`, verdict.line));
  byId("command").textContent = data.title;
  const tiles = [
    ["Lost", formatBytes(data.lost.bytes), verdict ? "" : data.lost.blocks ? "bad" : data.checked ? "good" : ""],
    ["Blocks", formatCount(data.lost.blocks), ""],
    ["Findings", formatCount(data.findings.length), ""],
    ["Cycles", formatCount(data.cycles), ""],
    ["Processes checked", formatCount(data.checked), ""],
  ];
  if (data.reclaimed) tiles.push(["Reclaimed", formatBytes(data.reclaimed.bytes), "good"]);
  for (const [name, value, tone] of tiles)
    byId("tiles").append(element("div", "", element("dt", "", name), element("dd", tone, value)));
  for (const line of verdict ? data.summary.slice(0, -1) : data.summary) byId("summary").append(element("li", "", line));
}

/**
 * Draws the axes. `plot` adds a line through pairs of milliseconds and bytes, scaled to `most`.
 * @param {string} description @param {number} duration in milliseconds
 * @param {number} peak bytes at the top of the left axis @param {number} [rightPeak] and of a right one
 */
function drawChart(description, duration, peak, rightPeak) {
  const [left, right, top, bottom, ticks] = [72, rightPeak === undefined ? 1060 : 1020, 12, 180, 4];
  const chart = shape("svg", { class: "chart", viewBox: "0 0 1092 204", role: "img" });
  chart.ariaLabel = description;
  for (let tick = 0; tick <= ticks; tick++) {
    const part = tick / ticks;
    const [x, y] = [left + (right - left) * part, bottom - (bottom - top) * part];
    const seconds = Number(((duration * part) / 1000).toPrecision(3));
    chart.append(
      shape("line", { x1: left, x2: right, y1: y, y2: y }),
      shape("text", { class: "quiet", x: left - 8, y: y + 4, "text-anchor": "end" }, formatBytes(peak * part)),
      shape("text", { class: "quiet", x, y: bottom + 20, "text-anchor": "middle" }, `${seconds} s`),
    );
    if (rightPeak !== undefined)
      chart.append(shape("text", { class: "quiet", x: right + 8, y: y + 4 }, formatBytes(rightPeak * part)));
  }
  /** @param {number[][]} readings @param {number} most */
  const plot = (readings, most) => {
    const points = readings.map(([ms, bytes]) => [
      left + ((right - left) * ms) / (duration || 1),
      bottom - ((bottom - top) * bytes) / (most || 1),
    ]);
    return chart.appendChild(shape("polyline", { points: points.join(" ") }));
  };
  return { chart, plot };
}

/** @param {{title: string, moments: Moment[]}} timeline */
function drawTimeline({ title, moments }) {
  const series = /** @type {const} */ ([
    ["live_bytes", "live"],
    ["lost_bytes", "lost"],
    ["reclaimed_bytes", "reclaimed so far (right axis)"],
  ]);
  const peak = moments.reduce((most, at) => Math.max(most, at.live_bytes, at.lost_bytes), 1);
  const { ms: duration, reclaimed_bytes: reclaimed } = moments[moments.length - 1];
  const description = `The heap peaked at ${formatBytes(peak)}, and ${formatBytes(reclaimed)} was reclaimed`;
  const { chart, plot } = drawChart(description, duration, peak, reclaimed);
  const caption = element("figcaption", "", element("code", "", title));
  for (const [key, name] of series) {
    plot(moments.map((at) => [at.ms, at[key]]), key === "reclaimed_bytes" ? reclaimed : peak).classList.add(key);
    caption.append(element("span", key, name));
  }
  return element("figure", "card", caption, chart);
}

function buildFlame() {
  /** @type {Flame} */
  const root = { name: "all", own: false, bytes: 0, callees: new Map() };
  for (const sample of data.samples) {
    let node = root;
    root.bytes += sample.bytes;
    for (const id of [...sample.labels].reverse()) {
      const { name, where, own } = data.labels[id];
      const key = name ?? where;
      if (node !== root && node.name === key) continue; // recursion
      const callee = node.callees.get(key) ?? { name: key, own, bytes: 0, caller: node, callees: new Map() };
      node.callees.set(key, callee);
      callee.bytes += sample.bytes;
      node = callee;
    }
  }
  return root;
}

/** @param {Flame} node @param {Node[]} callees @param {number} share of its caller's width */
function drawFlameNode(node, callees, share) {
  const button = element("button", node.own ? "own" : "", `${node.name}  ${formatBytes(node.bytes)}`);
  const hash = [...node.name].reduce((sum, letter) => sum + letter.charCodeAt(0), 0);
  button.style.setProperty("--hue", String(8 + (hash % 36)));
  button.title = `${node.name}: ${formatCount(node.bytes)} bytes`;
  button.onclick = () => zoomFlame(node).focus();
  const box = element("div", "flame-node", button, element("div", "flame-children", ...callees));
  box.style.width = `${100 * share}%`;
  return box;
}

/** @param {Flame} node @param {number} least bytes that are wide enough to see @returns {Node[]} */
function drawCallees(node, least) {
  return [...node.callees.values()]
    .filter((callee) => callee.bytes > least)
    .sort((a, b) => b.bytes - a.bytes)
    .map((callee) => drawFlameNode(callee, drawCallees(callee, least), callee.bytes / node.bytes));
}

/** Returns the button of the node, which now spans the graph. @param {Flame} node */
function zoomFlame(node) {
  let box = drawFlameNode(node, drawCallees(node, node.bytes / 400), 1);
  const button = /** @type {HTMLElement} */ (box.firstChild);
  for (let caller = node.caller; caller; caller = caller.caller) box = drawFlameNode(caller, [box], 1);
  byId("flame").replaceChildren(box);
  return button;
}

/** Blocks run down the page, and the last pointer returns up the left side. @param {Loop} loop */
function drawLoop({ edges, length }) {
  const [left, width, height, step, longest] = [44, 440, 28, 66, 58];
  const blocks = edges.map((edge) => ({ name: labelText(edge.site), pointer: edge.text }));
  // Blocks that only repeat the one before are drawn as one.
  while (blocks.length > 3 && JSON.stringify(blocks.at(-1)) === JSON.stringify(blocks.at(-2))) blocks.pop();
  if (length === blocks.length + 1 && length === edges.length) blocks.push(blocks[blocks.length - 1]);
  if (length > blocks.length) blocks.push({ name: `${formatCount(length - blocks.length)} more`, pointer: "" });

  const graph = shape("svg", { class: "loop", viewBox: `0 0 500 ${blocks.length * step}`, role: "img" });
  graph.ariaLabel = blocks.map(({ name, pointer }) => `${name} ${pointer}`).join(", to ");
  blocks.forEach(({ name, pointer }, index) => {
    const [x, y] = [left + 28, 1 + index * step];
    const [below, next, first] = [y + height, y + step, 1 + height / 2];
    const closes = index === blocks.length - 1;
    const path = closes
      ? `M${x} ${below} v12 q0 12 -12 12 H22 q-12 0 -12 -12 V${first + 12} q0 -12 12 -12 H${left - 6}`
      : `M${x} ${below} V${next - 6}`;
    const head = closes ? `${left},${first} ${left - 9},${first - 5} ${left - 9},${first + 5}`
      : `${x},${next} ${x - 5},${next - 9} ${x + 5},${next - 9}`;
    graph.append(
      shape("rect", { x: left, y, width, height, rx: 7 }, shape("title", {}, name)),
      shape("text", { x: left + 12, y: y + 18 }, name.length > longest ? `…${name.slice(1 - longest)}` : name),
      shape("path", { d: path }),
      shape("polygon", { points: head }),
      shape("text", { class: "edge", x: x + 12, y: below + 21 }, pointer),
    );
  });
  return graph;
}

/** @param {Trace} trace */
function drawTrace(trace) {
  const rows = trace.labels.map((id, index) => {
    const { name, where, source, own } = data.labels[id];
    const isSite = index === trace.site;
    const row = element("li", isSite ? "site" : own ? "" : "quiet", element("span", "quiet", where));
    if (name) row.prepend(element("b", "", name), " ");
    if (isSite && source) row.append(element("pre", "", source));
    return row;
  });
  return element("ol", "trace", ...rows);
}

/** @param {string[]} steps @param {string} opening */
function drawSteps(steps, opening) {
  return element("ol", "trace", ...steps.map((text, at) => element("li", "", `${at ? "→ " : opening}${text}`)));
}

/** From a root to a block. @param {string[]} path */
const drawPath = (path) => drawSteps(path, "held by ");

/** @param {Branch[]} branches @param {boolean} withLoops @returns {HTMLElement} */
function drawBranches(branches, withLoops) {
  const list = element("ul", "tree");
  for (const { text, loop, owns } of branches) {
    const item = element("li", "", text);
    if (loop && withLoops) item.append(drawLoop(loop));
    if (owns.length) item.append(drawBranches(owns, true));
    list.append(item);
  }
  return list;
}

/** @param {Entry} entry */
function drawBody({ affected, trace, allocation, yours, root, contents, path, rule }) {
  const [first, second] = [element("div", "", element("h3", "", affected)), element("div", "")];
  if (trace) first.append(drawTrace(trace));
  /** @param {string} heading @param {Node} part */
  const add = (heading, part) => second.append(element("h3", "", heading), part);
  if (allocation) add("The block was allocated in", drawTrace(allocation));
  if (path?.length) add("The pointer to it", drawPath(path));
  if (yours) add("It holds blocks of yours, allocated in", drawTrace(yours));
  if (root?.loop) add("The loop", drawLoop(root.loop));
  if (root?.owns.length) add("What it owns", drawBranches([root], false));
  if (contents) add("One block starts with", element("pre", "", contents.replace(/../g, "$& ")));
  if (rule) add("To suppress it", element("pre", "", rule));
  return element("div", "body", first, second);
}

/** @param {Entry} entry @param {number} index */
function drawEntry(entry, index) {
  const heading = element("summary", "", element("span", "title", entry.title));
  if (entry.number) heading.prepend(element("span", "quiet", `#${entry.number}`));
  for (const remark of [entry.change, entry.judgement]) if (remark) heading.append(element("span", "badge", remark));
  if (entry.trace) heading.append(element("code", "", siteText(entry.yours ?? entry.trace)));
  const details = /** @type {HTMLDetailsElement} */ (element("details", entry.standing, heading));
  const fill = () => details.children.length === 1 && details.append(drawBody(entry));
  details.ontoggle = fill;
  details.open = index < 3;
  if (details.open) fill();
  return details;
}

/** Its number and standing were the earlier record's. @param {Entry} finding @param {number} index */
function drawFixed(finding, index) {
  return drawEntry({ ...finding, number: undefined, judgement: undefined, rule: undefined, standing: "fixed" }, index);
}

/** @param {Branch} branch @returns {string} */
function branchText({ text, loop, owns }) {
  return [text, ...(loop?.edges.map((edge) => edge.text) ?? []), ...owns.map(branchText)].join("\n");
}

/** @type {Map<Finding, string>} */
const searchTexts = new Map();

/** @param {Finding} finding */
function searchText(finding) {
  const { title, judgement, change, affected, trace, root } = finding;
  const text = searchTexts.get(finding) ??
    [title, judgement, change, affected, ...trace.labels.map(labelText), branchText(root)].join("\n").toLowerCase();
  searchTexts.set(finding, text);
  return text;
}

/** @type {Record<string, (a: Finding, b: Finding) => number>} */
const orders = {
  number: (a, b) => a.number - b.number,
  bytes: (a, b) => b.amount.bytes - a.amount.bytes,
  blocks: (a, b) => b.amount.blocks - a.amount.blocks,
  site: (a, b) => siteText(a.yours ?? a.trace).localeCompare(siteText(b.yours ?? b.trace)),
};

function showFindings() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const kind = byId("kind").value;
  const chosen = data.findings
    .filter((finding) => (!kind || finding.kind === kind) && words.every((word) => searchText(finding).includes(word)))
    .sort(orders[byId("sort").value]);
  const list = byId("findings");
  const showPage = () => {
    const first = list.children.length;
    list.append(...chosen.slice(first, first + PAGE_SIZE).map((finding, index) => drawEntry(finding, first + index)));
    byId("more").hidden = list.children.length === chosen.length;
  };
  list.replaceChildren();
  showPage();
  byId("more").onclick = showPage;
  byId("count").textContent = `${formatCount(chosen.length)} of ${formatCount(data.findings.length)}`;
}

function connectControls() {
  for (const kind of new Set(data.findings.map((finding) => finding.kind))) byId("kind").append(new Option(kind));
  for (const id of ["filter", "kind", "sort"]) byId(id).oninput = showFindings;
  document.onkeydown = (event) => {
    if (event.key !== "/" || event.target === byId("filter")) return;
    event.preventDefault();
    byId("filter").focus();
  };
  byId("theme").onclick = () => {
    const { dataset } = document.documentElement;
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
  };
}

showSummary();
showSection("notices", data.notices.map(drawEntry));
showSection("fixed", data.fixed.map(drawFixed));
showSection("timelines", data.timelines.map(drawTimeline));
byId("flame-section").hidden = data.lost.bytes === 0;
zoomFlame(buildFlame());
byId("findings-section").hidden = data.findings.length === 0;
connectControls();
showFindings();
