// A tree for the keyboard: one stop for Tab, and arrows within it. Its rows are a flat list.

import { element, redraw } from "../core/dom.js";

/** @import { Content } from "../core/dom.js" */

/**
 * @typedef {object} Row
 * @property {string} key
 * @property {number} level From 1.
 * @property {(tabindex: number) => Content} content
 * @property {() => void} press For a branch, this opens or closes it.
 * @property {boolean} [isExpanded] Only a branch has this.
 * @property {boolean} [isSelected]
 */

/** The row that Tab leads to. */
let currentKey = "";

/**
 * @param {string} label
 * @param {Row[]} rows
 */
export function tree(label, rows) {
  const current =
    rows.find((row) => row.key === currentKey) ?? rows.find((row) => row.isSelected) ?? rows[0];
  const items = rows.map((row, index) => {
    const tabindex = row === current ? 0 : -1;
    const onfocusin = () => {
      currentKey = row.key;
      redraw();
    };
    /** @param {KeyboardEvent & { target: HTMLElement }} event */
    const onkeydown = (event) => {
      const isPlain = !event.altKey && !event.ctrlKey && !event.metaKey;
      const next = isPlain && event.target === event.currentTarget && move(event.key, rows, index);
      if (next === false) return;
      event.preventDefault();
      const item = event.target.parentElement?.children[next];
      if (item instanceof HTMLElement) item.focus();
    };
    const attributes = {
      key: row.key,
      role: "treeitem",
      "aria-level": row.level,
      "aria-expanded": row.isExpanded,
      "aria-selected": row.isSelected ?? false,
      "data-stop": true,
      // Set through the DOM, which the content security policy allows.
      style: `--level: ${row.level}`,
    };
    const handlers = { tabindex, onclick: row.press, onfocusin, onkeydown };
    return element("li", { ...attributes, ...handlers }, row.content(tabindex));
  });
  return element("ul.tree", { role: "tree", "aria-label": label }, items);
}

/**
 * Acts on a key. Returns the index of the row to go to, or false if the key is not the tree's.
 * @param {string} key
 * @param {Row[]} rows
 * @param {number} index
 */
function move(key, rows, index) {
  const { isExpanded, level, press } = /** @type {Row} */ (rows[index]);
  const toggles = isExpanded ? "ArrowLeft" : isExpanded === false && "ArrowRight";
  if (key === "Enter" || key === " " || key === toggles) {
    press();
    return index;
  }
  /** @type {Record<string, number>} */
  const targets = {
    ArrowDown: index + 1,
    ArrowUp: index - 1,
    ArrowRight: isExpanded ? index + 1 : index,
    ArrowLeft: rows.slice(0, index).findLastIndex((row) => row.level < level),
    Home: 0,
    End: rows.length - 1,
  };
  return targets[key] ?? false;
}
