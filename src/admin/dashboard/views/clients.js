// All clients, connected or not.

import { NONE, count, counted, since } from "../parts/format.js";
import { noMatch, pager, readPage, searchBox, searchText, table, toolbar } from "../parts/lists.js";
import { BRIDGE_PREFIX, clientLink, name } from "../parts/names.js";
import { badge, card, empty, heading, part } from "../parts/widgets.js";

/** @import { Client, Page } from "../model.js" */
/** @import { Column } from "../parts/lists.js" */

/** @type {Column<Client>[]} */
const COLUMNS = [
  { title: "Client", cell: (client) => clientLink(client.client_id) },
  { title: "State", cell: clientState },
  { title: "User", style: "optional", cell: ({ user }) => (user ? name(user) : NONE) },
  { title: "Address", cell: address },
  { title: "Subscriptions", style: "number optional", cell: (it) => count(it.subscriptions) },
  { title: "In flight", style: "number optional", cell: (client) => count(client.in_flight) },
  { title: "Backlog", style: "number", cell: (client) => count(client.backlog) },
];

export function clients() {
  const search = searchText();
  let total = "…";
  const list = part(() => {
    /** @type {Page<Client>} */
    const page = readPage("clients", { search });
    total = counted(page.total ?? 0, "client");
    if (page.total !== 0) return [table(COLUMNS, page.items, (it) => it.client_id), pager(page)];
    const advice = "Clients appear here when they connect, and stay while a session is stored.";
    return search ? noMatch() : empty("No clients", advice);
  });
  return [
    heading("Clients", total),
    card(null, null, toolbar(searchBox("Search client ids")), list),
  ];
}

/** @param {Client} client */
export function clientState({ connection, offline_since }) {
  const time = connection?.since ?? offline_since;
  return badge(connection ? "connected" : "offline", time === null ? "" : `for ${since(time)}`);
}

/** @param {Client} client */
function address({ client_id, connection }) {
  return client_id.startsWith(BRIDGE_PREFIX) ? "a bridge" : (connection?.address ?? NONE);
}
