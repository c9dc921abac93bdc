// The parts that views are made of.

import { element, spellOut } from "./dom.js";
import { href } from "./route.js";

/** @import { Content } from "./dom.js" */

/** A name wraps after a slash if it can. Each such place is an element, so they are limited. */
const BREAKABLE_LEVELS = 8;

/** @type {Record<string, string>} */
const STATE_TONES = {
  connected: "good",
  live: "good",
  working: "good",
  leaving: "warning",
  lingering: "warning",
  paused: "warning",
  unserved: "warning",
  disconnected: "bad",
  overdue: "bad",
  unreachable: "bad",
};

/**
 * Text that a client chose. It cannot change the direction of what stands beside it.
 * @param {string} text
 */
export function name(text) {
  const levels = text.replace(/[\t\n]/g, spellOut).split(/(?<=\/)/);
  const breakable = levels.slice(0, BREAKABLE_LEVELS).flatMap((level) => [level, element("wbr")]);
  return element("bdi.name", {}, breakable, levels.slice(BREAKABLE_LEVELS).join(""));
}

/** @param {string} id */
export function clientLink(id) {
  return element("a", { href: href("client", { id }) }, name(id));
}

/** @param {string} subscription */
export function groupLink(subscription) {
  return element("a", { href: href("group", { subscription }) }, name(subscription));
}

/** @param {string} state */
export function badge(state) {
  const label = state.charAt(0).toUpperCase() + state.slice(1);
  return element(`span.badge.${STATE_TONES[state] ?? "neutral"}`, {}, label);
}

/**
 * @param {Content} title
 * @param {Content} subtitle
 * @param {Content} [controls]
 */
export function heading(title, subtitle, controls) {
  const words = element("div", {}, element("h1", {}, title), element("p", {}, subtitle));
  return element("div.heading", { "data-key": "heading" }, words, controls);
}

/** @param {Content[]} buttons */
export function controls(...buttons) {
  return element("div.controls", {}, ...buttons);
}

/**
 * @param {Content} title
 * @param {Content} beside What stands to the right of the title.
 * @param {Content[]} content
 */
export function card(title, beside, ...content) {
  const header = title && element("header", {}, element("h2", {}, title), beside);
  return element("section.card", {}, header, ...content);
}

/** @param {{ label: string, figure: string, note: string, tone?: string | false }[]} figures */
export function tiles(figures) {
  const all = figures.map(({ label, figure, note, tone }) =>
    element(
      `div.tile.${tone || ""}`,
      {},
      element("dt", {}, label),
      element("dd.figure", {}, figure),
      element("dd.note", {}, note),
    ),
  );
  return element("dl.tiles", {}, all);
}

/** @param {[Content, Content][]} pairs Those with no value are left out. */
export function facts(pairs) {
  const rows = pairs.flatMap(([label, value]) =>
    value ? [element("dt", {}, label), element("dd", {}, value)] : [],
  );
  return element("dl.facts", {}, rows);
}

/**
 * @param {string} tone
 * @param {string} text
 */
export function notice(tone, text) {
  return element(`p.notice.${tone}`, {}, text);
}

/**
 * @param {string} title
 * @param {Content[]} advice
 */
export function empty(title, ...advice) {
  return element("div.empty", {}, element("strong", {}, title), element("p", {}, ...advice));
}

/** @param {string} text */
export function code(text) {
  return element("code", {}, text);
}
