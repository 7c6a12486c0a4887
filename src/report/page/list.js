// The list of findings and notes, by standing, with its controls.
import { STANDINGS, bytesOf, failing, report } from "./data.js";
import { appendSome, button, element, fill, section, withAttributes } from "./dom.js";
import { drawEntry } from "./entry.js";
import { capitalised, formatBytes, formatCount, formatNumber } from "./format.js";
import { ORDERS, matchingEntries, sorted } from "./search.js";
import { NO_FILTERS, choose, view, watch } from "./view.js";

/** A few are all open. Of many only the first is, so that the rest stay in sight. */
const foremost = failing.length ? failing : report.entries.filter(({ standing }) => standing !== "system");
const openAtFirst = new Set(foremost.slice(0, foremost.length <= 3 ? 3 : 1));

function drawFilter() {
  const input = /** @type {HTMLInputElement} */ (
    withAttributes(element("input"), {
      id: "filter",
      type: "search",
      autocomplete: "off",
      spellcheck: false,
      "aria-label": "Filter",
      "aria-keyshortcuts": "/",
      placeholder: "Filter by function, file or program",
    })
  );
  // One step of history for each thing that is typed, not for each key.
  input.addEventListener("input", () =>
    choose({ filter: input.value, finding: "" }, view.filter && input.value ? "replaceState" : "pushState"),
  );
  watch(["filter"], () => {
    if (input.value !== view.filter) input.value = view.filter;
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    input.focus();
  });
  return input;
}

/** @param {"kind" | "sort"} field @param {string} name @param {string[][]} options values and their names */
function drawMenu(field, name, options) {
  const menu = /** @type {HTMLSelectElement} */ (
    element("select", ...options.map(([value, text]) => new Option(text, value)))
  );
  menu.addEventListener("change", () => choose({ [field]: menu.value }));
  watch([field], () => (menu.value = view[field]));
  return withAttributes(menu, { id: field, autocomplete: "off", "aria-label": name });
}

function drawStandingChoice() {
  const present = Object.entries(STANDINGS).filter(([standing]) =>
    report.entries.some((entry) => entry.standing === standing),
  );
  const choices = [["", "All"], ...present].map(([standing, name]) => {
    const count = report.entries.filter((entry) => !standing || entry.standing === standing).length;
    const choice = button(
      "button",
      () => choose({ standing, finding: "" }),
      name,
      " ",
      element("b", formatNumber(count)),
    );
    watch(["standing"], () => choice.setAttribute("aria-pressed", String(view.standing === standing)));
    return choice;
  });
  return (
    present.length > 1 &&
    withAttributes(element("div.choices", ...choices), { id: "standings", role: "group", "aria-label": "Standing" })
  );
}

/** The filters that were set from elsewhere on the page. */
function drawLimits() {
  const limits = element("div.choices.limits");
  /** @param {string} text @param {Partial<import("./view.js").View>} without */
  const limit = (text, without) =>
    withAttributes(
      button("button", () => choose(without), text),
      { title: "Remove this filter" },
    );
  watch(["process", "under"], () => {
    const process = view.process && report.processes[Number(view.process)];
    fill(limits, [
      process && limit(`In ${process.title} (pid ${process.pid})`, { process: "" }),
      view.under.length > 0 && limit(`Under ${view.under[view.under.length - 1]}`, { under: [] }),
    ]);
  });
  return limits;
}

/** @param {string} standing @param {string} name @param {import("./types").Entry[]} entries @param {boolean} isFirst */
function drawGroup(standing, name, entries, isFirst) {
  const bytes = bytesOf(entries);
  const total = element("span.total", formatCount(entries.length, "finding"), bytes > 0 && `, ${formatBytes(bytes)}`);
  const list = element("ol.entries");
  const target = entries.findIndex(({ id }) => id === view.finding);
  const first = isFirst ? 30 : 5;
  // A link far down a long list brings its entry to the top, and spares drawing all that precede it.
  const order = target < first ? entries : [entries[target], ...entries.filter((_, index) => index !== target)];
  const lastOpen = order
    .slice(0, 1000)
    .map(({ id }) => view.open.includes(id))
    .lastIndexOf(true);
  const more = appendSome(
    list,
    order,
    (entry) => drawEntry(entry, openAtFirst.has(entry)),
    Math.max(first, lastOpen + 1),
  );
  return element(`div.group.${standing}`, element("h3", name, " ", total), element("div.card", list, more));
}

export function drawList() {
  const kinds = [...new Set(report.entries.map(({ kind }) => kind))];
  const controls = element(
    "div.controls",
    drawFilter(),
    kinds.length > 1 &&
      drawMenu("kind", "Kind", [
        ["", "All kinds"],
        ...kinds.map((kind) => [kind, capitalised(kind.replace(/-/g, " "))]),
      ]),
    drawMenu(
      "sort",
      "Order",
      ORDERS.map(({ value, name }) => [value, name]),
    ),
  );
  const count = withAttributes(element("p"), { id: "count", role: "status" });
  const groups = element("div");
  watch(["filter", "standing", "kind", "process", "under", "sort", "finding"], () => {
    const chosen = sorted(
      matchingEntries(view).filter(({ standing }) => !view.standing || standing === view.standing),
      view.sort,
    );
    const parts = Object.entries(STANDINGS)
      .map(([standing, name]) => ({ standing, name, entries: chosen.filter((entry) => entry.standing === standing) }))
      .filter(({ entries }) => entries.length);
    count.textContent = `${formatNumber(chosen.length)} of ${formatNumber(report.entries.length)}`;
    fill(
      groups,
      parts.map(({ standing, name, entries }, index) => drawGroup(standing, name, entries, index === 0)),
    );
    if (!chosen.length)
      groups.append(
        element(
          "p.card.empty",
          "Nothing matches. ",
          button("button.plain", () => choose(NO_FILTERS), "Clear the filters"),
        ),
      );
  });
  const node = section("findings", "Findings", "", element("div.filters", drawStandingChoice(), drawLimits()), groups);
  node.style.setProperty("--digits", String(String(report.entries.length).length));
  node.children[0].append(count, controls);
  return node;
}
