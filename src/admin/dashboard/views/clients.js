// All clients, connected or not.

import { get } from "../api.js";
import { NONE, count, counted, since } from "../format.js";
import { PAGE_SIZE, noMatch, pager, searchBox, table } from "../lists.js";
import { badge, card, clientLink, empty, heading, name } from "../widgets.js";

/** @import { Column } from "../lists.js" */
/** @import { Client, Page } from "../model.js" */
/** @import { Route } from "../route.js" */

/** @type {Column<Client>[]} */
const COLUMNS = [
  { title: "Client", cell: (client) => clientLink(client.client_id) },
  { title: "State", cell: stateBadge },
  { title: "For", style: "number optional", cell: timeInState },
  { title: "User", style: "optional", cell: ({ user }) => (user ? name(user) : NONE) },
  { title: "Address", style: "optional", cell: (client) => client.connection?.address ?? NONE },
  { title: "MQTT", style: "optional", cell: (client) => client.connection?.protocol ?? NONE },
  {
    title: "Subscriptions",
    style: "number optional",
    cell: (client) => count(client.subscriptions),
  },
  { title: "In flight", style: "number optional", cell: (client) => count(client.in_flight) },
  { title: "Backlog", style: "number", cell: (client) => count(client.backlog) },
];

/** @param {Route["query"]} query */
export async function clients({ search, cursor }) {
  /** @type {Page<Client>} */
  const page = await get("clients", { search, cursor, limit: PAGE_SIZE });
  const none = search
    ? noMatch(search)
    : empty(
        "No clients",
        "Clients appear here when they connect, and stay while a session is stored.",
      );
  const list = page.total === 0 ? none : table(COLUMNS, page.items, (client) => client.client_id);
  return [
    heading("Clients", counted(page.total ?? 0, "client"), searchBox("Search client ids", search)),
    card(null, null, list, pager(page)),
  ];
}

/** @param {Client} client */
export function stateBadge({ connection }) {
  return badge(connection ? "connected" : "offline");
}

/** @param {Client} client */
export function timeInState({ connection, offline_since }) {
  return since(connection?.since ?? offline_since);
}
