// All groups, and which way their backlogs are going.

import { get } from "../api.js";
import { sparkline } from "../chart.js";
import { element } from "../dom.js";
import { age, count, counted, rate } from "../format.js";
import { growth, observe, pointsOf } from "../trend.js";
import { PAGE_SIZE, noMatch, pager, searchBox, table } from "../lists.js";
import { badge, card, code, empty, groupLink, heading } from "../widgets.js";

/** @import { Column } from "../lists.js" */
/** @import { Group, Page } from "../model.js" */
/** @import { Route } from "../route.js" */

/** @type {Column<Group>[]} */
const COLUMNS = [
  { title: "Group", cell: (group) => groupLink(group.subscription) },
  { title: "State", cell: (group) => badge(group.state) },
  { title: "Members", style: "number optional", cell: (group) => count(group.members) },
  { title: "Backlog", style: "number", cell: (group) => count(group.backlog) },
  { title: "Trend", style: "optional", cell: trend },
  { title: "Oldest", style: "number optional", cell: (group) => age(group.oldest_age_seconds) },
  { title: "In", style: "number optional", cell: (group) => rate(group.in_per_second) },
  { title: "Out", style: "number optional", cell: (group) => rate(group.out_per_second) },
  {
    title: "Dead",
    style: "number",
    cell: ({ dead }) => element(dead > 0 ? "span.toned.bad" : "span", {}, count(dead)),
  },
];

/** @param {Route["query"]} query */
export async function groups({ search, cursor }) {
  /** @type {Page<Group>} */
  const page = await get("groups", { search, cursor, limit: PAGE_SIZE });
  const list = search && page.total === 0 ? noMatch(search) : groupTable(page.items);
  return [
    heading("Groups", counted(page.total ?? 0, "group"), searchBox("Search groups", search)),
    card(null, null, list, pager(page)),
  ];
}

/** @param {Group[]} groups */
export function groupTable(groups) {
  observe(groups);
  if (groups.length > 0) return table(COLUMNS, groups, (group) => group.subscription);
  return empty(
    "No groups yet",
    ["A group begins when a client subscribes to ", code("$share/NAME/FILTER"), ". "],
    ["To collect jobs before any worker runs, use ", code("divvy groups add"), "."],
  );
}

/** @param {Group} group */
function trend(group) {
  const [tone, label] = growth(group) > 0 ? ["warning", "Growing"] : ["accent", "Not growing"];
  return sparkline(pointsOf(group, "backlog"), tone, label);
}
