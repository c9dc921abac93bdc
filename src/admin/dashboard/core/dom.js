// Describes elements, for Preact to bring the page in line with. Strings only ever become text.

import { h } from "../vendor/preact.mjs";

/**
 * @typedef {import("../vendor/preact.mjs").VNode} Described
 * @typedef {Described | string | null | undefined | false | Contents} Content
 * @typedef {Content[]} Contents
 * @typedef {string | number | boolean | null | undefined | ((event: any) => unknown)} Value
 */

/** Controls other than tab and newline, and whatever could hide or reorder its neighbours. */
const DECEPTIVE = /[^\P{Cc}\t\n]|[\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/gu;

let isRedrawDue = false;

/**
 * @param {string} selector A tag with any classes, such as `td.number`.
 * @param {Record<string, Value>} [attributes] Siblings are told apart by `key`.
 * @param {Contents} content
 */
export function element(selector, attributes = {}, ...content) {
  const [tag = "div", ...classes] = selector.split(".");
  const style = classes.join(" ").trim() || undefined;
  return h(tag, { class: style, ...attributes }, ...content.map(defuse));
}

/**
 * @param {Content} content
 * @returns {Content}
 */
function defuse(content) {
  if (Array.isArray(content)) return content.map(defuse);
  return typeof content === "string" ? content.replace(DECEPTIVE, spellOut) : content;
}

/** @param {string} character */
export function spellOut(character) {
  return `\\u{${character.codePointAt(0)?.toString(16)}}`;
}

/** Has the page drawn again, once the work at hand is done. */
export function redraw() {
  if (isRedrawDue) return;
  isRedrawDue = true;
  queueMicrotask(() => {
    isRedrawDue = false;
    dispatchEvent(new Event("redraw"));
  });
}
