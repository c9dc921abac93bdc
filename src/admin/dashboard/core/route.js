// Where the reader is. The fragment holds the view, its search, its page and its open item, so
// that Back and bookmarks work. What does not belong in a link is remembered beside it.

import { queryString } from "./api.js";
import { redraw } from "./dom.js";
import { signIn } from "./token.js";

/**
 * @typedef {Record<string, string | undefined>} Parameters
 * @typedef {Record<string, string | null | undefined>} Changes
 *
 * @typedef {object} Memory
 * @property {number} scroll
 * @property {[path: string, pages: number][]} [branches] Those of a tree that are open.
 * @property {[cursor: string, previous: string][]} [turns] The pages that were turned.
 */

const STORAGE_KEY = "divvy-history";
const REMEMBERED_ENTRIES = 50;
/** These say which thing a view is about. Other parameters move about within the page. */
const SUBJECT = ["subscription", "id", "name"];

/**
 * For each entry of the browser's history, the latest last.
 * @type {Map<string, Memory>}
 */
const memories = new Map(JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "[]"));
/** @type {{ id: string, page: string, memory: Memory, mustScroll: boolean }} */
let entry = { id: "", page: "", memory: { scroll: 0 }, mustScroll: true };

/** @returns {{ view: string, query: Parameters }} */
export function currentRoute() {
  const [, view = "", query] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** It stays the same while the reader searches, turns pages and opens items. */
export function currentPage() {
  const { view, query } = currentRoute();
  return JSON.stringify([view, ...SUBJECT.map((name) => query[name])]);
}

/**
 * @param {string} view
 * @param {Changes} [query] Empty values are left out.
 */
export function href(view, query = {}) {
  const text = queryString(Object.fromEntries(Object.entries(query).filter(([, value]) => value)));
  return `#/${view}${text && `?${text}`}`;
}

/**
 * The current route, with some of its query changed.
 * @param {Changes} changes
 */
export function hrefWith(changes) {
  const { view, query } = currentRoute();
  return href(view, { ...query, ...changes });
}

/** @param {string} target */
export function go(target) {
  history.pushState(null, "", target);
  arrive();
}

/**
 * Like `go`, for a step that Back should not return to.
 * @param {string} target
 */
export function replace(target) {
  history.replaceState(null, "", target);
  arrive();
}

export function memory() {
  return entry.memory;
}

/**
 * Scrolls to where the reader was. That has to wait until the page has its full length.
 * @param {boolean} isComplete
 */
export function restoreScroll(isComplete) {
  if (entry.mustScroll) scrollTo(0, entry.memory.scroll);
  entry.mustScroll &&= !isComplete;
}

function leave() {
  if (!entry.mustScroll) entry.memory.scroll = scrollY;
  memories.delete(entry.id);
  memories.set(entry.id, entry.memory);
  for (const id of [...memories.keys()].slice(0, -REMEMBERED_ENTRIES)) memories.delete(id);
}

function arrive() {
  leave();
  if (location.hash.startsWith("#token=")) {
    signIn(location.hash);
    // Out of the address bar, where it would be copied, bookmarked or seen.
    history.replaceState(null, "", href(""));
  }
  const [id, page] = [history.state ?? String(Math.random()), currentPage()];
  history.replaceState(id, "");
  const remembered = memories.get(id);
  entry =
    !remembered && page === entry.page
      ? { ...entry, id, memory: { ...entry.memory } }
      : { id, page, memory: remembered ?? { scroll: 0 }, mustScroll: true };
  dispatchEvent(new Event("arrive"));
  redraw();
}

export function followRoute() {
  history.scrollRestoration = "manual";
  addEventListener("popstate", arrive);
  addEventListener("pagehide", () => {
    leave();
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...memories]));
  });
  arrive();
}
