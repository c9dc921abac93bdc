// Numbers and times as people read them.

import { now } from "../core/live.js";

export const NONE = "–";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat(undefined, {
  hourCycle: "h23",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
});
const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

/** @param {number} value */
export function count(value) {
  return WHOLE.format(value);
}

/** @param {number} value */
export function short(value) {
  return SHORT.format(value);
}

/**
 * @param {number} value
 * @param {string} noun One that forms its plural with an s.
 */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} perSecond */
export function rate(perSecond) {
  return `${perSecond > 0 && perSecond < 10 ? perSecond.toFixed(1) : count(perSecond)}/s`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), SIZE_UNITS.length - 1);
  const scaled = bytes / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 100 ? 1 : 0))} ${SIZE_UNITS[power]}`;
}

/**
 * In its two largest units.
 * @param {number | null} seconds
 */
export function age(seconds) {
  if (seconds === null) return NONE;
  /** @param {number} unit */
  const whole = (unit) => Math.floor(Math.max(seconds, 0) / unit);
  if (seconds < 60) return `${whole(1)}s`;
  if (seconds < 3600) return `${whole(60)}m ${whole(1) % 60}s`;
  if (seconds < 86_400) return `${whole(3600)}h ${whole(60) % 60}m`;
  return `${whole(86_400)}d ${whole(3600) % 24}h`;
}

/** @param {number | null} seconds */
export function latency(seconds) {
  if (seconds === null || seconds >= 60) return age(seconds);
  return seconds < 1 ? `${short(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;
}

/** @param {number} time */
export function since(time) {
  return age((now() - time) / 1000);
}

/** @param {number} time */
export function until(time) {
  return time > now() ? `in ${age(Math.ceil((time - now()) / 1000))}` : "now";
}

/** @param {number} time */
export function moment(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

/** @param {number} time */
export function timeOfDay(time) {
  return CLOCK.format(time);
}

/** @param {string} identifier Such as `keep_alive`. */
export function words(identifier) {
  return identifier.charAt(0).toUpperCase() + identifier.slice(1).replaceAll("_", " ");
}
