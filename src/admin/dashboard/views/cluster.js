// The nodes of a cluster, and which of them leads.

import { call } from "../core/api.js";
import { element } from "../core/dom.js";
import { orNull, read } from "../core/live.js";
import { questionButton } from "../parts/actions.js";
import { count, counted, size } from "../parts/format.js";
import { actionColumn, table } from "../parts/lists.js";
import { name, nodeLink } from "../parts/names.js";
import { badge, card, notice, paragraph } from "../parts/widgets.js";

/** @import { Cluster, Node } from "../model.js" */
/** @import { Column } from "../parts/lists.js" */

/** A single broker is asked once on each visit, and not every second. */
let isSingle = false;
addEventListener("arrive", () => (isSingle = false));

/** Nothing, on a single broker. */
export function clusterCard() {
  /** @type {Cluster | null} */
  const cluster = isSingle ? null : orNull(() => read("cluster"));
  isSingle = cluster === null;
  if (cluster === null) return null;
  const { stream, problem, leader } = cluster;
  /** @type {Column<Node>[]} */
  const columns = [
    { title: "Node", cell: ({ node }) => [nodeLink(node), node === cluster.node && " (this one)"] },
    {
      title: "Role",
      cell: ({ role, ready }) => badge(role === "leader" || ready ? role : "not ready"),
    },
    { title: "Takes clients", cell: (node) => (node.takes_clients ? "yes" : "no") },
    { title: "Records behind", style: "number", cell: (node) => count(node.lag) },
    { title: "Version", cell: (node) => node.version },
    { title: "Configuration", style: "prose", cell: differences },
    ...actionColumn(handoverButton),
  ];
  const copies =
    stream && `${stream.current_replicas} of ${counted(stream.replicas, "replica")} current`;
  const tone = stream && stream.current_replicas < stream.replicas ? "toned.warning" : "muted";
  return [
    problem && notice("bad", problem),
    leader === null && notice("bad", "No node leads, so no client is served."),
    card(
      ["Cluster ", name(cluster.name)],
      stream && element(`span.${tone}`, {}, `${size(stream.bytes)}, ${copies}`),
      table(columns, cluster.nodes, ({ node }) => node),
    ),
  ];
}

/** @param {Node} node */
function differences({ config_differs: tables }) {
  return tables.length > 0
    ? element("span.toned.warning", {}, `differs in ${tables.join(", ")}`)
    : "the same";
}

/** @param {Node} node */
function handoverButton({ node, role, ready }) {
  const run = async () => {
    const { leader } = await call("POST", "cluster/handover", { to: node });
    return `Node ${leader} leads now.`;
  };
  const body = () =>
    paragraph(["Node ", name(node), " takes the lead, and every client has to connect again."]);
  const question = { title: "Hand over to this node?", body, verb: "Hand over", run };
  return role !== "leader" && questionButton("Make leader", () => question, { disabled: !ready });
}
