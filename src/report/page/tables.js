// What else there is: the processes, what was suppressed, and the text report's closing lines.
import { report } from "./data.js";
import { appendSome, element, section } from "./dom.js";
import { formatBytes, formatCount, formatNumber } from "./format.js";
import { listLink } from "./view.js";

/** @template T @param {HTMLElement[]} headings @param {T[]} rows @param {(row: T) => HTMLElement} draw */
function drawTable(headings, rows, draw) {
  const body = element("tbody");
  return element(
    "div.card",
    element("table", element("thead", element("tr", ...headings)), body),
    appendSome(body, rows, draw, 15),
  );
}

/** @param {string[]} names */
const figureHeadings = (...names) => names.map((name) => element("th.figure", name));

export function drawProcesses() {
  if (report.processes.length < 2) return undefined;
  const rows = report.processes.map((process, index) => ({ ...process, index, fails: 0, others: 0 }));
  for (const { standing, processes } of report.entries)
    for (const index of processes) rows[index][standing === "fails" ? "fails" : "others"]++;
  rows.sort((a, b) => b.fails - a.fails || Number(a.checked) - Number(b.checked) || b.lost.bytes - a.lost.bytes);
  /** @param {typeof rows[0]} row */
  const draw = ({ index, title, pid, ending, checked, lost, fails, others }) => {
    const name = element("code", title);
    return element(
      "tr",
      element(
        "td",
        fails + others ? listLink("a", { process: String(index) }, name) : name,
        element("span.quiet", ` pid ${pid}, ${ending}`),
      ),
      element(fails ? "td.figure.failing" : "td.figure.quiet", formatNumber(fails)),
      element(others ? "td.figure" : "td.figure.quiet", formatNumber(others)),
      checked
        ? element(lost.blocks ? "td.figure" : "td.figure.quiet", formatBytes(lost.bytes))
        : element("td.figure.unchecked", "not checked"),
    );
  };
  const headings = [element("th", "Process"), ...figureHeadings("To fix", "Others", "Lost from the heap")];
  return section("processes", "Processes", "Choose one to see its findings.", drawTable(headings, rows, draw));
}

export function drawSuppressions() {
  const rows = [...report.suppressions].sort((a, b) => b.amount.bytes - a.amount.bytes);
  const table = drawTable([element("th", "Rule"), ...figureHeadings("Blocks", "Size")], rows, ({ rule, amount }) =>
    element(
      "tr",
      element("td", element("code", rule)),
      element("td.figure", formatNumber(amount.blocks)),
      element("td.figure", formatBytes(amount.bytes)),
    ),
  );
  return (
    rows.length > 0 &&
    section("suppressed", "Suppressed", `By ${formatCount(rows.length, "rule")}, and not counted as lost.`, table)
  );
}

export function drawClosingLines() {
  const list = element("ul.lines");
  const more = appendSome(list, report.summary, (line) => element("li", line), 20);
  return section("summary", "Summary", "", list, more);
}
