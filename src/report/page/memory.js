// Each process's memory: the answers to --why and --cycles, what grew, and who holds the live heap.
import { drawChart } from "./chart.js";
import { labelText, report } from "./data.js";
import { appendSome, element, section } from "./dom.js";
import { drawLinksTo } from "./entry.js";
import {
  capitalised,
  formatBytes,
  formatChange,
  formatCount,
  formatNumber,
  formatRate,
  formatTime,
  gainOf,
  lastOf,
} from "./format.js";
import { drawChain, drawHolder, drawLabel, drawStack, part } from "./stack.js";

/** @typedef {import("./types").LiveHeap} LiveHeap */

/**
 * Whose colour a site has in the charts.
 * @type {Record<string, string>}
 */
const USE_OF_UNIT = { block: "live", mapping: "mappings", thread: "stacks", descriptor: "shared" };

/** @param {import("./types").Why} why */
function drawWhy({ title, block }) {
  const card = element("div.card.padded.why", element("h3", title));
  if (!block) return card;
  const { retains, path, caption, referrers, referrer_count } = block;
  const rest = referrer_count - referrers.length;
  const holders = [...referrers, ...(rest > 0 ? [`and ${formatNumber(rest)} more`] : [])];
  card.append(
    element(
      "div.columns",
      part(retains ? `it retains ${retains}, and is held by` : "it lies in", drawChain(path)),
      part(caption, holders.length > 0 && element("ul.holders", ...holders.map(drawHolder))),
    ),
  );
  return card;
}

/** @param {NonNullable<LiveHeap["cycles"]>} cycles */
function drawLiveCycles(cycles) {
  const list = element("div");
  const more = appendSome(list, cycles, ({ title, steps }) => part(title, drawChain(steps)), 5);
  return element(
    "div.card.padded.cycles",
    element("h3", cycles.length ? "Reachable cycles" : "No reachable cycles"),
    list,
    more,
  );
}

/** @param {string} name @param {string} aside @param {import("./dom.js").Child[]} children */
const titled = (name, aside, ...children) =>
  element("div.group", element("h3", name, " ", element("span.total", aside)), element("div.card", ...children));

/** @param {string} figure @param {import("./dom.js").Child[]} cells @param {() => Node} drawDetail */
function drawSiteRow(figure, cells, drawDetail, isOpen = false) {
  const row = /** @type {HTMLDetailsElement} */ (
    element("details", element("summary", element("b.figure", figure), ...cells))
  );
  const complete = () => row.childElementCount === 1 && row.append(drawDetail());
  row.addEventListener("toggle", complete);
  row.open = isOpen;
  if (isOpen) complete();
  return row;
}

/** @param {import("./types").LiveSite} site */
function drawHolding({ stack, path, pinned }) {
  const holders = element(
    "div",
    path.length > 0 && part("held by", drawChain(path)),
    pinned > 0 && element("p.quiet", `Its blocks pin ${formatBytes(pinned)} of free memory.`),
  );
  return element("div.evidence", element("div", drawStack(stack)), holders.hasChildNodes() && holders);
}

/**
 * The record has no history of each loss, so they grow as one.
 * @param {number} process
 */
function drawLossesOf(process) {
  const losses = report.entries.filter(({ call_paths, processes }) => call_paths && processes.includes(process));
  return element(
    "div.evidence",
    element("div.under", losses.length ? drawLinksTo(losses) : "They are suppressed, or only possibly lost."),
  );
}

/**
 * The live sites that grew, and the lost blocks if they did, by their gain.
 * @param {LiveHeap} heap
 * @param {number} process
 */
function growthOf({ sites, resources, uses }, process) {
  const rows = [...sites, ...resources]
    .filter(({ trend }) => trend !== "steady")
    .map((site) => ({
      name: `${labelText(site.site)} (${site.unit}s)`,
      meaning: USE_OF_UNIT[site.unit],
      values: site.history,
      tags: [
        ...(site.unit === "block" ? [] : [formatChange(site.gained, (count) => formatCount(count, site.unit))]),
        site.trend,
      ],
      count: site.gained,
      label: drawLabel(site.site),
      drawDetail: () => drawHolding(site),
    }));
  const lost = uses.find(({ key }) => key === "lost");
  if (lost && gainOf(lost.history) > 0) {
    rows.push({
      name: lost.name,
      meaning: "lost",
      values: lost.history,
      tags: ["lost"],
      count: 0,
      label: element("span.label", capitalised(lost.name)),
      drawDetail: () => drawLossesOf(process),
    });
  }
  return rows.sort((a, b) => gainOf(b.values) - gainOf(a.values));
}

/** @param {ReturnType<typeof growthOf>} growth @param {number} ms */
function drawGrowth(growth, ms) {
  const list = element("div.sites.growth");
  /** @param {typeof growth[0]} row */
  const draw = (row) => {
    // Descriptors may have no memory behind them, and then grow in number alone.
    const [gain, format] = gainOf(row.values) ? [gainOf(row.values), formatBytes] : [row.count, formatNumber];
    const facts = element(
      "span.facts",
      element("span.tag", row.tags.join(", ")),
      ms > 0 && element("span.rate", formatRate(gain, ms, format)),
    );
    return drawSiteRow(formatChange(gain, format), [row.label, facts], row.drawDetail, growth.indexOf(row) < 2);
  };
  const more = appendSome(list, growth, draw, 8);
  return titled(
    "Sites that grew",
    `in ${formatTime(Math.abs(ms))}`,
    list,
    more,
    !growth.length && element("p.empty", "None."),
  );
}

/** @param {LiveHeap} heap @param {boolean} opensFirst */
function drawSites({ sites, site_count, caveat }, opensFirst) {
  const list = element("div.sites.largest");
  /** @param {import("./types").LiveSite} site */
  const draw = (site) => {
    const { own, retained } = site;
    const facts = element(
      "span.facts",
      `${retained ? `${formatBytes(own.bytes)} of its own, in ` : ""}${formatCount(own.blocks, "block")}`,
    );
    return drawSiteRow(
      formatBytes((retained || own).bytes),
      [drawLabel(site.site), facts],
      () => drawHolding(site),
      opensFirst && site === sites[0],
    );
  };
  const more = appendSome(list, sites, draw, 8);
  const extent =
    sites.length < site_count
      ? `${sites.length} of ${formatCount(site_count, "site")}`
      : formatCount(site_count, "site");
  return titled(
    "The live heap",
    `${extent}, by what each ${caveat ? "allocated" : "retains"}`,
    caveat && element("p.empty.caveat", capitalised(caveat)),
    list,
    more,
  );
}

/** @param {LiveHeap} heap */
function drawResources({ resources, behind_descriptors, advice }) {
  const list = element("div.sites.resources");
  /** @param {import("./types").LiveSite} site */
  const draw = (site) =>
    drawSiteRow(
      formatBytes(site.own.bytes),
      [drawLabel(site.site), element("span.facts", formatCount(site.own.blocks, site.unit))],
      () => drawHolding(site),
    );
  const more = appendSome(list, resources, draw, 8);
  const aside = behind_descriptors ? `${formatBytes(behind_descriptors)} behind descriptors` : "";
  return titled("Outside the heap", aside, advice && element("p.empty", advice), list, more);
}

/** @param {LiveHeap["uses"]} uses */
function drawUses(uses) {
  const parts = uses.map(({ key, history }) => {
    const share = element(`span.${key}`);
    share.style.flexGrow = String(lastOf(history));
    return share;
  });
  const legend = uses.map(({ key, name, history }) =>
    element("li", element(`span.swatch.${key}`), element("span", name), element("b", formatBytes(lastOf(history)))),
  );
  return element(
    "figure.card.padded",
    element("figcaption", element("b", "Resident memory")),
    element("div.shares", ...parts),
    element("ul.legend", ...legend),
  );
}

/** @param {import("./types").Moment[]} moments @param {import("./chart.js").Span} span */
function drawCollections(moments, span) {
  const times = moments.map(({ ms }) => ms);
  const reclaimed = moments.map((moment) => moment.reclaimed_bytes);
  const name = report.collector && report.collector.is_dry_run ? "would have been reclaimed" : "reclaimed";
  return [
    drawChart("At each collection", span, times, [
      { name: "live blocks", meaning: "live", values: moments.map((moment) => moment.live_bytes) },
      { name: "found unreachable", meaning: "lost", values: moments.map((moment) => moment.lost_bytes) },
    ]),
    lastOf(reclaimed) > 0 &&
      drawChart("Up to each collection", span, times, [{ name, meaning: "reclaimed", values: reclaimed }]),
  ];
}

/** @param {import("./types").Memory} memory */
function drawProcessMemory({ process, heap, moments }) {
  const times = [...(heap ? heap.times : []), ...moments.map(({ ms }) => ms)];
  const span = { from: Math.min(...times), to: Math.max(...times) };
  // Where nothing is reclaimed, the live heap's own chart tells the same.
  const collections = moments.length > 1 && (report.collector || !heap) ? drawCollections(moments, span) : [];
  if (!heap) return element("div.memory", element("div.charts", ...collections));

  const hasHistory = heap.times.length > 1;
  const uses = heap.uses.filter(({ history }) => history.some(Boolean));
  const growth = hasHistory ? growthOf(heap, process) : [];
  const plotted = growth.filter(({ meaning, values }) => meaning !== "lost" && gainOf(values) > 0).slice(0, 5);
  const series = [
    ...plotted.map((row, dash) => ({ ...row, dash })),
    ...growth.filter(({ meaning }) => meaning === "lost"),
  ];
  const resident = uses.map(({ key, name, history }) => ({ name, meaning: key, values: history }));
  return element(
    "div.memory",
    heap.why && drawWhy(heap.why),
    heap.cycles && drawLiveCycles(heap.cycles),
    hasHistory && drawGrowth(growth, gainOf(heap.times)),
    element(
      "div.charts",
      hasHistory ? drawChart("Resident memory", span, heap.times, resident) : drawUses(uses),
      series.length > 0 && drawChart("Sites that grew", span, heap.times, series),
      ...collections,
    ),
    drawSites(heap, !growth.length),
    heap.resources.length > 0 && drawResources(heap),
  );
}

export function drawMemory() {
  const { memory, memory_left_out, processes } = report;
  if (!memory.length) return undefined;
  /** @param {import("./types").Memory} each */
  const titleOf = ({ process }) => `${processes[process].title} (pid ${processes[process].pid})`;
  if (memory.length === 1) return section("memory", "Memory", titleOf(memory[0]), drawProcessMemory(memory[0]));
  const rows = memory.map((each, index) =>
    drawSiteRow(
      each.heap ? formatBytes(lastOf(each.heap.resident)) : "",
      [element("code.label", titleOf(each))],
      () => drawProcessMemory(each),
      index === 0,
    ),
  );
  const aside = memory_left_out
    ? `The first ${memory.length} of ${formatCount(memory.length + memory_left_out, "process")}.`
    : "";
  return section("memory", "Memory", aside, element("div.sites.heaps", ...rows));
}
