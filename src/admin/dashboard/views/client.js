// One client: its session and its subscriptions.

import { actionButton } from "../actions.js";
import { call, get } from "../api.js";
import { element } from "../dom.js";
import { age, count, counted, size } from "../format.js";
import { PAGE_SIZE, pager, table } from "../lists.js";
import { href } from "../route.js";
import { card, controls, empty, facts, groupLink, heading, name, notice } from "../widgets.js";
import { stateBadge, timeInState } from "./clients.js";

/** @import { Column } from "../lists.js" */
/** @import { Client, Page, Subscription } from "../model.js" */
/** @import { Route } from "../route.js" */

const SHARED = /^\$(share|queue)\//;

/** @type {Column<Subscription>[]} */
const COLUMNS = [
  {
    title: "Filter",
    cell: ({ filter }) => (SHARED.test(filter) ? groupLink(filter) : name(filter)),
  },
  { title: "QoS", style: "number", cell: ({ qos }) => String(qos) },
];

/** @param {Route["query"]} query */
export async function client({ id, cursor }) {
  /** @type {[Client, Page<Subscription>]} */
  const [client, subscriptions] = await Promise.all([
    get("client", { id }),
    get("client/subscriptions", { id, cursor, limit: PAGE_SIZE }),
  ]);
  const list =
    client.subscriptions > 0
      ? table(COLUMNS, subscriptions.items, ({ filter }) => filter)
      : empty("No subscriptions", "This client is sent no messages.");
  const subtitle = [stateBadge(client), `for ${timeInState(client)}`];
  return [
    heading(name(client.client_id), subtitle, controls(kickButton(client), forgetButton(client))),
    client.overflowed &&
      notice("bad", "This session is past its backlog limit and collects no more."),
    element(
      "div.columns",
      {},
      card("Session", null, session(client)),
      card("Subscriptions", null, list, pager(subscriptions)),
    ),
  ];
}

/** @param {Client} client */
function session(client) {
  const { user, connection, session_expiry_seconds: expiry } = client;
  return facts([
    ["User", user ? name(user) : "anonymous"],
    ["Address", connection?.address],
    ["MQTT", connection?.protocol],
    [
      "Keep alive",
      connection && (connection.keep_alive_seconds ? age(connection.keep_alive_seconds) : "off"),
    ],
    ["Session expiry", expiry === null ? "never" : age(expiry)],
    ["Will", client.has_will ? "yes" : "no"],
    ["Backlog", `${counted(client.backlog, "message")}, ${size(client.backlog_bytes)}`],
    ["In flight", count(client.in_flight)],
  ]);
}

/** @param {Client} client */
function kickButton({ client_id: id, connection, session_expiry_seconds }) {
  const run = async () => {
    await call("POST", "client/kick", { id });
    if (session_expiry_seconds === 0) location.assign(href("clients"));
    return "Disconnected the client.";
  };
  return actionButton({ label: "Disconnect", run, disabled: !connection });
}

/** @param {Client} client */
function forgetButton({ client_id: id, backlog }) {
  const run = async () => {
    await call("DELETE", "client", { id });
    location.assign(href("clients"));
    return "Ended the session.";
  };
  const loss = ` loses its subscriptions and ${counted(backlog, "waiting message")}.`;
  const question = { title: "End this session?", detail: [name(id), loss] };
  return actionButton({ label: "End session", run, question });
}
