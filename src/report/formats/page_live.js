// @ts-check
// Draws the live heaps that live_json.c writes. It follows page.js, and uses its helpers.

/** @typedef {{title: string, own: Amount, retained?: Amount, trend: string, path: string[], history: number[]}} LiveSite */
/** @typedef {{title: string, pid: number, uses: [string, string][], samples: Record<string, number>[],
 *     sites: LiveSite[], why?: Why, cycles?: LiveCycle[], caveat?: string}} LiveHeap */
/** @typedef {{title: string, block?: {retains?: string, path: string[], caption: string, referrers: string[],
 *     referrer_count: number}}} Why */
/** @typedef {{title: string, steps: string[]}} LiveCycle */
/** @typedef {{name: string, values: number[]}} Series */

/** @param {number[]} values */
const gainOf = (values) => values[values.length - 1] - values[0];

/** @param {number} bytes */
const formatGain = (bytes) => (bytes < 0 ? "−" : "+") + formatBytes(Math.abs(bytes));

/** @param {string} title @param {number[]} times in milliseconds @param {Series[]} series */
function drawSeries(title, times, series) {
  const peak = Math.max(1, ...series.flatMap(({ values }) => values));
  const description = series.map(({ name, values }) => `${name}: ${formatGain(gainOf(values))}`).join("; ");
  const { chart, plot } = drawChart(description, gainOf(times), peak);
  const caption = element("figcaption", "", element("b", "", title));
  series.forEach(({ name, values }, index) => {
    const line = plot(values.map((bytes, at) => [times[at] - times[0], bytes]), peak);
    const key = element("span", "", name);
    line.style.color = key.style.color = `oklch(60% 0.15 ${25 + index * 137.5})`;
    caption.append(key);
  });
  return element("figure", "card", caption, chart);
}

/** @param {LiveSite} site @param {number} index */
function drawLiveSite({ title, own, retained, trend, path, history }, index) {
  const heading = element(
    "summary", "",
    element("span", "title", retained ? `${formatBytes(retained.bytes)} retained` : formatBytes(own.bytes)),
    element("span", "quiet", `${retained ? `${formatBytes(own.bytes)} of its own ` : ""}in ${formatCount(own.blocks)} blocks`),
  );
  if (trend !== "steady") heading.append(element("span", "badge", `${trend}, ${formatGain(gainOf(history))}`));
  heading.append(element("code", "", title));
  const body = element("div", "body", path.length ? drawPath(path) : element("span", "quiet", "No path is known."));
  const details = /** @type {HTMLDetailsElement} */ (element("details", trend === "rising" ? "fails" : "", heading, body));
  details.open = index < 3;
  return details;
}

/** @param {Why} why */
function drawWhy({ title, block }) {
  const card = element("div", "card why", element("b", "", title));
  if (!block) return card;
  const { retains, path, caption, referrers, referrer_count } = block;
  if (retains) card.append(element("h3", "", `it retains ${retains}`), drawPath(path));
  else card.append(`, in ${path[0]}`);
  const rest = referrer_count - referrers.length;
  const lines = rest > 0 ? [...referrers, `… and ${formatCount(rest)} more`] : referrers;
  card.append(element("h3", "", caption), element("ol", "trace", ...lines.map((text) => element("li", "", text))));
  return card;
}

/** @param {LiveCycle[]} cycles */
function drawLiveCycles(cycles) {
  const card = element("div", "card cycles", element("b", "", cycles.length ? "Reachable cycles" : "No reachable cycles"));
  for (const { title, steps } of cycles) card.append(element("h3", "", title), drawSteps(steps, ""));
  return card;
}

/** @param {LiveHeap} heap */
function drawLiveHeap({ title, pid, uses, samples, sites, why, cycles, caveat }) {
  const times = samples.map((sample) => sample.time_ms);
  const memory = uses
    .map(([key, name]) => ({ name, values: samples.map((sample) => sample[key]) }))
    .filter(({ values }) => values.some(Boolean));
  const tiles = memory.map(({ name, values }) =>
    element("div", "", element("dt", "", name), element("dd", "", formatBytes(values[values.length - 1]))));
  const section = element("div", "", element("h3", "", `${title} (pid ${pid})`), element("dl", "tiles", ...tiles));
  const grown = sites
    .filter((site) => site.trend !== "steady")
    .sort((a, b) => gainOf(b.history) - gainOf(a.history))
    .slice(0, 6)
    .map((site) => ({ name: site.title.split(" < ")[0], values: site.history }));
  if (why) section.append(drawWhy(why));
  if (cycles) section.append(drawLiveCycles(cycles));
  if (samples.length > 1) section.append(drawSeries("Resident memory", times, memory));
  if (grown.length) section.append(drawSeries("Sites that grew", times, grown));
  if (caveat) section.append(element("p", "quiet", caveat));
  section.append(element("div", "entries", ...sites.map(drawLiveSite)));
  return section;
}

showSection("live", /** @type {{live: LiveHeap[]}} */ (/** @type {unknown} */ (data)).live.map(drawLiveHeap));
