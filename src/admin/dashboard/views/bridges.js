// Links to other brokers.

import { ApiError, call } from "../core/api.js";
import { element } from "../core/dom.js";
import { read } from "../core/live.js";
import { href } from "../core/route.js";
import { changeButton } from "../parts/actions.js";
import { NONE, age, count, moment, since } from "../parts/format.js";
import { table } from "../parts/lists.js";
import { BRIDGE_PREFIX, name } from "../parts/names.js";
import { badge, card, facts, heading, notice, part } from "../parts/widgets.js";
import { groupTable } from "./groups.js";

/** @import { Parameters } from "../core/route.js" */
/** @import { Bridge, Status } from "../model.js" */
/** @import { Column } from "../parts/lists.js" */

/** @type {Column<Bridge>[]} */
const COLUMNS = [
  { title: "Bridge", cell: ({ name }) => element("a", { href: href("bridge", { name }) }, name) },
  { title: "Remote", style: "optional", cell: (bridge) => name(bridge.url) },
  { title: "State", cell: state },
  { title: "Backlog", style: "number", cell: (bridge) => count(bridge.backlog) },
  { title: "Sent", style: "number optional", cell: (bridge) => count(bridge.sent) },
  { title: "Received", style: "number optional", cell: (bridge) => count(bridge.received) },
  { title: "Last error", style: "prose", cell: lastError },
];

/** @param {Bridge[]} bridges */
export function bridgeTable(bridges) {
  return table(COLUMNS, bridges, (bridge) => bridge.name);
}

/** @param {Parameters} query */
export function bridge(query) {
  /** @type {Status} */
  const { bridges } = read("status");
  const bridge = bridges.find((it) => it.name === query.name);
  if (!bridge) throw new ApiError(404, "there is no such bridge");
  const isUp = bridge.state === "connected";
  const reconnect = async () => {
    await call("POST", "client/kick", { id: BRIDGE_PREFIX + bridge.name });
    return "Ended the link. The bridge makes a new one.";
  };
  const groups = () => groupTable(bridge.groups.map((it) => read("group", { subscription: it })));
  return [
    heading(
      `Bridge ${bridge.name}`,
      state(bridge),
      changeButton("Reconnect", reconnect, { disabled: !isUp }),
    ),
    !isUp && bridge.last_error && notice("bad", bridge.last_error.cause),
    card(
      "Link",
      null,
      facts([
        ["Remote", name(bridge.url)],
        [isUp ? "Up since" : "Down since", moment(bridge.since)],
        ["Keep alive", bridge.keep_alive_seconds ? age(bridge.keep_alive_seconds) : "off"],
        ["Backlog", count(bridge.backlog)],
        ["Sent", count(bridge.sent)],
        ["Received", count(bridge.received)],
        ["Links made", count(bridge.connections)],
        ["Last error", lastError(bridge)],
      ]),
    ),
    bridge.groups.length > 0 && card("Sends from", null, part(groups)),
  ];
}

/** @param {Bridge} bridge */
function state(bridge) {
  return badge(bridge.state, `for ${since(bridge.since)}`);
}

/** @param {Bridge} bridge */
function lastError({ last_error }) {
  return last_error ? `${since(last_error.time)} ago: ${last_error.cause}` : NONE;
}
