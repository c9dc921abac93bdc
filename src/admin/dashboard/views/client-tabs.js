// What the lists about clients have in common.

import { mayRead } from "../core/rights.js";
import { filterBox, searchBox, toolbar, typed } from "../parts/lists.js";
import { viewTabs } from "../parts/widgets.js";

/** @import { Content } from "../core/dom.js" */

export function clientTabs() {
  return viewTabs("Clients", [
    ["clients", "Sessions"],
    ["departures", "Departures"],
    ["refusals", "Refusals"],
    mayRead("bans") && ["bans", "Bans"],
    mayRead("trace") && ["trace", "Trace"],
  ]);
}

/** @param {Content[]} more */
export function clientFilters(...more) {
  const boxes = [filterBox("User", "user"), filterBox("Address", "address")];
  return toolbar(searchBox("Search client ids"), boxes, ...more);
}

/** What is in those boxes. */
export function clientQuery() {
  return { search: typed("search"), user: typed("user"), address: typed("address") };
}
