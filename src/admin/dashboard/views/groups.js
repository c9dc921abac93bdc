// All groups, and which way their backlogs are going.

import { call } from "../core/api.js";
import { element } from "../core/dom.js";
import { go, href } from "../core/route.js";
import { questionButton } from "../parts/actions.js";
import { sparkline } from "../parts/chart.js";
import { textField } from "../parts/fields.js";
import { NONE, age, count, counted, rate } from "../parts/format.js";
import {
  noMatch,
  pager,
  picker,
  readPage,
  searchBox,
  searchText,
  table,
  toolbar,
} from "../parts/lists.js";
import { groupLink } from "../parts/names.js";
import { badge, card, code, empty, heading, paragraph, part } from "../parts/widgets.js";
import { growth } from "./group.js";

/** @import { Parameters } from "../core/route.js" */
/** @import { Group, Page } from "../model.js" */
/** @import { Column } from "../parts/lists.js" */

const OLD_SECONDS = 60;

/** @type {Column<Group>[]} */
const COLUMNS = [
  { title: "Group", cell: (group) => groupLink(group.subscription) },
  { title: "State", cell: state },
  { title: "Members", style: "number optional", cell: (group) => count(group.members) },
  { title: "Backlog", style: "number", cell: (group) => count(group.backlog) },
  { title: "Trend", cell: trend },
  { title: "Oldest", style: "number", cell: (group) => age(group.oldest_age_seconds) },
  { title: "In", style: "number optional", cell: (group) => rate(group.in_per_second) },
  { title: "Out", style: "number optional", cell: (group) => rate(group.out_per_second) },
  { title: "Dead", style: "number", cell: deadLetters },
];

/** @param {Parameters} query */
export function groups({ sort, only }) {
  const search = searchText();
  let total = "…";
  const list = part(() => {
    const above = only === "age" ? OLD_SECONDS : null;
    /** @type {Page<Group>} */
    const page = readPage("groups", { search, sort, only, above });
    total = counted(page.total ?? 0, "group");
    return (search || only) && page.total === 0 ? noMatch() : [groupTable(page.items), pager(page)];
  });
  const tools = toolbar(
    searchBox("Search groups"),
    picker("Show", "only", [
      ["", "All groups"],
      ["backlog", "With a backlog"],
      ["growth", "Growing"],
      ["age", "Over a minute behind"],
      ["dead", "With dead letters"],
    ]),
    picker("Sort", "sort", [
      ["", "By name"],
      ["backlog", "Largest backlog first"],
      ["growth", "Fastest growing first"],
      ["age", "Oldest job first"],
      ["dead", "Most dead letters first"],
    ]),
  );
  return [heading("Groups", total, addButton()), card(null, null, tools, list)];
}

/** @param {Group[]} groups */
export function groupTable(groups) {
  if (groups.length > 0) return table(COLUMNS, groups, (group) => group.subscription);
  return empty(
    "No groups yet",
    ["A group begins when a client subscribes to ", code("$share/NAME/FILTER"), ". "],
    "To collect jobs before any worker runs, add it first.",
  );
}

/** @param {Group} group */
function state({ state, ends_in_seconds: left }) {
  return badge(state, left === null ? undefined : `· ${age(left)} left`);
}

/** @param {Group} group */
function trend(group) {
  if (!group.trend) return NONE;
  const [perSecond, dropRate] = [growth(group), group.trend.dropped_per_second];
  const tone = dropRate > 0 ? "bad" : perSecond > 0 ? "warning" : "accent";
  const change =
    perSecond === 0 ? "steady" : `${perSecond > 0 ? "+" : "−"}${rate(Math.abs(perSecond))}`;
  const words = element(tone === "accent" ? "span.muted" : `span.toned.${tone}`, {}, [
    change,
    dropRate > 0 && ", dropping",
  ]);
  return element("div.trend", {}, sparkline(group.trend.backlogs, tone), words);
}

/** @param {Group} group */
function deadLetters({ subscription, dead }) {
  const target = href("group", { subscription, jobs: "dead" });
  return dead > 0 ? element("a.toned.bad", { href: target }, count(dead)) : "0";
}

function addButton() {
  const body = () => [
    paragraph("The group is kept, also across restarts, and collects jobs even with no member."),
    textField("Subscription", "subscription", {
      required: true,
      placeholder: "$share/workers/jobs/#",
    }),
  ];
  /** @param {Record<string, string>} form */
  const run = async (form) => {
    const { subscription } = await call("PUT", "group", {
      subscription: form.subscription?.trim(),
    });
    go(href("group", { subscription }));
    return "Added the group.";
  };
  const question = { title: "Add a group", body, verb: "Add", isHarmless: true, run };
  return questionButton("Add group…", () => question);
}
