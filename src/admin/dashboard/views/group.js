// One group: how it keeps up, and how its members share the work.

import { actionButton } from "../actions.js";
import { call, get } from "../api.js";
import { chart } from "../chart.js";
import { element } from "../dom.js";
import { age, count, counted, latency, rate, size } from "../format.js";
import { PAGE_SIZE, pager, table } from "../lists.js";
import { growth, observe, pointsOf } from "../trend.js";
import {
  badge,
  card,
  clientLink,
  controls,
  empty,
  heading,
  name,
  notice,
  tiles,
} from "../widgets.js";
import { queues } from "./group-queues.js";

/** @import { Column } from "../lists.js" */
/** @import { Group, Member, Page } from "../model.js" */
/** @import { Route } from "../route.js" */

/** @type {Column<Member>[]} */
const COLUMNS = [
  { title: "Member", cell: (member) => clientLink(member.client_id) },
  { title: "State", style: "optional", cell: (member) => badge(member.state) },
  { title: "Share", cell: shareBar },
  { title: "Speed", style: "number", cell: (member) => rate(member.per_second) },
  { title: "Ack time", style: "number", cell: (member) => latency(member.ack_seconds) },
  { title: "In flight", style: "number optional", cell: (member) => count(member.in_flight) },
  { title: "Window", style: "number optional", cell: (member) => count(member.window) },
  { title: "Done", style: "number optional", cell: (member) => count(member.completed) },
];

/** @param {Route["query"]} query */
export async function group(query) {
  const { subscription, member: cursor } = query;
  /** @type {[Group, Page<Member>]} */
  const [group, members] = await Promise.all([
    get("group", { subscription }),
    get("group/members", { subscription, cursor, limit: PAGE_SIZE }),
  ]);
  observe([group]);
  const traits = [
    group.strategy.replace("_", " "),
    group.durable ? "durable" : "not durable",
    group.kept_by && `kept by the ${group.kept_by}`,
  ];
  const subtitle = [badge(group.state), traits.filter(Boolean).join(" · ")];
  return [
    heading(name(group.subscription), subtitle, controls(pauseButton(group))),
    stateNotice(group),
    figures(group),
    charts(group),
    card("Members", null, memberTable(members.items), pager(members, "member")),
    await queues(group, query),
  ];
}

/** @param {Group} group */
function stateNotice({ state, collecting, ends_in_seconds }) {
  const intake = collecting ? "Messages are collected" : "No new messages are collected";
  /** @type {Record<string, string>} */
  const words = {
    paused: `${intake}, and none is dealt.`,
    lingering: `${intake}. Unless a member joins, the group ends in ${age(ends_in_seconds)}.`,
    ended: `${intake}. The group has ended, and stays for its dead letters.`,
  };
  return words[state] !== undefined && notice("warning", words[state]);
}

/** @param {Group} group */
function pauseButton({ subscription, state }) {
  const [label, path] = state === "paused" ? ["Resume", "group/resume"] : ["Pause", "group/pause"];
  const run = () => call("POST", path, { subscription }).then(() => `${label}d the group.`);
  return actionButton({ label, run });
}

/** @param {Group} group */
function figures(group) {
  const { backlog, dead, oldest_age_seconds, members } = group;
  return tiles([
    {
      label: "Backlog",
      figure: count(backlog),
      note: outlook(group),
      tone: growth(group) > 0 && "warning",
    },
    {
      label: "Oldest",
      figure: age(oldest_age_seconds),
      note: `${size(group.backlog_bytes)} waiting`,
    },
    {
      label: "In flight",
      figure: count(group.in_flight),
      note: `${count(group.redelivered)} redelivered, ${count(group.delayed)} delayed`,
    },
    { label: "Serving", figure: count(group.serving), note: `of ${counted(members, "member")}` },
    {
      label: "Dead letters",
      figure: count(dead),
      note: `${count(group.dead_lettered)} since the start`,
      tone: dead > 0 && "bad",
    },
  ]);
}

/** @param {Group} group */
function outlook(group) {
  const perSecond = growth(group);
  if (perSecond > 0) return `growing by ${rate(perSecond)}`;
  if (perSecond < 0) return `empty in about ${age(Math.ceil(group.backlog / -perSecond))}`;
  return group.backlog > 0 ? "steady" : "nothing waiting";
}

/** @param {Group} group */
function charts(group) {
  /**
   * @param {string} label
   * @param {string} tone
   * @param {Parameters<typeof pointsOf>[1]} figure
   */
  const series = (label, tone, figure, format = rate) => {
    return { label, tone, current: format(group[figure]), points: pointsOf(group, figure) };
  };
  const rates = [series("In", "accent", "in_per_second"), series("Out", "good", "out_per_second")];
  const backlog = series("Waiting", "accent", "backlog", count);
  return element("div.columns", {}, chart("Backlog", [backlog]), chart("Messages", rates));
}

/** @param {Member[]} members */
function memberTable(members) {
  if (members.length > 0) return table(COLUMNS, members, (member) => member.client_id);
  return empty("No members", "Nothing is dealt until a client subscribes to this group.");
}

/** @param {Member} member */
function shareBar({ share }) {
  const bar = element("progress", { value: share, "aria-hidden": true });
  return element("div.share", {}, bar, element("span", {}, `${Math.round(share * 100)}%`));
}
