// Tables, and searching and paging through them.

import { element, redraw } from "../core/dom.js";
import { Pending, read } from "../core/live.js";
import { mayChange } from "../core/rights.js";
import { currentRoute, go, hrefWith, memory, replace } from "../core/route.js";
import { VERBATIM, options } from "./fields.js";
import { count } from "./format.js";
import { name } from "./names.js";
import { button, controls, empty } from "./widgets.js";

/** @import { Query } from "../core/api.js" */
/** @import { Content } from "../core/dom.js" */
/** @import { Page } from "../model.js" */

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => Content} cell
 * @property {string} [style] `number` aligns right, `prose` wraps, and a phone omits `optional`.
 */

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 200;
const REMEMBERED_TURNS = 100;

/**
 * What has been typed into the boxes, and is not in the route yet.
 * @type {{ texts: Record<string, string>, timer: number } | null}
 */
let draft = null;

/**
 * The cursor that the reader last asked for. A search does not know whether it finds more there.
 * @type {string | null | undefined}
 */
let turnedTo;

function dropDraft() {
  clearTimeout(draft?.timer);
  draft = null;
}

addEventListener("arrive", dropDraft);

/**
 * @template Item
 * @param {Column<Item>[]} columns
 * @param {Item[]} items
 * @param {(item: Item) => string} key
 */
export function table(columns, items, key) {
  const titles = columns.map(({ title, style }) =>
    element("th", { scope: "col", class: style }, title),
  );
  const rows = items.map((item) => {
    const cells = columns.map(({ title, cell, style }) =>
      element("td", { class: style, "data-title": title }, cell(item)),
    );
    return element("tr", { key: key(item) }, cells);
  });
  const head = element("thead", {}, element("tr", {}, titles));
  return element("div.scroller", {}, element("table", {}, head, element("tbody", {}, rows)));
}

/**
 * A last column for a row's buttons, unless the token may press none.
 * @template Item
 * @param {(item: Item) => Content} cell
 * @returns {Column<Item>[]}
 */
export function actionColumn(cell) {
  return mayChange() ? [{ title: "Actions", style: "number actions", cell }] : [];
}

/** @param {Content[]} content */
export function toolbar(...content) {
  return element("div.toolbar", {}, ...content);
}

/**
 * What is in a box, without the spaces around it.
 * @param {string} parameter
 */
export function typed(parameter) {
  return currentRoute().query[parameter]?.trim() || undefined;
}

export function searchText() {
  return typed("search");
}

/**
 * For a search that takes an MQTT filter too. A wildcard that is a whole level makes it one.
 * @returns {{ search?: string, filter?: string }}
 */
export function searchOrFilter() {
  const text = searchText();
  return /(^|\/)(\+(\/|$)|#$)/.test(text ?? "") ? { filter: text } : { search: text };
}

/** @param {string} label */
export function searchBox(label) {
  return filterBox(label, "search", "search");
}

/**
 * @param {string} label
 * @param {string} parameter Where the route keeps its text.
 */
export function filterBox(label, parameter, type = "text") {
  /** @param {Event & { target: HTMLInputElement }} event */
  const oninput = ({ target }) => {
    const texts = { ...draft?.texts, [parameter]: target.value };
    const apply = () => replace(hrefWith({ ...texts, cursor: null }));
    dropDraft();
    draft = { texts, timer: setTimeout(apply, TYPING_PAUSE_MS) };
    redraw();
  };
  const value = draft?.texts[parameter] ?? currentRoute().query[parameter] ?? "";
  const words = { placeholder: label, "aria-label": label };
  return element("input", { type, ...words, ...VERBATIM, value, oninput });
}

/** Whether the box shows another search than the list does. */
export function isTyping() {
  return draft !== null;
}

/**
 * @param {string} label
 * @param {string} parameter Where the route keeps the choice.
 * @param {[value: string, label: string][]} choices
 */
export function picker(label, parameter, choices) {
  /** @param {Event & { target: HTMLSelectElement }} event */
  const oninput = ({ target }) =>
    replace(hrefWith({ ...draft?.texts, [parameter]: target.value, cursor: null }));
  const value = currentRoute().query[parameter] ?? "";
  return element("select", { "aria-label": label, value, oninput }, options(choices));
}

/** @param {string | null} [next] The cursor of a search that has stopped short of the end. */
export function noMatch(next = null) {
  const text = searchText();
  if (next === null && !currentRoute().query.cursor) {
    return empty("Nothing matches", text && ["Nothing here matches ", name(text), "."]);
  }
  const page = { items: [], total: null, next, place: null };
  const verdict =
    next === null
      ? empty("No more matches", "The search has reached the end.")
      : empty("No match so far", "The search goes on with the next page.");
  return [verdict, pager(page)];
}

/**
 * The cursor of the page before. Of a list that can only be read forwards, it is the one that the
 * reader came from, if any.
 * @param {Page<unknown>} page
 * @param {string} parameter
 */
function previousOf({ place }, parameter) {
  if (place) return place.previous ?? undefined;
  return new Map(memory().turns).get(currentRoute().query[parameter] ?? "");
}

/**
 * @param {string | null | undefined} cursor
 * @param {string} parameter
 */
function turnTo(cursor, parameter) {
  const list = document.activeElement?.closest(".card");
  turnedTo = cursor;
  go(hrefWith({ [parameter]: cursor }));
  if (list && list.getBoundingClientRect().top < 0) list.scrollIntoView();
}

/**
 * @param {string} next
 * @param {string} parameter
 */
function turnOn(next, parameter) {
  const { turns = [] } = memory();
  const current = currentRoute().query[parameter] ?? "";
  memory().turns = [...turns.slice(1 - REMEMBERED_TURNS), [next, current]];
  turnTo(next, parameter);
}

/**
 * The page that the route names. If the list has shrunk since, the route moves back to one that
 * has items.
 * @param {string} path
 * @param {Query} query
 * @param {string} parameter Where the route keeps this list's cursor.
 * @returns {Page<any>}
 */
export function readPage(path, query = {}, parameter = "cursor") {
  const cursor = currentRoute().query[parameter];
  /** @type {Page<unknown>} */
  const page = read(path, { limit: PAGE_SIZE, ...query, cursor });
  const isEndOfSearch = page.total === null && cursor === turnedTo;
  if (!cursor || isEndOfSearch || page.items.length > 0 || page.next !== null) return page;
  replace(hrefWith({ [parameter]: previousOf(page, parameter) }));
  throw new Pending();
}

/**
 * @param {Page<unknown>} page
 * @param {{ parameter?: string, position?: Content }} [options] `position` is for a page that does
 *   not know its place.
 */
export function pager(page, { parameter = "cursor", position } = {}) {
  const { items, total, next, place } = page;
  const isFirst = place ? place.offset === 0 : !currentRoute().query[parameter];
  if (isFirst && next === null) return null;
  const previous = previousOf(page, parameter);
  const range = place && `${count(place.offset + 1)}–${count(place.offset + items.length)}`;
  return element(
    "footer",
    {},
    element("span", {}, range ? `${range} of ${count(total ?? 0)}` : position),
    controls(
      button("First", () => turnTo(null, parameter), { disabled: isFirst }),
      button("Previous", () => turnTo(previous, parameter), { disabled: previous === undefined }),
      button("Next", () => next !== null && turnOn(next, parameter), { disabled: next === null }),
    ),
  );
}
