// Tables, and searching and paging through them.

import { element } from "./dom.js";
import { count } from "./format.js";
import { hrefWith } from "./route.js";
import { controls, empty, name } from "./widgets.js";

/** @import { Content } from "./dom.js" */
/** @import { Page } from "./model.js" */

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => Content} cell
 * @property {string} [style] `number` aligns right, and `optional` is left out on a phone.
 */

export const PAGE_SIZE = 50;

/**
 * @template Item
 * @param {Column<Item>[]} columns
 * @param {Item[]} items
 * @param {(item: Item) => string} key
 */
export function table(columns, items, key) {
  const titles = columns.map(({ title, style = null }) =>
    element("th", { scope: "col", class: style }, title),
  );
  const rows = items.map((item) => {
    const cells = columns.map(({ cell, style = null }) =>
      element("td", { class: style }, cell(item)),
    );
    return element("tr", { "data-key": key(item) }, cells);
  });
  const head = element("thead", {}, element("tr", {}, titles));
  return element("div.scroller", {}, element("table", {}, head, element("tbody", {}, rows)));
}

/**
 * @param {string} label
 * @param {string} value
 */
export function searchBox(label, value = "") {
  /** @param {Event} event */
  const oninput = ({ target }) => {
    const search = /** @type {HTMLInputElement} */ (target).value;
    location.replace(hrefWith({ search, cursor: null }));
  };
  return element("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    value,
    oninput,
  });
}

/** @param {string} search */
export function noMatch(search) {
  return empty("Nothing matches", "No name here contains ", name(search), ".");
}

/**
 * Cursors only lead forwards, so the way back is remembered.
 * @type {Map<string, string>}
 */
const earlierPages = new Map();

/**
 * @param {Page<unknown>} page
 * @param {string} parameter Where the route keeps this list's cursor.
 */
export function pager({ items, total, next }, parameter = "cursor") {
  const [here, first] = [hrefWith({}), hrefWith({ [parameter]: null })];
  if (here === first && next === null) return null;
  /** @param {string} label @param {string} href @param {() => unknown} [onclick] */
  const link = (label, href, onclick) =>
    element("a.button", { href, onclick: onclick ?? null, "data-key": label }, label);
  const onward = hrefWith({ [parameter]: next });
  const earlier = earlierPages.get(parameter + here);
  return element(
    "footer",
    {},
    `Showing ${count(items.length)}${total === null ? "" : ` of ${count(total)}`}`,
    controls(
      here !== first && link(earlier ? "Previous" : "First", earlier ?? first),
      next !== null && link("Next", onward, () => earlierPages.set(parameter + onward, here)),
    ),
  );
}
