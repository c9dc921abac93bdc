// Messages to `$delayed/` that wait for their time.

import { call, nullIfNotFound } from "../core/api.js";
import { read } from "../core/live.js";
import { questionButton, select } from "../parts/actions.js";
import { count, counted, moment, size, until } from "../parts/format.js";
import {
  isTyping,
  noMatch,
  pager,
  readPage,
  searchBox,
  searchOrFilter,
  searchText,
  toolbar,
} from "../parts/lists.js";
import { messageList, tickedAmong } from "../parts/message-list.js";
import { closeSheet, withOpenMessage } from "../parts/message.js";
import { name } from "../parts/names.js";
import { card, code, empty, heading, notice, paragraph, part } from "../parts/widgets.js";
import { publishButton } from "./publish.js";

/** @import { Parameters } from "../core/route.js" */
/** @import { Message, Page, Status } from "../model.js" */
/** @import { Listed } from "../parts/message-list.js" */

const MESSAGES_PER_PAGE = 25;
const NOUN = "scheduled message";

/** @param {Parameters} query */
export function scheduled({ open: id }) {
  /** @type {Status} */
  const { scheduled: sums } = read("status");
  /** @type {Listed[]} */
  let shown = [];
  const list = part(() => {
    const page = readPage("scheduled", { ...searchOrFilter(), limit: MESSAGES_PER_PAGE });
    shown = page.items;
    return rows(page);
  });
  const subject = {
    key: `scheduled ${id}`,
    path: "scheduled",
    query: { cursor: id, limit: 1 },
    pick: (/** @type {Page<Message>} */ page) => page.items.find((it) => it.id === id),
    listed: shown.find((it) => it.id === id),
    gone: () => "This message is no longer scheduled. It has been published or deleted.",
    actions: () => deleteSome("Delete", [id ?? ""], closeSheet),
  };
  const tools = toolbar(searchBox("Search, or filter with + and #"));
  const total = `${counted(sums.count, "message")}, ${size(sums.bytes)}`;
  return [
    heading("Scheduled", total, publishButton("$delayed/60/")),
    sums.waiting > 0 &&
      notice("warning", `Due, and waiting for a full destination: ${count(sums.waiting)}.`),
    withOpenMessage(card(null, null, tools, list), id ? subject : null),
  ];
}

/** @param {Page<Listed>} page */
function rows(page) {
  const { items, total, next } = page;
  const ids = tickedAmong(items);
  if (items.length > 0) {
    const buttons = ids.length > 0 ? deleteSome("Delete selected", ids) : deleteAll();
    const some = total === null ? count(items.length) : `${items.length} of ${count(total)}`;
    const position = `${some}, due from ${moment(items[0]?.due_at ?? 0)}`;
    return [
      messageList(items, buttons, (it) => `due ${until(it.due_at ?? 0)}`),
      pager(page, { position }),
    ];
  }
  const advice = ["A message to ", code("$delayed/SECONDS/TOPIC"), " waits here until it is due."];
  return searchText() ? noMatch(next) : empty("Nothing is scheduled", advice);
}

/**
 * @param {string} label
 * @param {string[]} ids
 * @param {() => void} [afterwards]
 */
function deleteSome(label, ids, afterwards) {
  const run = async () => {
    const each = ids.map((id) => call("DELETE", "scheduled/message", { id }).catch(nullIfNotFound));
    const total = (await Promise.all(each)).filter(Boolean).length;
    afterwards?.();
    return `Deleted ${counted(total, NOUN)}.`;
  };
  const body = () => paragraph("What is deleted is never published.");
  const question = { title: `Delete ${counted(ids.length, NOUN)}?`, body, verb: "Delete", run };
  return questionButton(label, () => question, { style: "bad" });
}

function deleteAll() {
  const search = searchText();
  const ask = async () => {
    const { count, selection } = await select("scheduled", searchOrFilter());
    const run = async () => {
      const deleted = await call("DELETE", "scheduled", { selection });
      return `Deleted ${counted(deleted.count, NOUN)}.`;
    };
    const which = search && ["They match ", name(search), ". "];
    const body = () => paragraph(which, "They are never published. Any that come later are left.");
    return { title: `Delete ${counted(count, NOUN)}?`, body, verb: "Delete", run };
  };
  const look = { style: "bad", disabled: isTyping() };
  return questionButton(search ? "Delete matches" : "Purge", ask, look);
}
