// Retained messages as a tree of topics. Only the open branches are loaded.

import { call } from "../core/api.js";
import { element, redraw } from "../core/dom.js";
import { Pending, peek } from "../core/live.js";
import { currentRoute, go, hrefWith, memory } from "../core/route.js";
import { questionButton, select } from "../parts/actions.js";
import { count, counted } from "../parts/format.js";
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
import { closeSheet, withOpenMessage } from "../parts/message.js";
import { name } from "../parts/names.js";
import { preview } from "../parts/payload.js";
import { tree } from "../parts/tree.js";
import { card, empty, heading, paragraph, part } from "../parts/widgets.js";
import { publishButton } from "./publish.js";

/** @import { Query } from "../core/api.js" */
/** @import { Content } from "../core/dom.js" */
/** @import { Parameters } from "../core/route.js" */
/** @import { Message, Page, TreeEntry } from "../model.js" */
/** @import { Row } from "../parts/tree.js" */

/** The broker's own topics, which cannot be deleted. */
const OWN_BRANCH = "$SYS/";
const LISTING = { count: true, payload_limit: 160 };

/** @param {Parameters} query */
export function retained({ open: topic }) {
  const search = searchText();
  const tools = toolbar(
    searchBox("Search, or filter with + and #"),
    search && deleteMatches(search),
  );
  const subject = {
    key: `retained ${topic}`,
    path: "retained/message",
    query: { topic },
    pick: (/** @type {Message} */ message) => message,
    gone: () => "Nothing is retained on this topic now. It was deleted, or has expired.",
    actions: deleteOne,
  };
  return [
    heading("Retained", "The last message kept on each topic", publishButton()),
    withOpenMessage(
      card(null, null, tools, part(search ? matches : topics)),
      topic ? subject : null,
    ),
  ];
}

/** The empty prefix has a search find the topics that start with `$` too. */
function matching() {
  return { ...searchOrFilter(), prefix: "" };
}

function matches() {
  /** @type {Page<Message>} */
  const page = readPage("retained", { ...matching(), ...LISTING });
  if (page.items.length === 0) return noMatch();
  const rows = page.items.map((message) => leaf(message, "", 1));
  return [tree("Matching topics", rows), pager(page)];
}

function topics() {
  if (level("", undefined) === undefined) throw new Pending();
  const rows = children("", 1);
  const isBare = rows.every(({ key }) => key.includes(` ${OWN_BRANCH}`));
  return [
    tree("Topics", rows),
    isBare && empty("Nothing is retained", "Messages published with the retain flag appear here."),
  ];
}

/**
 * @param {string} path
 * @param {string | undefined} cursor
 * @returns {Page<TreeEntry> | undefined}
 */
function level(path, cursor) {
  return peek("retained/tree", { path, cursor, ...LISTING });
}

/** @param {string} path */
function pagesShown(path) {
  return new Map(memory().branches).get(path) ?? 0;
}

/**
 * @param {string} path
 * @param {number} pages Zero closes the branch.
 */
function show(path, pages) {
  const others = (memory().branches ?? []).filter(([other]) => other !== path);
  memory().branches = pages > 0 ? [...others, [path, pages]] : others;
  redraw();
}

/**
 * @param {string} path
 * @param {number} depth
 * @returns {Row[]}
 */
function children(path, depth) {
  const pages = Math.max(pagesShown(path), 1);
  /** @type {Row[]} */
  const rows = [];
  /** @type {string | undefined} */
  let cursor;
  for (let loaded = 0; ; loaded++) {
    const page = loaded < pages ? level(path, cursor) : undefined;
    if (!page) {
      const words = element("span.more", {}, loaded < pages ? "Loading…" : "Show more");
      const press = () => show(path, loaded + 1);
      return [
        ...rows,
        { key: `more ${path} ${loaded}`, level: depth, content: () => words, press },
      ];
    }
    for (const entry of page.items) {
      rows.push(
        ...(entry.message ? [leaf(entry.message, path, depth)] : branch(entry, path, depth)),
      );
    }
    if (page.next === null) return rows;
    cursor = page.next;
  }
}

/**
 * @param {TreeEntry} entry
 * @param {string} parent
 * @param {number} depth
 * @returns {Row[]}
 */
function branch({ path, count: total }, parent, depth) {
  const isExpanded = pagesShown(path) > 0;
  /** @param {number} tabindex */
  const content = (tabindex) => [
    element("span.label", {}, name(path.slice(parent.length, -1)), "/"),
    element("span.tally", {}, count(total ?? 0)),
    !path.startsWith(OWN_BRANCH) &&
      questionButton("Delete branch", () => askToDelete({ prefix: path }, ["under ", name(path)]), {
        style: "bad.quiet",
        tabindex,
      }),
  ];
  const press = () => show(path, isExpanded ? 0 : 1);
  const row = { key: `branch ${path}`, level: depth, isExpanded, content, press };
  return [row, ...(isExpanded ? children(path, depth + 1) : [])];
}

/**
 * @param {Message} message
 * @param {string} parent
 * @param {number} depth
 * @returns {Row}
 */
function leaf(message, parent, depth) {
  const { topic } = message;
  const isSelected = topic === currentRoute().query.open;
  return {
    key: `leaf ${topic}`,
    level: depth,
    isSelected,
    content: () => [element("span.label", {}, name(topic.slice(parent.length))), preview(message)],
    press: () => isSelected || go(hrefWith({ open: topic })),
  };
}

/** @param {Message} message */
function deleteOne({ topic }) {
  const run = async () => {
    await call("DELETE", "retained/message", { topic });
    closeSheet();
    return "Deleted the retained message.";
  };
  const body = () => paragraph("New subscribers to ", name(topic), " will no longer get it.");
  const question = { title: "Delete this message?", body, verb: "Delete", run };
  return (
    !topic.startsWith(OWN_BRANCH) && questionButton("Delete", () => question, { style: "bad" })
  );
}

/** @param {string} search */
function deleteMatches(search) {
  const ask = () => askToDelete(matching(), ["that match ", name(search)]);
  return questionButton("Delete matches", ask, { style: "bad", disabled: isTyping() });
}

/**
 * @param {Query} query
 * @param {Content} which
 */
async function askToDelete(query, which) {
  const { count, selection } = await select("retained", query);
  const run = async () => {
    const deleted = await call("DELETE", "retained", { selection });
    return `Deleted ${counted(deleted.count, "retained message")}.`;
  };
  const body = () =>
    paragraph("The messages ", which, " are deleted for good. Any that come later are left.");
  return { title: `Delete ${counted(count, "retained message")}?`, body, verb: "Delete", run };
}
