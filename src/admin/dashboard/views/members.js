// How a group's members share the work.

import { element } from "../core/dom.js";
import { age, count, latency, rate } from "../parts/format.js";
import { pager, readPage, table } from "../parts/lists.js";
import { clientLink } from "../parts/names.js";
import { badge, card, empty, part } from "../parts/widgets.js";

/** @import { Member, Page } from "../model.js" */
/** @import { Column } from "../parts/lists.js" */

const MEMBERS_PER_PAGE = 20;
/** A member that has finished nothing lately is not called working once its job is this old. */
const HOLDING_SECONDS = 5;

/** @type {Column<Member>[]} */
const COLUMNS = [
  { title: "Member", cell: (member) => clientLink(member.client_id) },
  { title: "State", cell: state },
  { title: "Share", style: "optional", cell: shareBar },
  { title: "Speed", style: "number", cell: (member) => rate(member.per_second) },
  { title: "Ack time", style: "number", cell: (member) => latency(member.ack_seconds) },
  { title: "Oldest job", style: "number", cell: (member) => latency(member.oldest_job_seconds) },
  { title: "In flight", style: "number optional", cell: (member) => count(member.in_flight) },
  { title: "Window", style: "number optional", cell: (member) => count(member.window) },
  { title: "Done", style: "number optional", cell: (member) => count(member.completed) },
];

/** @param {string} subscription */
export function members(subscription) {
  const list = () => {
    /** @type {Page<Member>} */
    const page = readPage("group/members", { subscription, limit: MEMBERS_PER_PAGE }, "member");
    if (page.items.length === 0) {
      return empty("No members", "Nothing is dealt until a client subscribes to this group.");
    }
    const rows = table(COLUMNS, page.items, (member) => member.client_id);
    return [rows, pager(page, { parameter: "member" })];
  };
  return card("Members", null, part(list));
}

/** @param {Member} member */
function state({ state, per_second, oldest_job_seconds: held }) {
  const isHolding = state === "working" && per_second === 0 && (held ?? 0) >= HOLDING_SECONDS;
  return isHolding ? badge("holding", `for ${age(held)}`) : badge(state);
}

/** @param {Member} member */
function shareBar({ share }) {
  const bar = element("progress", { value: share, "aria-hidden": true });
  return element("div.share", {}, bar, element("span", {}, `${Math.round(share * 100)}%`));
}
