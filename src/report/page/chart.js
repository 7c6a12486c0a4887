// Bytes over time. The lines stretch with the page, and the labels are ordinary text, which does not.
import { element, shape, withAttributes } from "./dom.js";
import { formatBytes, formatTime, timeUnit } from "./format.js";

/** @typedef {{name: string, meaning: string, dash?: number, values: number[]}} Series its colour goes by `meaning` */
/** @typedef {{from: number, to: number}} Span in milliseconds; the charts of one process share it */

const DASHES = ["none", "8 5", "2 4", "10 4 2 4", "16 6"];

/**
 * The round step that covers `most` in four steps at most.
 * @param {number} most
 */
function roundStep(most) {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  return power * ([1, 2, 5].find((times) => 4 * times * power >= most) || 10);
}

/** @param {string} selector @param {"left" | "bottom"} side @param {number} share @param {string} text */
function placed(selector, side, share, text = "") {
  const node = element(selector, text);
  node.style[side] = `${100 * share}%`;
  return node;
}

/** @param {Series} series @param {string} points */
function drawLine({ meaning, dash = 0 }, points) {
  return shape("polyline", { class: meaning, points, "stroke-dasharray": DASHES[dash] });
}

/** @param {string} title @param {Span} span @param {number[]} times @param {Series[]} series */
export function drawChart(title, { from, to }, times, series) {
  const peak = series.reduce((most, { values }) => values.reduce((a, b) => Math.max(a, b), most), 4);
  const step = roundStep(peak);
  const top = step * Math.ceil(peak / step);
  const length = Math.max(to - from, 1);
  const unit = timeUnit(length);
  const shares = times.map((time) => (time - from) / length);

  const lines = series.map((each) =>
    drawLine(each, each.values.map((bytes, at) => `${1000 * shares[at]},${1000 - (1000 * bytes) / top}`).join(" ")),
  );
  const cursor = element("div.cursor");
  const plot = element("div.plot");
  for (let bytes = 0; bytes <= top; bytes += step) {
    const rule = plot.appendChild(placed("div.level", "bottom", bytes / top));
    rule.append(element("span", formatBytes(bytes)));
  }
  const tick = unit[0] * roundStep(length / unit[0]);
  for (let count = 0; count * tick <= length; count++)
    plot.append(placed("span.tick", "left", (count * tick) / length, formatTime(count * tick, unit)));
  plot.append(shape("svg", { viewBox: "0 0 1000 1000", preserveAspectRatio: "none" }, ...lines), cursor);

  const when = element("span.when");
  const readings = series.map(() => element("b"));
  const legend = series.map((each, index) =>
    element(
      "li",
      shape("svg", { viewBox: "0 0 24 4", "aria-hidden": "true" }, drawLine(each, "0,2 24,2")),
      element("span", each.name),
      readings[index],
    ),
  );
  const last = times.length - 1;
  let shown = last;
  /** @param {number} at */
  const read = (at) => {
    shown = Math.max(0, Math.min(last, at));
    cursor.style.left = `${100 * shares[shown]}%`;
    when.textContent = `at ${formatTime(times[shown] - from, unit)}`;
    series.forEach(({ values }, index) => (readings[index].textContent = formatBytes(values[shown])));
    const text = series.map(({ name, values }) => `${name} ${formatBytes(values[shown])}`).join(", ");
    withAttributes(plot, { "aria-valuenow": shown, "aria-valuetext": `${when.textContent}: ${text}` });
  };
  withAttributes(plot, { tabindex: 0, role: "slider", "aria-label": title, "aria-valuemin": 0, "aria-valuemax": last });
  plot.addEventListener("pointermove", ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    const distances = shares.map((share) => Math.abs(left + share * width - clientX));
    read(distances.indexOf(Math.min(...distances)));
  });
  plot.addEventListener("pointerleave", () => read(last));
  plot.addEventListener("keydown", ({ key }) =>
    read(shown + Number(key === "ArrowRight") - Number(key === "ArrowLeft")),
  );
  read(last);
  return element(
    "figure.chart.card.padded",
    element("figcaption", element("b", title), when),
    plot,
    element("ul.legend", ...legend),
  );
}
