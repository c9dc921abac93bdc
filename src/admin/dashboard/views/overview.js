// The broker at a glance.

import { ApiError } from "../core/api.js";
import { element } from "../core/dom.js";
import { read } from "../core/live.js";
import { href } from "../core/route.js";
import { chart } from "../parts/chart.js";
import { age, count, counted, rate, size } from "../parts/format.js";
import { card, heading, notice, part, tiles } from "../parts/widgets.js";
import { bridgeTable } from "./bridges.js";
import { clusterCard } from "./cluster.js";
import { groupTable } from "./groups.js";
import { publishButton } from "./publish.js";

/** @import { Sample, Status, Traffic } from "../model.js" */

export function overview() {
  try {
    return ofServingBroker();
  } catch (error) {
    // A standby that reaches no leader has no figures, only the cluster.
    if (!(error instanceof ApiError && error.isPassing)) throw error;
    return [heading("Overview", error.message), part(clusterCard)];
  }
}

function ofServingBroker() {
  /** @type {[Status, Sample[]]} */
  const [status, history] = [read("status"), read("history")];
  /**
   * @param {keyof Traffic} inward
   * @param {keyof Traffic} outward
   * @param {(perSecond: number) => string} format
   */
  const series = (inward, outward, format) =>
    [
      { label: "In", tone: "accent", figure: inward },
      { label: "Out", tone: "good", figure: outward },
    ].map(({ label, tone, figure }) => ({
      label,
      tone,
      current: format(status.per_second[figure]),
      points: history.map(({ time, per_second }) => ({ time, value: per_second[figure] })),
    }));
  const bytes = series("bytes_in", "bytes_out", (perSecond) => `${size(perSecond)}/s`);
  const all = `All ${counted(status.groups.count, "group")}`;
  return [
    heading(
      "Overview",
      `divvy ${status.version}, up for ${age(status.uptime_seconds)}`,
      publishButton(),
    ),
    status.storage.full &&
      notice("bad", "Storage is full. Publishes that must be stored are held, and then refused."),
    figures(status),
    element(
      "div.columns",
      {},
      chart("Messages", series("messages_in", "messages_out", rate)),
      chart("Network", bytes, { base: 1024, format: size }),
    ),
    part(clusterCard),
    status.bridges.length > 0 && card("Bridges", null, bridgeTable(status.bridges)),
    card(
      "Largest backlogs",
      status.groups.count > 1 && element("a", { href: href("groups") }, all),
      groupTable(status.largest_groups),
    ),
  ];
}

/** @param {Status} status */
function figures({ clients, groups, refused, dropped, retained, scheduled, storage }) {
  return tiles([
    {
      label: "Clients",
      figure: count(clients.connected),
      note: `${count(clients.offline)} offline`,
    },
    {
      label: "Backlog",
      figure: count(groups.backlog),
      note: `${count(groups.in_flight)} in flight`,
    },
    {
      label: "Dead letters",
      figure: count(groups.dead),
      note: groups.dead > 0 ? "to replay or purge" : "none",
      tone: groups.dead > 0 && "bad",
    },
    { label: "Dropped", figure: count(dropped), note: `${counted(refused, "message")} refused` },
    { label: "Retained", figure: count(retained), note: `${count(scheduled.count)} scheduled` },
    {
      label: "Storage",
      figure: size(storage.bytes),
      note: `of ${size(storage.max_bytes)}`,
      tone: storage.full && "bad",
    },
  ]);
}
