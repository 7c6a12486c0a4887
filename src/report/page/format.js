// Numbers in words.

const NUMBERS = new Intl.NumberFormat("en");

/** @param {number} count */
export const formatNumber = (count) => NUMBERS.format(count);

/**
 * "1 block", "2 processes"
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
  let unit = 0;
  for (; bytes >= 999.5 && unit < units.length - 1; unit++) bytes /= 1000;
  return `${unit ? Number(bytes.toPrecision(3)) : Math.round(bytes)} ${units[unit]}`;
}

/** @param {number} change @param {(size: number) => string} format */
export const formatChange = (change, format = formatBytes) => (change < 0 ? "−" : "+") + format(Math.abs(change));

/** @type {[number, string][]} */
const TIME_UNITS = [
  [86400e3, "d"],
  [3600e3, "h"],
  [60e3, "min"],
  [1e3, "s"],
  [1, "ms"],
];

/**
 * The unit in which to tell times up to this one.
 * @param {number} ms
 */
export function timeUnit(ms) {
  return TIME_UNITS.find(([size]) => ms >= (size > 1e3 ? 2 * size : size)) || TIME_UNITS[TIME_UNITS.length - 1];
}

/** @param {number} ms */
export function formatTime(ms, [size, name] = timeUnit(ms)) {
  return `${Number((ms / size).toPrecision(3))} ${name}`;
}

/**
 * By the second, the minute or the hour, as the span allows.
 * @param {number} gain
 * @param {number} ms
 */
export function formatRate(gain, ms, format = formatBytes) {
  const [size, name] = ms >= 600e3 ? [3600e3, "h"] : ms >= 10e3 ? [60e3, "min"] : [1e3, "s"];
  return `${formatChange(Number(((gain * size) / ms).toPrecision(3)), format)}/${name}`;
}

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number[]} values */
export const lastOf = (values) => values[values.length - 1];

/** @param {number[]} values */
export const gainOf = (values) => lastOf(values) - values[0];
