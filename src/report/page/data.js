// The report, and what is looked up in it.

/** @type {import("./types").Page} */
export const report = JSON.parse(String(/** @type {Element} */ (document.getElementById("data")).textContent));

/**
 * In the order of the list. The gate's policy gives each entry its standing; the page only names them.
 * @type {Record<import("./types").Standing, string>}
 */
export const STANDINGS = {
  fails: "To fix",
  grown: "Known, but grown",
  listed: "Only listed",
  known: "In the baseline",
  system: "In system modules",
  fixed: "Fixed",
};

/** @param {number} id */
export function labelText(id) {
  const { name, where } = report.labels[id];
  return name ? `${name} (${where})` : where;
}

/**
 * The name that the flame graph gives to a frame.
 * @param {number} id
 */
export function frameName(id) {
  const { name, where } = report.labels[id];
  return name || where.replace(/\+0x[0-9a-f]+$/, "");
}

/**
 * Its program, then its functions.
 * @param {import("./types").CallPath} path
 */
export const frameNames = ([, process, ...labels]) => [report.processes[process].program, ...labels.map(frameName)];

/** @param {import("./types").Entry[]} entries */
export const bytesOf = (entries) => entries.reduce((sum, { amount }) => sum + (amount ? amount.bytes : 0), 0);

export const failing = report.entries.filter((entry) => entry.standing === "fails");
