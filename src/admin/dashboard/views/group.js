// One group: how it keeps up, who works on it, and its jobs.

import { call } from "../core/api.js";
import { element } from "../core/dom.js";
import { read } from "../core/live.js";
import { href, replace } from "../core/route.js";
import { changeButton, questionButton } from "../parts/actions.js";
import { chart } from "../parts/chart.js";
import { age, count, counted, rate, size } from "../parts/format.js";
import { longName, name } from "../parts/names.js";
import { badge, heading, notice, paragraph, part, tiles } from "../parts/widgets.js";
import { jobs } from "./jobs.js";
import { members } from "./members.js";
import { publishButton } from "./publish.js";

/** @import { Parameters } from "../core/route.js" */
/** @import { Group, GroupSample } from "../model.js" */

/** @param {Parameters} query */
export function group(query) {
  /** @type {Group} */
  const group = read("group", { subscription: query.subscription });
  const traits = [
    group.strategy.replace("_", " "),
    group.durable ? "durable" : "not durable",
    group.kept_by && `kept by the ${group.kept_by}`,
  ];
  return [
    heading(
      name(group.subscription),
      [badge(group.state), traits.filter(Boolean).join(" · ")],
      publishButton(sampleTopic(group)),
      pauseButton(group),
      group.kept_by === null && keepButton(group),
      group.kept_by !== "configuration" && removeButton(group),
    ),
    longName(group.subscription),
    stateNotice(group),
    figures(group),
    part(() => charts(group)),
    members(group.subscription),
    jobs(group, query),
  ];
}

/**
 * A topic that the group collects. The filter of a bridge's queue is only a name.
 * @param {Group} group
 */
function sampleTopic({ name, filter }) {
  return name === "$bridge" ? "" : filter.replace(/^\$match\//, "").replace(/[+#]/g, "test");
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
  return changeButton(label, async () => {
    await call("POST", path, { subscription });
    return `${label}d the group.`;
  });
}

/** @param {Group} group */
function keepButton({ subscription }) {
  return changeButton("Keep", async () => {
    await call("PUT", "group", { subscription });
    return "The group now collects jobs even with no member.";
  });
}

/** @param {Group} group */
function removeButton({ subscription }) {
  const body = () => {
    /** @type {Group} */
    const { backlog, delayed, dead, members, state } = read("group", { subscription });
    const held = `${counted(backlog + delayed, "job")} and ${counted(dead, "dead letter")}`;
    const rest = members > 0 && [
      " Its members stay subscribed, so it lasts until they leave.",
      state === "paused" && " It is no longer paused, so they are dealt new jobs.",
    ];
    return paragraph("All that ", name(subscription), ` holds is deleted: now ${held}.`, rest);
  };
  const run = async () => {
    const { count } = await call("DELETE", "group", { subscription });
    replace(href("groups"));
    return `Removed the group, and deleted ${counted(count, "message")}.`;
  };
  const question = { title: "Remove this group?", body, verb: "Remove", run };
  return questionButton("Remove", () => question, { style: "bad" });
}

/** @param {Group} group */
function figures(group) {
  const { backlog, dead, trend } = group;
  const dropRate = trend?.dropped_per_second ?? 0;
  return tiles([
    {
      label: "Backlog",
      figure: count(backlog),
      note: outlook(group),
      tone: growth(group) > 0 && "warning",
    },
    {
      label: "Oldest",
      figure: age(group.oldest_age_seconds),
      note: `${size(group.backlog_bytes)} waiting`,
    },
    {
      label: "In flight",
      figure: count(group.in_flight),
      note: `${count(group.redelivered)} redelivered`,
    },
    {
      label: "Serving",
      figure: count(group.serving),
      note: `of ${counted(group.members, "member")}`,
    },
    {
      label: "Dropped",
      figure: count(group.dropped),
      note: dropRate > 0 ? `dropping ${rate(dropRate)}` : "since the start",
      tone: dropRate > 0 && "bad",
    },
    {
      label: "Dead letters",
      figure: count(dead),
      note: `${count(group.dead_lettered)} since the start`,
      tone: dead > 0 && "bad",
    },
  ]);
}

/**
 * By how many messages a second the backlog grows.
 * @param {Group} group
 */
export function growth({ backlog, trend }) {
  return backlog > 0 ? (trend?.growth_per_second ?? 0) : 0;
}

/** @param {Group} group */
function outlook(group) {
  const perSecond = growth(group);
  if (perSecond > 0) return `growing by ${rate(perSecond)}`;
  if (perSecond < 0) return `empty in about ${age(Math.ceil(group.backlog / -perSecond))}`;
  if (group.backlog === 0) return "nothing waiting";
  return group.trend ? "steady" : "no trend yet";
}

/** @param {Group} group */
function charts(group) {
  /** @type {GroupSample[]} */
  const samples = read("group/history", { subscription: group.subscription });
  /**
   * @param {string} label
   * @param {string} tone
   * @param {keyof GroupSample} figure
   * @param {string} current
   */
  const series = (label, tone, figure, current) => {
    const points = samples.map((sample) => ({ time: sample.time, value: sample[figure] }));
    return { label, tone, current, points };
  };
  const rates = [
    series("In", "accent", "in_per_second", rate(group.in_per_second)),
    series("Out", "good", "out_per_second", rate(group.out_per_second)),
  ];
  if (samples.some((sample) => sample.dropped_per_second > 0)) {
    const current = rate(group.trend?.dropped_per_second ?? 0);
    rates.push(series("Dropped", "bad", "dropped_per_second", current));
  }
  const backlog = series("Waiting", "accent", "backlog", count(group.backlog));
  return element("div.columns", {}, chart("Backlog", [backlog]), chart("Messages", rates));
}
