// Links to other brokers.

import { element } from "../dom.js";
import { NONE, count, since } from "../format.js";
import { table } from "../lists.js";
import { href } from "../route.js";
import { badge, name } from "../widgets.js";

/** @import { Column } from "../lists.js" */
/** @import { Bridge } from "../model.js" */

/** @type {Column<Bridge>[]} */
const COLUMNS = [
  { title: "Bridge", cell: nameAndQueue },
  { title: "Remote", style: "optional", cell: (bridge) => name(bridge.url) },
  { title: "State", cell: (bridge) => badge(bridge.state) },
  { title: "Backlog", style: "number", cell: (bridge) => count(bridge.backlog) },
  { title: "Sent", style: "number optional", cell: (bridge) => count(bridge.sent) },
  { title: "Received", style: "number optional", cell: (bridge) => count(bridge.received) },
  { title: "Last error", cell: lastError },
];

/** @param {Bridge[]} bridges */
export function bridgeTable(bridges) {
  return table(COLUMNS, bridges, (bridge) => bridge.name);
}

/** @param {Bridge} bridge */
function nameAndQueue({ name, queue }) {
  return queue ? element("a", { href: href("group", { subscription: queue }) }, name) : name;
}

/** @param {Bridge} bridge */
function lastError({ last_error }) {
  return last_error ? [`${since(last_error.time)} ago: `, name(last_error.cause)] : NONE;
}
