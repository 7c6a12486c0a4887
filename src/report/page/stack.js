// Stacks, and chains of pointers.
import { report } from "./data.js";
import { button, element, fill } from "./dom.js";
import { capitalised, formatCount, formatNumber } from "./format.js";

/**
 * A function and its place.
 * @param {number} id
 */
export function drawLabel(id) {
  const { name, where } = report.labels[id];
  return element("code.label", name && element("b", name), name && " ", element("span", where));
}

/** @param {string} caption @param {import("./dom.js").Child[]} children */
export function part(caption, ...children) {
  return element("div.part", element("p.caption", capitalised(caption)), ...children);
}

/** @param {{id: number, times: number, isSite: boolean}} call */
function drawCall({ id, times, isSite }) {
  const { source, own } = report.labels[id];
  return element(
    isSite ? "li.site" : own ? "li" : "li.foreign",
    drawLabel(id),
    times > 1 && element("span.quiet", ` ${formatNumber(times)} times`),
    isSite && source && element("pre", source),
  );
}

/**
 * The frames near the site, until the reader asks for all.
 * @param {import("./types").Stack} stack
 */
export function drawStack({ caption, labels, site, cut }) {
  const [callees, callers] = [3, 7];
  /** @type {Parameters<typeof drawCall>[0][]} */
  const calls = [];
  labels.forEach((id, index) => {
    if (id === labels[index - 1] && index !== site) calls[calls.length - 1].times++;
    else calls.push({ id, times: 1, isSite: index === site });
  });
  const middle = calls.findIndex((call) => call.isSite);
  const near = calls.slice(Math.max(0, middle - callees), middle + 1 + callers);
  const isBrief = calls.length > near.length + 1;
  const list = element("ol.stack", ...(isBrief ? near : calls).map(drawCall));
  const all = button("button.plain", () => {
    const wasBrief = list.childElementCount < calls.length;
    fill(list, (wasBrief ? calls : near).map(drawCall));
    all.textContent = wasBrief ? "Show fewer frames" : showAll;
  });
  const showAll = `Show all ${formatCount(labels.length, "frame")}`;
  all.textContent = showAll;
  return part(caption, list, isBrief && all, cut && element("p.quiet", capitalised(cut)));
}

/**
 * Plain text quotes the name of a global with backticks.
 * @param {string} text
 */
export function drawHolder(text) {
  const quoted = /^`(.*)`(, a global in .*)$/.exec(text);
  return quoted ? element("li", element("code", quoted[1]), quoted[2]) : element("li", text);
}

/**
 * Each step leads to the next.
 * @param {string[]} steps
 */
export const drawChain = (steps) => element("ol.chain", ...steps.map(drawHolder));
