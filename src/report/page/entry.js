// One finding or note: a row, and the evidence that opens under it.
import { frameName, report } from "./data.js";
import { appendSome, button, element, withAttributes } from "./dom.js";
import { capitalised, formatBytes, formatCount, formatNumber } from "./format.js";
import { drawChain, drawLabel, drawStack, part } from "./stack.js";
import { choose, listLink, view } from "./view.js";

/**
 * Blocks run down the page, and the last pointer returns up the side.
 * @param {import("./types").Loop} loop
 */
function drawLoop({ edges, length }) {
  /** @type {{site: number, text: string, times: number}[]} */
  const runs = [];
  for (const edge of edges) {
    const last = runs[runs.length - 1];
    if (last && length > 3 && last.site === edge.site && last.text === edge.text) last.times++;
    else runs.push({ ...edge, times: 1 });
  }
  const steps = runs.map(({ site, text, times }) =>
    element(
      "li",
      element(
        "div.block",
        drawLabel(site),
        times > 1 && element("span.quiet", ` ${formatCount(times, "block")} in a row`),
      ),
      element("div.pointer", text),
    ),
  );
  const rest = length - edges.length;
  if (rest) steps.push(element("li", element("div.block", formatCount(rest, "more block")), element("div.pointer")));
  return element("ol.loop", ...steps);
}

/** @typedef {{branch: import("./types").Branch, depth: number}} BranchRow */

/** @param {import("./types").Branch} branch @returns {BranchRow[]} */
function branchRows(branch, depth = 0) {
  return [{ branch, depth }, ...(branch.owns || []).flatMap((owned) => branchRows(owned, depth + 1))];
}

/** @param {BranchRow} row */
function drawBranch({ branch: { site, through, own, retained, cycles, loop }, depth }) {
  const remarks = [through !== undefined && !report.labels[through].own && `through ${frameName(through)}`, cycles]
    .filter(Boolean)
    .join(", ");
  const name = element(
    depth ? "td.owned" : "td",
    drawLabel(site),
    remarks && element("span.quiet", ` ${remarks}`),
    depth > 0 && loop && drawLoop(loop),
  );
  name.style.setProperty("--depth", String(depth));
  const figures = [formatNumber(own.blocks), formatBytes(own.bytes), formatBytes(retained)];
  return element("tr", name, ...figures.map((figure) => element("td.figure", figure)));
}

/** @param {import("./types").Branch} root */
function drawOwned(root) {
  const figures = ["Blocks", "Own", "Retains"].map((name) => element("th.figure", name));
  const body = element("tbody");
  const table = element("table.owns", element("thead", element("tr", element("th", "What it owns"), ...figures)), body);
  return element("div.part", table, appendSome(body, branchRows(root), drawBranch, 12));
}

/** @param {string} hexadecimal */
function drawContents(hexadecimal) {
  const rows = (hexadecimal.match(/.{1,16}/g) || []).map((row) => {
    const bytes = row.match(/../g) || [];
    const text = bytes.map((byte) => String.fromCharCode(parseInt(byte, 16))).join("");
    return `${bytes.join(" ").padEnd(25)}${text.replace(/[^ -~]/g, ".")}`;
  });
  return part("one block starts with", element("pre.box.contents", rows.join("\n")));
}

/** @param {import("./types").Story} story */
function drawStory({ stacks, earlier, remarks }) {
  return element(
    "div.story",
    ...stacks.map(drawStack),
    earlier.length > 0 && part("before that", drawChain(earlier)),
    ...remarks.map((remark) => element("p.quiet", capitalised(remark))),
  );
}

/** @param {number[]} processes */
function drawAffected(processes) {
  const list = element("ul.affected");
  /** @param {number} index */
  const draw = (index) => {
    const { title, pid } = report.processes[index];
    return element(
      "li",
      listLink("a", { process: String(index) }, element("code", title)),
      element("span.quiet", ` pid ${pid}`),
    );
  };
  return part(`in ${formatCount(processes.length, "process")}`, list, appendSome(list, processes, draw, 8));
}

/** @param {import("./types").Entry} entry */
function drawEvidence({ stacks, story, root, path, contents, rule, processes, remarks = [] }) {
  const where = story ? drawStory(story) : element("div", ...stacks.map(drawStack));
  const what = element(
    "div",
    ...(story ? stacks.map(drawStack) : []),
    root && root.loop && part(`the loop, of ${formatCount(root.loop.length, "pointer")}`, drawLoop(root.loop)),
    root && root.owns && drawOwned(root),
    path && part("held by", drawChain(path)),
    ...remarks.map((remark) => element("p.remark", capitalised(remark))),
    contents && drawContents(contents),
    rule && part("to suppress it", element("pre.box.rule", rule)),
    processes.length > 0 && (report.processes.length > 1 || !stacks.length) && drawAffected(processes),
  );
  return element("div.evidence", ...[where, what].filter((column) => column.hasChildNodes()));
}

/** @type {Map<number | undefined, number>} */
const entriesAtSite = new Map();
for (const { site } of report.entries) entriesAtSite.set(site, (entriesAtSite.get(site) || 0) + 1);

/**
 * Its site; and where others share that, the callers that may tell them apart.
 * @param {import("./types").Entry} entry
 */
function drawPlace({ site, stacks }) {
  if (site === undefined) return undefined;
  const label = drawLabel(site);
  const stack = stacks.find((each) => each.labels[each.site] === site);
  const callers = stack ? stack.labels.slice(stack.site + 1, stack.site + 3) : [];
  if (entriesAtSite.get(site) !== 1) label.append(element("span", ...callers.map((id) => ` ‹ ${frameName(id)}`)));
  return label;
}

/** @param {import("./types").Entry} entry @param {boolean} opensItself unless the reader has closed it */
export function drawEntry(entry, opensItself) {
  const { id, number, title, standing, reason, change, story, processes } = entry;
  const isTarget = id === view.finding;
  const isOpenAtFirst = opensItself || isTarget;
  const toggle = button(
    "button.toggle",
    () => {
      const opens = toggle.getAttribute("aria-expanded") === "false";
      /** @param {string[]} ids @param {boolean} has */
      const set = (ids, has) => [...ids.filter((other) => other !== id), ...(has ? [id] : [])];
      show(opens);
      choose({ open: set(view.open, opens), closed: set(view.closed, !opens && isOpenAtFirst) }, "replaceState");
    },
    element(
      "span.what",
      standing === "fails" && element("span.tag.fails", report.status === undefined ? "Fix" : "Fails"),
      element("span.title", capitalised(title)),
      change && element("span.tag.change", change),
      processes.length > 1 && element("span.tag", formatCount(processes.length, "process")),
    ),
    drawPlace(entry),
    story &&
      element(
        "span.reason.loss",
        capitalised(story.loss),
        story.site !== undefined && element("span", ", in ", drawLabel(story.site)),
      ),
    reason && element("span.reason", capitalised(reason)),
  );
  const link = listLink("a.number", { finding: id }, number ? `#${number}` : "#");
  withAttributes(link, {
    "aria-label": `Link to ${number ? `#${number}` : "this one"}`,
    title: "Link to this finding",
  });
  const node = element(`li.entry.${standing}${isTarget ? ".target" : ""}`, element("div.row", link, toggle));
  /** @param {boolean} isOpen */
  const show = (isOpen) => {
    toggle.setAttribute("aria-expanded", String(isOpen));
    if (isOpen) node.append(drawEvidence(entry));
    else if (node.children[1]) node.children[1].remove();
  };
  show(view.open.includes(id) || (isOpenAtFirst && !view.closed.includes(id)));
  return node;
}

/**
 * Links to the first few of these findings.
 * @param {import("./types").Entry[]} findings
 */
export function drawLinksTo(findings) {
  const rows = findings
    .slice(0, 5)
    .map(({ id, number, title, site }) =>
      element("li", listLink("a", { finding: id }, `#${number}: ${title}`), site !== undefined && drawLabel(site)),
    );
  return element("ul", ...rows);
}
