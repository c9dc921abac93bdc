// One client: its session and subscriptions if it has any, and how its connections have ended.

import { call } from "../core/api.js";
import { element } from "../core/dom.js";
import { orNull, read } from "../core/live.js";
import { mayRead } from "../core/rights.js";
import { href } from "../core/route.js";
import { changeButton, questionButton } from "../parts/actions.js";
import { age, count, counted, moment, size, words } from "../parts/format.js";
import { pager, readPage, table } from "../parts/lists.js";
import { BRIDGE_PREFIX, groupLink, longName, name, nodeLink } from "../parts/names.js";
import { card, empty, facts, heading, notice, paragraph, part } from "../parts/widgets.js";
import { banButton } from "./bans.js";
import { bridge } from "./bridges.js";
import { clientState } from "./clients.js";
import { farewellsOf } from "./farewells.js";

/** @import { Parameters } from "../core/route.js" */
/** @import { Client, Page, Subscription } from "../model.js" */
/** @import { Column } from "../parts/lists.js" */

const SHARED = /^\$(share|queue)\//;

/** @type {Column<Subscription>[]} */
const COLUMNS = [
  {
    title: "Filter",
    cell: ({ filter }) => (SHARED.test(filter) ? groupLink(filter) : name(filter)),
  },
  { title: "QoS", style: "number", cell: ({ qos }) => String(qos) },
];

/** @param {Parameters} query */
export function client({ id = "" }) {
  // Its session has no address or keep-alive. Those that matter are the link's.
  if (id.startsWith(BRIDGE_PREFIX)) return bridge({ name: id.slice(BRIDGE_PREFIX.length) });
  /** @type {Client | null} */
  const client = orNull(() => read("client", { id }));
  return [
    heading(
      name(id),
      client ? clientState(client) : "No client with this id has a session.",
      mayRead("trace") && element("a.button", { href: href("trace", { client: id }) }, "Trace"),
      banButton({ kind: "client", value: id }),
      client && [disconnectButton(client), endButton(id)],
    ),
    longName(id),
    client?.overflowed &&
      notice("bad", "This session is past its backlog limit and collects no more."),
    client &&
      element(
        "div.columns",
        {},
        card(client.connection ? "Connection" : "Last connection", null, connection(client)),
        card("Session", null, session(client)),
      ),
    client &&
      card(
        "Subscriptions",
        null,
        part(() => subscriptions(id)),
      ),
    part(() => farewellsOf("refusals", id)),
    part(() => farewellsOf("departures", id)),
  ];
}

/** @param {Client} client */
function connection({ connection, address, offline_since, left_because, traffic, denials }) {
  const keepAlive = connection?.keep_alive_seconds;
  return facts([
    ["Address", address],
    ["Node", connection?.node && nodeLink(connection.node)],
    ["Since", connection && moment(connection.since)],
    ["Left", offline_since !== null && moment(offline_since)],
    ["Because", left_because && words(left_because)],
    ["MQTT", connection?.protocol],
    ["Keep alive", connection && (keepAlive ? age(keepAlive) : "off")],
    ["From it", `${counted(traffic.messages_in, "message")}, ${size(traffic.bytes_in)}`],
    ["To it", `${counted(traffic.messages_out, "message")}, ${size(traffic.bytes_out)}`],
    ["Denied by the ACL", count(denials)],
  ]);
}

/** @param {Client} client */
function session(client) {
  const { user, session_expiry_seconds: expiry } = client;
  return facts([
    ["User", user ? element("a", { href: href("clients", { user }) }, name(user)) : "anonymous"],
    ["Expiry", expiry === null ? "never" : expiry ? age(expiry) : "with its connection"],
    ["Will", client.has_will ? "yes" : "no"],
    ["Backlog", `${counted(client.backlog, "message")}, ${size(client.backlog_bytes)}`],
    ["In flight", count(client.in_flight)],
  ]);
}

/** @param {string} id */
function subscriptions(id) {
  /** @type {Page<Subscription>} */
  const page = readPage("client/subscriptions", { id });
  if (page.total === 0) return empty("No subscriptions", "This client is sent no messages.");
  return [table(COLUMNS, page.items, ({ filter }) => filter), pager(page)];
}

/**
 * What ending its session would cost now.
 * @param {string} id
 */
function loss(id) {
  /** @type {Client} */
  const { subscriptions, backlog, in_flight, own_in_flight } = read("client", { id });
  const lost = `${counted(subscriptions, "subscription")} and ${counted(backlog + own_in_flight, "message")}`;
  const jobs = in_flight - own_in_flight;
  return paragraph(
    [name(id), ` loses ${lost}`],
    own_in_flight > 0 ? ` (${count(backlog)} waiting, ${count(own_in_flight)} in flight).` : ".",
    jobs > 0 && ` It holds ${counted(jobs, "job")}: those at QoS 1 go back to their groups,`,
    jobs > 0 && " and those at QoS 2 become dead letters.",
  );
}

/** @param {Client} client */
function disconnectButton({ client_id: id, connection, session_expiry_seconds }) {
  const endsSession = session_expiry_seconds === 0;
  const run = async () => {
    const { count } = await call("POST", "client/kick", { id });
    return count > 0 ? "Disconnected the client." : "The client was not connected.";
  };
  if (!endsSession) return changeButton("Disconnect", run, { disabled: !connection });
  const title = "Disconnect, and so end this session?";
  return questionButton("Disconnect", () => ({
    title,
    body: () => loss(id),
    verb: "Disconnect",
    run,
  }));
}

/** @param {string} id */
function endButton(id) {
  const run = async () => {
    await call("DELETE", "client", { id });
    return "Ended the session.";
  };
  const question = { title: "End this session?", body: () => loss(id), verb: "End session", run };
  return questionButton("End session", () => question, { style: "bad" });
}
