// Text that a client chose, shown so that no two names look alike.

import { element, spellOut } from "../core/dom.js";
import { href } from "../core/route.js";

/** @import { Content } from "../core/dom.js" */

export const BRIDGE_PREFIX = "$bridge/";

const [HEAD, TAIL] = [48, 24];
const MAX_LENGTH = 96;
/** Any space but a single one between two words, and whatever has no shape of its own. */
const UNSEEN = /((?<![^ /]) | (?![^ /])|(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

/**
 * A long one loses its middle, and gains a fingerprint of the whole.
 * @param {string} text
 */
export function name(text) {
  if (text.length <= MAX_LENGTH) return wholeName(text);
  const [head, tail] = [text.slice(0, HEAD), text.slice(-TAIL)].map((it) => it.toWellFormed());
  return isolated(levels(head), mark(`…${fingerprint(text)}…`), levels(tail));
}

/** @param {string} text */
export function wholeName(text) {
  return isolated(text === "" ? mark("empty") : levels(text));
}

/**
 * For a page about something whose heading has had to shorten its name.
 * @param {string} text
 */
export function longName(text) {
  const summary = element("summary", {}, "The whole name");
  return text.length > MAX_LENGTH && element("details.long-name", {}, summary, wholeName(text));
}

/** @param {Content[]} content */
function isolated(...content) {
  return element("bdi.name", { dir: "ltr" }, ...content);
}

/**
 * Each level has its own direction, so they stand in their order whatever their script.
 * @param {string} text
 */
function levels(text = "") {
  return text.split("/").map((level, index) => {
    const pieces = level.split(UNSEEN).map((piece, place) => {
      if (place % 2 === 0) return piece || null;
      return mark(piece === " " ? "·" : spellOut(piece));
    });
    return [index > 0 && ["/", element("wbr")], element("bdi", {}, pieces)];
  });
}

/** @param {string} text What stands for something, and is not part of the name. */
function mark(text) {
  return element("span.mark", {}, text);
}

/** @param {string} text */
function fingerprint(text) {
  // FNV-1a.
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) {
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  }
  return (hash >>> 0).toString(36);
}

/** @param {string} id */
export function clientLink(id) {
  return element("a", { href: href("client", { id }) }, name(id));
}

/** @param {string} subscription */
export function groupLink(subscription) {
  return element("a", { href: href("group", { subscription }) }, name(subscription));
}

/**
 * Leads to the clients of a cluster's node.
 * @param {string} node
 */
export function nodeLink(node) {
  return element("a", { href: href("clients", { node }) }, name(node));
}
