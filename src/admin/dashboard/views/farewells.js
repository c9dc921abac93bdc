// Connections that have ended, and those that were refused.

import { element } from "../core/dom.js";
import { read } from "../core/live.js";
import { href } from "../core/route.js";
import { NONE, age, count, moment, since, words } from "../parts/format.js";
import { noMatch, pager, readPage, table } from "../parts/lists.js";
import { clientLink, name } from "../parts/names.js";
import { card, empty, heading, part } from "../parts/widgets.js";
import { clientFilters, clientQuery, clientTabs } from "./client-tabs.js";

/** @import { Farewell, Page } from "../model.js" */
/** @import { Column } from "../parts/lists.js" */
/** @typedef {keyof typeof LISTS} List */

const SHOWN_OF_ONE = 5;

/** @type {Column<Farewell>} */
const CLIENT = { title: "Client", cell: ({ client_id: id }) => (id ? clientLink(id) : "unknown") };

/** @type {Column<Farewell>[]} */
const COMMON = [
  { title: "When", cell: when },
  { title: "Why", style: "prose", cell: why },
  { title: "User", cell: ({ user }) => (user ? name(user) : NONE) },
  { title: "Address", cell: (farewell) => farewell.address },
];

/** @type {Column<Farewell>[]} */
const OF_CONNECTION = [
  {
    title: "Lasted",
    style: "number",
    cell: (it) => age((it.time - (it.connected_at ?? it.time)) / 1000),
  },
  { title: "In", style: "number optional", cell: (it) => count(it.traffic?.messages_in ?? 0) },
  { title: "Out", style: "number optional", cell: (it) => count(it.traffic?.messages_out ?? 0) },
];

const LISTS = {
  departures: {
    subtitle: "The latest connections that have ended",
    columns: [...COMMON, ...OF_CONNECTION],
  },
  refusals: { subtitle: "The latest connections that were not let in", columns: COMMON },
};

/** @param {List} path */
export function farewells(path) {
  const { subtitle, columns } = LISTS[path];
  const list = part(() => {
    /** @type {Page<Farewell>} */
    const page = readPage(path, clientQuery());
    if (page.items.length > 0) return [table([CLIENT, ...columns], page.items, key), pager(page)];
    const isFiltered = Object.values(clientQuery()).some(Boolean);
    return isFiltered ? noMatch() : empty(`No ${path}`, "There was none since the broker started.");
  });
  return [heading("Clients", subtitle), card(null, null, clientTabs(), clientFilters(), list)];
}

/**
 * A card with the last few of one client, if it has any.
 * @param {List} path
 * @param {string} id
 */
export function farewellsOf(path, id) {
  /** @type {Page<Farewell>} */
  const { items, next } = read(path, { id, limit: SHOWN_OF_ONE });
  const all = next !== null && element("a", { href: href(path, { search: id }) }, `More ${path}`);
  return items.length > 0 && card(`Recent ${path}`, all, table(LISTS[path].columns, items, key));
}

/** @param {Farewell} farewell */
function key({ time, client_id, address }) {
  return `${time} ${address} ${client_id}`;
}

/** @param {Farewell} farewell */
function when({ time, count: times }) {
  const repeats = times > 1 && [" ", element("span.tally", {}, `${count(times)} times`)];
  return [element("span", { title: moment(time) }, `${since(time)} ago`), repeats];
}

/** @param {Farewell} farewell */
function why({ cause, detail }) {
  return [words(cause), detail && element("span.muted", {}, ` · ${detail}`)];
}
