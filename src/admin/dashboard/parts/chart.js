// Line charts over time, as SVG that stretches to its box.

import { element } from "../core/dom.js";
import { age, short } from "./format.js";
import { card } from "./widgets.js";

/**
 * @typedef {{ time: number, value: number }} Point
 * @typedef {{ label: string, tone: string, current: string, points: Point[] }} Series
 * @typedef {{ end: number, span: number, top: number }} Frame
 * @typedef {{ base: number, format: (value: number) => string }} Unit
 */

/** A chart widens to the next of these as its points add up. */
const SPANS_MS = [30_000, 60_000, 120_000, 300_000];
/** Keeps a stray message or two from looking like a surge. */
const MIN_TOP = 10;
/** Points come a second apart. Nothing is known of a longer time between two, so no line spans it. */
const MAX_STEP_MS = 3500;
const BOX = { viewBox: "0 0 100 100", preserveAspectRatio: "none" };

/**
 * @param {string} title
 * @param {Series[]} series
 * @param {Unit} unit
 */
export function chart(title, series, unit = { base: 1000, format: short }) {
  const frame = frameAround(
    series.flatMap(({ points }) => points),
    unit.base,
  );
  const legend = series.map(({ label, tone, current }) =>
    element(`li.${tone}`, {}, label, element("strong", {}, current)),
  );
  /** @param {string} style @param {string[]} texts */
  const axis = (style, texts) =>
    element(
      `div.${style}`,
      { "aria-hidden": true },
      texts.map((text) => element("span", {}, text)),
    );
  const seconds = frame.span / 1000;
  const span = seconds < 60 ? age(seconds) : `${seconds / 60}m`;
  const plot = element(
    "svg",
    { ...BOX, role: "img", "aria-label": `${title} over the last ${span}` },
    element("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }),
    series.map(({ points, tone }) => trace(points, tone, frame)),
  );
  const scale = axis("scale", [frame.top, frame.top / 2, 0].map(unit.format));
  const figure = element("figure.chart", {}, scale, plot, axis("times", [`${span} ago`, "now"]));
  return card(title, element("ul.legend", {}, legend), figure);
}

/**
 * For beside words that say the same.
 * @param {number[]} values
 * @param {string} tone
 */
export function sparkline(values, tone) {
  const points = values.map((value, time) => ({ time, value }));
  const frame = { ...frameAround(points, 1000), span: Math.max(values.length - 1, 1) };
  return element("svg.sparkline", { ...BOX, "aria-hidden": true }, trace(points, tone, frame));
}

/**
 * @param {Point[]} points
 * @param {number} base The top is a round number of some power of this.
 * @returns {Frame}
 */
function frameAround(points, base) {
  const times = points.map(({ time }) => time);
  const end = Math.max(0, ...times);
  const covered = end - Math.min(end, ...times);
  const highest = Math.max(MIN_TOP, ...points.map(({ value }) => value));
  const unit = base ** Math.floor(Math.log(highest) / Math.log(base));
  const step = unit * 10 ** Math.floor(Math.log10(highest / unit));
  const tops = [1, 2, 3, 4, 6, 8].map((factor) => factor * step);
  return {
    end,
    span: SPANS_MS.find((span) => span >= covered) ?? Math.max(...SPANS_MS),
    top: Math.min(tops.find((top) => top >= highest) ?? 10 * step, unit * base),
  };
}

/**
 * @param {Point[]} points
 * @param {string} tone
 * @param {Frame} frame
 */
function trace(points, tone, { end, span, top }) {
  /** @type {{ x: string, y: string }[][]} */
  const runs = [];
  let last = -Infinity;
  for (const { time, value } of points.filter(({ time }) => time >= end - span)) {
    if (time - last > MAX_STEP_MS) runs.push([]);
    const [x, y] = [1 - (end - time) / span, 1 - value / top];
    runs.at(-1)?.push({ x: (100 * x).toFixed(2), y: (100 * y).toFixed(2) });
    last = time;
  }
  return runs.map((corners) => {
    // The stroke of no length at the end makes a lone point show as a dot.
    const line = `M${corners.map(({ x, y }) => `${x} ${y}`).join("L")}h0`;
    return [
      element(`path.area.${tone}`, { d: `${line}V100H${corners[0]?.x}Z` }),
      element(`path.line.${tone}`, { d: line }),
    ];
  });
}
