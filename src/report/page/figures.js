// The few figures under the headline.
import { bytesOf, failing, report } from "./data.js";
import { element, withAttributes } from "./dom.js";
import {
  formatBytes,
  formatChange,
  formatCount,
  formatNumber,
  formatRate,
  formatTime,
  gainOf,
  lastOf,
} from "./format.js";

/** @param {string} name @param {string} value @param {string | false} [aside] */
const drawFigure = (name, value, aside) =>
  element("div", element("dt", name), element("dd.value", value), aside && element("dd", aside));

/** @param {number} change @param {(size: number) => string} format */
const sinceBefore = (change, format) => (change ? `${formatChange(change, format)} from before` : "as before");

/** @param {import("./types").LiveHeap} heap */
function liveFigures({ resident, times }) {
  const [gain, ms] = [gainOf(resident), gainOf(times)];
  return [
    drawFigure("Resident", formatBytes(lastOf(resident))),
    ms > 0 && drawFigure("Growth", formatRate(gain, ms), `${formatChange(gain)} in ${formatTime(ms)}`),
  ];
}

/** @param {import("./types").Collector} collector */
function collectorFigures({ is_dry_run, reclaimed, fates, collections, max_pause_ms }) {
  const parts = Object.entries(fates)
    .filter(([, bytes]) => bytes)
    .map(([fate, bytes]) => `${formatBytes(bytes)} ${fate}`);
  return [
    drawFigure(is_dry_run ? "Would be reclaimed" : "Reclaimed", formatBytes(reclaimed), parts.join(", ")),
    drawFigure(
      "Collections",
      formatNumber(collections),
      collections > 0 && `longest pause ${formatTime(max_pause_ms)}`,
    ),
  ];
}

export function drawFigures() {
  const { lost, earlier, collector, processes, entries, memory } = report;
  const checked = processes.filter((process) => process.checked).length;
  const heap = memory.length > 0 && memory[0].heap;
  const findings = entries.filter(({ number }) => number).length;
  const others = entries.filter(({ standing }) => standing !== "fails" && standing !== "fixed").length;
  const failingBytes = bytesOf(failing);
  // Beside a failure, or with nothing checked, "0 B" would read as a clean result.
  const tellsLoss = lost.blocks > 0 || earlier || (!report.status && !failing.length && checked > 0);
  const figures = element(
    "dl.figures",
    ...(heap ? liveFigures(heap) : []),
    failing.length > 0 &&
      drawFigure("To fix", formatNumber(failing.length), failingBytes > 0 && formatBytes(failingBytes)),
    others > 0 && drawFigure(failing.length ? "Other findings" : "Not failing", formatNumber(others)),
    earlier && drawFigure("Findings", formatNumber(findings), sinceBefore(findings - earlier.findings, formatNumber)),
    tellsLoss &&
      drawFigure(
        entries.some(({ kind }) => kind === "mapping") ? "Lost from the heap" : "Lost in all",
        formatBytes(lost.bytes),
        earlier
          ? sinceBefore(lost.bytes - earlier.lost.bytes, formatBytes)
          : lost.blocks > 0 && formatCount(lost.blocks, "block"),
      ),
    ...(collector ? collectorFigures(collector) : []),
    drawFigure(
      "Processes checked",
      checked < processes.length
        ? `${formatNumber(checked)} of ${formatNumber(processes.length)}`
        : formatNumber(checked),
    ),
    report.status !== undefined && drawFigure("Exit status", String(report.status)),
  );
  return withAttributes(figures, { id: "figures" });
}
