// Chooses and orders the entries that the view asks for.
import { frameNames, labelText, report } from "./data.js";

/** @typedef {import("./types").Entry} Entry */

/** @param {import("./types").Branch} branch @returns {string[]} */
function fieldsOf({ loop, owns = [] }) {
  return [...(loop ? loop.edges.map((edge) => edge.text) : []), ...owns.flatMap(fieldsOf)];
}

/** @param {Entry} entry */
function ownText({ number, title, reason, change, root, story, path = [], remarks = [] }) {
  const told = story ? [story.loss, ...story.earlier, ...story.remarks] : [];
  const fields = root ? fieldsOf(root) : [];
  return [number && `#${number}`, title, reason, change, ...path, ...remarks, ...told, ...fields].join("\n");
}

/** Labels and processes are shared by many entries, so each is searched once for each word. */
const searchIndex = {
  labels: report.labels.map((label, id) => `${labelText(id)}\n${label.source || ""}`.toLowerCase()),
  processes: report.processes.map(({ title }) => title.toLowerCase()),
  entries: new Map(report.entries.map((entry) => [entry, ownText(entry).toLowerCase()])),
};

/** @param {string} word @returns {(entry: Entry) => boolean} */
function mentions(word) {
  const inLabel = searchIndex.labels.map((text) => text.includes(word));
  const inProcess = searchIndex.processes.map((text) => text.includes(word));
  /** @param {{labels: number[]}} stack */
  const inStack = ({ labels }) => labels.some((id) => inLabel[id]);
  return (entry) =>
    entry.stacks.some(inStack) ||
    inStack({ labels: entry.also || [] }) ||
    (entry.story !== undefined && entry.story.stacks.some(inStack)) ||
    entry.processes.some((process) => inProcess[process]) ||
    String(searchIndex.entries.get(entry)).includes(word);
}

/** @param {Entry} entry @param {string[]} frames from a program inward */
export function passesThrough({ call_paths = [] }, frames) {
  return call_paths.map(frameNames).some((names) => frames.every((frame, depth) => names[depth] === frame));
}

/**
 * Of every standing.
 * @param {import("./view.js").View} chosen
 */
export function matchingEntries({ filter, kind, process, under }) {
  const tests = filter.toLowerCase().split(/\s+/).filter(Boolean).map(mentions);
  if (kind) tests.push((entry) => entry.kind === kind);
  if (process) tests.push((entry) => entry.processes.includes(Number(process)));
  if (under.length) tests.push((entry) => passesThrough(entry, under));
  return report.entries.filter((entry) => tests.every((test) => test(entry)));
}

/** @type {number[]} */
const placeRanks = [];

/**
 * By file, and then by line as a number.
 * @param {Entry} entry
 */
function placeRank({ site }) {
  if (!placeRanks.length) {
    const { compare } = new Intl.Collator("en", { numeric: true });
    const ids = [...report.labels.keys()].sort((a, b) => compare(report.labels[a].where, report.labels[b].where));
    placeRanks.length = ids.length;
    ids.forEach((id, rank) => (placeRanks[id] = rank));
  }
  return site === undefined ? placeRanks.length : placeRanks[site];
}

/** @type {{value: string, name: string, key: (entry: Entry) => number}[]} */
export const ORDERS = [
  { value: "", name: "By rank", key: () => 0 },
  { value: "bytes", name: "By bytes", key: ({ amount }) => (amount ? -amount.bytes : 0) },
  { value: "blocks", name: "By blocks", key: ({ amount }) => (amount ? -amount.blocks : 0) },
  { value: "place", name: "By file and line", key: placeRank },
];

/** @param {Entry[]} entries @param {string} name */
export function sorted(entries, name) {
  const order = ORDERS.find(({ value }) => value === name);
  return order ? entries.sort((a, b) => order.key(a) - order.key(b)) : entries;
}
