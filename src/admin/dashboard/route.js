// Where the reader is. The fragment holds it all, so Back and bookmarks work.

import { queryString } from "./api.js";

/** @import { Query } from "./api.js" */
/** @typedef {{ view: string, query: Record<string, string | undefined> }} Route */

/** @returns {Route} */
export function currentRoute() {
  const [, view = "", query] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view, query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * @param {string} view
 * @param {Query} [query]
 */
export function href(view, query = {}) {
  return `#/${view}${queryString(query)}`;
}

/**
 * The current route, with some of its query changed.
 * @param {Query} changes
 */
export function hrefWith(changes) {
  const { view, query } = currentRoute();
  return href(view, { ...query, ...changes });
}

/** Draws the view again now, and not at the next tick. */
export function refresh() {
  dispatchEvent(new Event("refresh"));
}
