// A group's waiting, delayed and dead jobs.

import { call } from "../core/api.js";
import { element } from "../core/dom.js";
import { hrefWith } from "../core/route.js";
import { changeButton, questionButton, select } from "../parts/actions.js";
import { count, counted, since, until } from "../parts/format.js";
import { isTyping, noMatch, pager, readPage, searchBox, searchText } from "../parts/lists.js";
import { messageList, tickedAmong } from "../parts/message-list.js";
import { closeSheet, withOpenMessage } from "../parts/message.js";
import { name } from "../parts/names.js";
import { controls, empty, paragraph, part, tabs } from "../parts/widgets.js";

/** @import { Content } from "../core/dom.js" */
/** @import { Parameters } from "../core/route.js" */
/** @import { Group, Message, Page } from "../model.js" */
/** @import { Listed } from "../parts/message-list.js" */
/** @typedef {(typeof LISTS)[number] & { subscription: string, path: string, length: number }} List */

const JOBS_PER_PAGE = 10;
/** The open job is looked for from this far before its page. A whole queue may be too long to read. */
const LOOK_BACK = 100;
const NOT_NEAR = "This job is no longer near this page. It may have been dealt or deleted.";

const LISTS = /** @type {const} */ ([
  {
    key: "waiting",
    title: "Waiting",
    figure: "backlog",
    noun: "waiting job",
    purpose: "Jobs wait here while no member has room for them.",
    gone: "This job is no longer waiting. It has been dealt or deleted, or has expired.",
  },
  {
    key: "delayed",
    title: "Delayed",
    figure: "delayed",
    noun: "delayed job",
    purpose: "Jobs wait here for the time of their next attempt.",
    gone: "This job is no longer delayed. It has become due, or has been deleted.",
  },
  {
    key: "dead",
    title: "Dead letters",
    figure: "dead",
    noun: "dead letter",
    purpose: "Jobs that a member refuses, or that use up their attempts, are kept here.",
    gone: "This is no longer a dead letter. It has been replayed or deleted, or has expired.",
  },
]);

/**
 * @param {Group} group
 * @param {Parameters} query
 */
export function jobs(group, { jobs: chosen, cursor, open }) {
  const kind = LISTS.find(({ key }) => key === chosen) ?? LISTS[0];
  const { subscription } = group;
  const list = { ...kind, subscription, path: `group/${kind.key}`, length: group[kind.figure] };
  const choices = LISTS.map(({ key, title, figure }) => ({
    title: [title, " ", element("span.tally", {}, count(group[figure]))],
    href: hrefWith({ jobs: key, search: null, cursor: null, open: null }),
    isCurrent: key === list.key,
  }));
  /** @type {Listed[]} */
  let shown = [];
  const content = part(() => {
    const page = readPage(list.path, { subscription, search: searchText(), limit: JOBS_PER_PAGE });
    shown = page.items;
    return rows(list, page, Number(cursor ?? 0));
  });
  const header = element("header", {}, tabs("Jobs", choices), searchBox("Search jobs"));
  const listed = shown.find(({ id }) => id === open);
  return withOpenMessage(
    element("section.card", {}, header, content),
    open ? subject(list, { id: open, listed }, Number(cursor ?? 0)) : null,
  );
}

/**
 * @param {List} list
 * @param {Page<Listed>} page
 * @param {number} start
 */
function rows(list, page, start) {
  const ids = tickedAmong(page.items);
  const range = `${count(start + 1)}–${count(Number(page.next ?? list.length))}`;
  const position = `Searched ${range} of ${count(list.length)}`;
  if (page.items.length > 0) {
    const buttons = ids.length > 0 ? forSome(list, ids, " selected") : forAll(list);
    return [messageList(page.items, controls(buttons), remark), pager(page, { position })];
  }
  if (!searchText() || list.length === 0) return empty(`No ${list.noun}s`, list.purpose);
  return noMatch(page.next);
}

/** @param {Message} job */
function remark({ dead, due_at, received_at }) {
  if (dead) return [element("span.cause", {}, dead.cause), `${since(dead.time)} ago`];
  return due_at === undefined ? `${since(received_at)} old` : `due ${until(due_at)}`;
}

/**
 * @param {List} list
 * @param {{ id: string, listed: Message | undefined }} job
 * @param {number} start Of the page.
 */
function subject(list, { id, listed }, start) {
  const cursor = searchText() ? start : Math.max(start - LOOK_BACK, 0);
  return {
    key: `${list.path} ${id}`,
    path: list.path,
    query: { subscription: list.subscription, id, cursor, limit: 1 },
    pick: (/** @type {Page<Message> | null} */ page) => page?.items[0],
    listed,
    gone: (/** @type {Page<Message> | null} */ page) =>
      cursor > 0 || page?.next ? NOT_NEAR : list.gone,
    actions: () => forSome(list, [id], "", closeSheet),
  };
}

/**
 * @param {List} list
 * @param {string[]} ids
 * @param {string} which
 * @param {() => void} [afterwards]
 */
function forSome(list, ids, which, afterwards) {
  const target = { id: ids.join(",") };
  const replayNow = () => replay(list, target).finally(afterwards);
  const question = {
    ...deletion(list, ids.length),
    run: () => remove(list, target).finally(afterwards),
  };
  return [
    list.key === "dead" && changeButton(`Replay${which}`, replayNow),
    questionButton(`Delete${which}`, () => question, { style: "bad" }),
  ];
}

/**
 * For the whole list, or for what the search finds on all its pages.
 * @param {List} list
 */
function forAll(list) {
  const { path, subscription, noun } = list;
  const search = searchText();
  const which = search ? "matches" : "all";
  const scope = [search && ["They match ", name(search), ". "], "Any that come later are left."];
  const askToReplay = async () => {
    const { count, selection } = await select(path, { subscription, search });
    const effect = ["They go to the back of ", name(subscription), ", with their attempts reset. "];
    return {
      title: `Replay ${counted(count, noun)}?`,
      body: () => paragraph(effect, scope),
      verb: "Replay",
      isHarmless: true,
      run: () => replay(list, { selection }),
    };
  };
  const askToDelete = async () => {
    const { count, selection } = await select(path, { subscription, search });
    return { ...deletion(list, count, scope), run: () => remove(list, { selection }) };
  };
  const disabled = isTyping();
  return [
    list.key === "dead" && questionButton(`Replay ${which}`, askToReplay, { disabled }),
    questionButton(search ? "Delete matches" : "Purge", askToDelete, { style: "bad", disabled }),
  ];
}

/**
 * @param {List} list
 * @param {number} total
 * @param {Content} [scope]
 */
function deletion({ subscription, noun }, total, scope) {
  const subject = total === 1 ? "It is" : "They are";
  return {
    title: `Delete ${counted(total, noun)}?`,
    body: () => paragraph(`${subject} deleted from `, name(subscription), " for good. ", scope),
    verb: "Delete",
  };
}

/**
 * @param {List} list
 * @param {{ id: string } | { selection: string }} target
 */
async function remove({ path, subscription, noun }, target) {
  const { count } = await call("DELETE", path, { subscription, ...target });
  return `Deleted ${counted(count, noun)}.`;
}

/**
 * @param {List} list
 * @param {{ id: string } | { selection: string }} target
 */
async function replay({ subscription, noun }, target) {
  const { count } = await call("POST", "group/replay", { subscription, ...target });
  return `Replayed ${counted(count, noun)}.`;
}
