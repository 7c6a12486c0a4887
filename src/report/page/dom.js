// Builds elements. The program's names only ever become text nodes and attribute values.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @param {string} selector a tag and its classes, as in "li.site.quiet"
 * @param {Child[]} children
 */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  return fill(node, children);
}

/**
 * Replaces the node's children. It takes a list, which may be too long to spread.
 * @template {Element} T
 * @param {T} node
 * @param {Child[]} children
 */
export function fill(node, children) {
  node.textContent = "";
  for (const child of children) if (child) node.append(child);
  return node;
}

/** @template {Element} T @param {T} node @param {Record<string, string | number | boolean>} attributes */
export function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function shape(tag, attributes, ...children) {
  return fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

/** @param {string} selector @param {() => void} action @param {Child[]} children */
export function button(selector, action, ...children) {
  const node = withAttributes(element(selector, ...children), { type: "button" });
  node.addEventListener("click", action);
  return node;
}

/** @param {string} id @param {string} title @param {string} aside @param {Child[]} children */
export function section(id, title, aside, ...children) {
  const heading = element("div.heading", element("h2", title), aside && element("p", aside));
  return withAttributes(element("section", heading, ...children), { id, "aria-label": title });
}

/**
 * Appends the first items, and returns a button that appends more of them, if there are any.
 * @template T
 * @param {HTMLElement} parent
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} draw
 * @param {number} first
 */
export function appendSome(parent, items, draw, first) {
  const step = 200;
  let shown = 0;
  /** @param {number} count */
  const append = (count) => {
    const nodes = items.slice(shown, shown + count).map((item) => parent.appendChild(draw(item)));
    shown += nodes.length;
    const rest = items.length - shown;
    more.textContent = `Show ${Math.min(rest, step)} more${rest > step ? ` of ${rest.toLocaleString("en")}` : ""}`;
    more.hidden = rest === 0;
    return nodes;
  };
  const more = button("button.more", () => {
    const control = append(step)[0].querySelector("button, a, summary");
    if (control instanceof HTMLElement) control.focus();
  });
  append(first);
  return shown < items.length && more;
}
