// All clients that have a session, connected or not.

import { powers } from "../core/rights.js";
import { NONE, count, counted, since, words } from "../parts/format.js";
import { filterBox, noMatch, pager, picker, readPage, table, typed } from "../parts/lists.js";
import { BRIDGE_PREFIX, clientLink, name, nodeLink } from "../parts/names.js";
import { badge, card, empty, heading, part } from "../parts/widgets.js";
import { clientFilters, clientQuery, clientTabs } from "./client-tabs.js";

/** @import { Parameters } from "../core/route.js" */
/** @import { Client, Page } from "../model.js" */
/** @import { Column } from "../parts/lists.js" */

/** @type {Column<Client>} */
const NODE = {
  title: "Node",
  style: "optional",
  cell: ({ connection }) => (connection?.node ? nodeLink(connection.node) : NONE),
};

/** @type {Column<Client>[]} */
const COLUMNS = [
  { title: "Client", cell: (client) => clientLink(client.client_id) },
  { title: "State", cell: clientState },
  {
    title: "Left because",
    style: "optional",
    cell: ({ left_because: why }) => (why ? words(why) : NONE),
  },
  { title: "User", style: "optional", cell: ({ user }) => (user ? name(user) : NONE) },
  { title: "Address", cell: address },
  NODE,
  { title: "In", style: "number optional", cell: ({ traffic }) => count(traffic.messages_in) },
  { title: "Out", style: "number optional", cell: ({ traffic }) => count(traffic.messages_out) },
  { title: "In flight", style: "number optional", cell: (client) => count(client.in_flight) },
  { title: "Backlog", style: "number", cell: (client) => count(client.backlog) },
];

/** @param {Parameters} query */
export function clients({ state }) {
  const isCluster = powers().node !== undefined;
  const filters = { ...clientQuery(), state, node: typed("node") };
  let total = "…";
  const list = part(() => {
    /** @type {Page<Client>} */
    const page = readPage("clients", filters);
    total = counted(page.total ?? 0, "client");
    const columns = COLUMNS.filter((column) => isCluster || column !== NODE);
    if (page.total !== 0) return [table(columns, page.items, (it) => it.client_id), pager(page)];
    const advice = "Clients appear here when they connect, and stay while a session is stored.";
    return Object.values(filters).some(Boolean) ? noMatch() : empty("No clients", advice);
  });
  const states = picker("State", "state", [
    ["", "Any state"],
    ["connected", "Connected"],
    ["offline", "Offline"],
  ]);
  const boxes = clientFilters(isCluster && filterBox("Node", "node"), states);
  return [heading("Clients", total), card(null, null, clientTabs(), boxes, list)];
}

/** @param {Client} client */
export function clientState({ connection, offline_since, throttled }) {
  const time = connection?.since ?? offline_since;
  if (connection && throttled) return badge("throttled");
  return badge(connection ? "connected" : "offline", time === null ? "" : `for ${since(time)}`);
}

/** @param {Client} client */
function address({ client_id, address }) {
  return client_id.startsWith(BRIDGE_PREFIX) ? "a bridge" : (address ?? NONE);
}
