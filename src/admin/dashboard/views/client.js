// One client: its session and its subscriptions.

import { call } from "../core/api.js";
import { element } from "../core/dom.js";
import { read } from "../core/live.js";
import { href, replace } from "../core/route.js";
import { changeButton, questionButton } from "../parts/actions.js";
import { age, count, counted, size } from "../parts/format.js";
import { pager, readPage, table } from "../parts/lists.js";
import { BRIDGE_PREFIX, groupLink, longName, name } from "../parts/names.js";
import { card, empty, facts, heading, notice, paragraph, part } from "../parts/widgets.js";
import { bridge } from "./bridges.js";
import { clientState } from "./clients.js";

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
  /** @type {Client} */
  const client = read("client", { id });
  return [
    heading(name(id), clientState(client), disconnectButton(client), endButton(id)),
    longName(id),
    client.overflowed &&
      notice("bad", "This session is past its backlog limit and collects no more."),
    element(
      "div.columns",
      {},
      card("Session", null, session(client)),
      card(
        "Subscriptions",
        null,
        part(() => subscriptions(id)),
      ),
    ),
  ];
}

/** @param {Client} client */
function session(client) {
  const { user, connection, session_expiry_seconds: expiry } = client;
  const keepAlive = connection?.keep_alive_seconds;
  return facts([
    ["User", user ? name(user) : "anonymous"],
    ["Address", connection?.address],
    ["MQTT", connection?.protocol],
    ["Keep alive", connection && (keepAlive ? age(keepAlive) : "off")],
    ["Session expiry", expiry === null ? "never" : expiry ? age(expiry) : "with its connection"],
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
    if (endsSession) replace(href("clients"));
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
    replace(href("clients"));
    return "Ended the session.";
  };
  const question = { title: "End this session?", body: () => loss(id), verb: "End session", run };
  return questionButton("End session", () => question, { style: "bad" });
}
