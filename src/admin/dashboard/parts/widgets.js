// The small parts that views are made of.

import { ApiError } from "../core/api.js";
import { element } from "../core/dom.js";
import { Pending, isLive } from "../core/live.js";
import { currentRoute, href } from "../core/route.js";
import { words } from "./format.js";

/** @import { Content } from "../core/dom.js" */

/** @type {Record<string, string>} */
const STATE_TONES = {
  connected: "good",
  leader: "good",
  live: "good",
  working: "good",
  holding: "warning",
  leaving: "warning",
  lingering: "warning",
  "not ready": "warning",
  paused: "warning",
  throttled: "warning",
  unserved: "warning",
  disconnected: "bad",
  "no answer": "bad",
  overdue: "bad",
};

/**
 * A piece of the page that can be loading, or refused, while the rest is shown.
 * @param {() => Content} describe
 */
export function part(describe) {
  try {
    return describe();
  } catch (error) {
    if (error instanceof Pending) {
      return element("p.empty.muted", {}, isLive() ? "Loading…" : "Waiting for the broker…");
    }
    if (!(error instanceof ApiError)) throw error;
    return empty(error.status === 404 ? "Not found" : "This cannot be shown", error.message);
  }
}

/**
 * A disabled one keeps the focus, so the keyboard does not lose its place.
 * @param {string} label
 * @param {(() => unknown) | "submit"} press
 * @param {{ style?: string, disabled?: boolean, once?: boolean, tabindex?: number }} [look] With
 *   `once`, the second half of a double click is not a press.
 */
export function button(label, press, { style = "", disabled, once, tabindex } = {}) {
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    event.stopPropagation();
    if (disabled || (once && event.detail > 1)) event.preventDefault();
    else if (press !== "submit") press();
  };
  const type = press === "submit" ? "submit" : "button";
  const attributes = { type, onclick, tabindex, "aria-disabled": disabled || null };
  return element(`button.${style}`, attributes, label);
}

/**
 * @param {string} state
 * @param {string} [detail]
 */
export function badge(state, detail) {
  const label = words(state);
  return element(
    `span.badge.${STATE_TONES[state] ?? "neutral"}`,
    {},
    label,
    detail && ` ${detail}`,
  );
}

/**
 * @param {Content} title
 * @param {Content} subtitle
 * @param {Content[]} buttons
 */
export function heading(title, subtitle, ...buttons) {
  const text = element("div", {}, element("h1", {}, title), element("p", {}, subtitle));
  return element("div.heading", {}, text, controls(...buttons));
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

/**
 * @param {string} label
 * @param {{ title: Content, href: string, isCurrent: boolean }[]} choices
 */
export function tabs(label, choices) {
  const links = choices.map(({ title, href, isCurrent }) =>
    element("a", { href, "aria-current": isCurrent ? "page" : null }, title),
  );
  return element("nav.tabs", { "aria-label": label }, links);
}

/**
 * The header of a card that several views share.
 * @param {string} label
 * @param {([view: string, title: string] | false)[]} views
 */
export function viewTabs(label, views) {
  const choices = views
    .filter((view) => view !== false)
    .map(([view, title]) => ({ title, href: href(view), isCurrent: view === currentRoute().view }));
  return element("header", {}, tabs(label, choices));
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
  const rows = pairs.map(([label, value]) =>
    value ? [element("dt", {}, label), element("dd", {}, value)] : null,
  );
  return element("dl.facts", {}, rows);
}

/**
 * @param {string} tone
 * @param {Content[]} content
 */
export function notice(tone, ...content) {
  return element(`p.notice.${tone}`, {}, ...content);
}

/**
 * @param {string} title
 * @param {Content[]} advice
 */
export function empty(title, ...advice) {
  return element("div.empty", {}, element("strong", {}, title), element("p", {}, ...advice));
}

/** @param {Content[]} content */
export function paragraph(...content) {
  return element("p", {}, ...content);
}

/** @param {string} text */
export function code(text) {
  return element("code", {}, text);
}

/** @param {string} text One click selects all of it. */
export function secret(text) {
  const onfocus = (/** @type {{ target: HTMLInputElement }} */ { target }) => target.select();
  return element("input.secret", { readonly: true, value: text, "aria-label": "Secret", onfocus });
}
