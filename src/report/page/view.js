// What the reader has chosen. It lives in the address, so a link, a reload and Back all keep it.
import { element, withAttributes } from "./dom.js";

const BLANK_VIEW = {
  filter: "",
  standing: "",
  kind: "",
  process: "",
  sort: "",
  /** The entry that a link leads to. */
  finding: "",
  /** Entries that the reader has opened, and closed. */
  open: /** @type {string[]} */ ([]),
  closed: /** @type {string[]} */ ([]),
  /** The frames down to the one that the list is limited to, and the one that the graph shows. */
  under: /** @type {string[]} */ ([]),
  zoom: /** @type {string[]} */ ([]),
  scope: "",
};

/** @typedef {typeof BLANK_VIEW} View */

export const NO_FILTERS = { filter: "", standing: "", kind: "", process: "", finding: "", under: [] };

function viewInAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const values = Object.entries(BLANK_VIEW).map(([name, blank]) => [
    name,
    Array.isArray(blank) ? fields.getAll(name) : fields.get(name) || "",
  ]);
  return /** @type {View} */ (Object.fromEntries(values));
}

/** @param {Partial<View>} chosen */
function addressOf(chosen) {
  const fields = new URLSearchParams();
  for (const [name, value] of Object.entries(chosen))
    for (const each of [value].flat()) if (each) fields.append(name, each);
  return `#${fields}`;
}

export const view = viewInAddress();

/** @type {(() => void)[]} */
const watchers = [];

/**
 * Draws now, and whenever one of these fields changes.
 * @param {(keyof View)[]} fields
 * @param {() => void} draw
 */
export function watch(fields, draw) {
  let drawn = "";
  const check = () => {
    const now = JSON.stringify(fields.map((field) => view[field]));
    if (now === drawn) return;
    drawn = now;
    draw();
  };
  watchers.push(check);
  check();
}

/** @param {Partial<View>} changes @param {"pushState" | "replaceState"} step whether Back undoes it alone */
export function choose(changes, step = "pushState") {
  Object.assign(view, changes);
  for (const check of watchers) check();
  history[step](null, "", addressOf(view));
}

/** Scrolls to the entry that the view names, or else to the list. */
export function revealChoice() {
  const target = document.querySelector(".entry.target") || document.getElementById("findings");
  const control = target && target.querySelector(".toggle");
  if (target) target.scrollIntoView();
  if (control instanceof HTMLElement) control.focus({ preventScroll: true });
}

/**
 * A link to a part of the list.
 * @param {string} selector
 * @param {Partial<View>} part
 * @param {import("./dom.js").Child[]} children
 */
export function listLink(selector, part, ...children) {
  const link = withAttributes(element(selector, ...children), { href: addressOf(part) });
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose({ ...NO_FILTERS, closed: view.closed.filter((id) => id !== part.finding), ...part });
    revealChoice();
  });
  return link;
}

addEventListener("popstate", () => {
  const before = view.finding;
  Object.assign(view, viewInAddress());
  for (const check of watchers) check();
  if (view.finding && view.finding !== before) revealChoice();
});
