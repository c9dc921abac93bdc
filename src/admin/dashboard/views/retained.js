// Retained messages as a tree of topics. Only the open branches are loaded.

import { actionButton } from "../actions.js";
import { ApiError, call, get } from "../api.js";
import { element } from "../dom.js";
import { PAGE_SIZE, noMatch, pager, searchBox } from "../lists.js";
import { messageDetails, preview } from "../message.js";
import { hrefWith, refresh } from "../route.js";
import { card, empty, heading, name } from "../widgets.js";

/** @import { Message, Page, TreeEntry } from "../model.js" */
/** @import { Route } from "../route.js" */

const OWN_BRANCH = "$SYS/";
const PREVIEW_BYTES = 160;
const PAYLOAD_BYTES = 65_536;

/**
 * How many pages of each open branch are shown.
 * @type {Map<string, number>}
 */
const openBranches = new Map();

/** @param {Route["query"]} query */
export async function retained({ search, cursor, topic }) {
  const [topics, chosen] = await Promise.all([
    search ? matches(search, cursor, topic) : tree(topic),
    inspector(topic),
  ]);
  return [
    heading("Retained", "The last message kept on each topic", searchBox("Search topics", search)),
    element("div.columns", {}, card(null, null, topics), chosen),
  ];
}

/**
 * @param {string} search
 * @param {string | undefined} cursor
 * @param {string | undefined} chosen
 */
async function matches(search, cursor, chosen) {
  /** @type {Page<Message>} */
  const page = await get("retained", {
    search,
    cursor,
    limit: PAGE_SIZE,
    payload_limit: PREVIEW_BYTES,
  });
  if (page.items.length === 0) return noMatch(search);
  const rows = page.items.map((message) => leaf(message, "", chosen));
  return [element("div.tree", {}, element("ul", {}, rows)), pager(page)];
}

/** @param {string | undefined} chosen */
async function tree(chosen) {
  const rows = await children("", chosen);
  const own = await branch(OWN_BRANCH, "", chosen);
  return [
    rows.length === 0 &&
      empty("Nothing is retained", "Messages published with the retain flag appear here."),
    element("div.tree", {}, element("ul", {}, rows, own)),
  ];
}

/**
 * @param {string} path
 * @param {string | undefined} chosen
 * @returns {Promise<Element[]>}
 */
async function children(path, chosen) {
  const pages = openBranches.get(path) ?? 1;
  /** @type {TreeEntry[]} */
  const entries = [];
  /** @type {string | null} */
  let cursor = "";
  for (let loaded = 0; loaded < pages && cursor !== null; loaded++) {
    /** @type {Page<TreeEntry>} */
    const page = await get("retained/tree", { path, cursor, payload_limit: PREVIEW_BYTES });
    entries.push(...page.items);
    cursor = page.next;
  }
  const rows = await Promise.all(
    entries.map((entry) =>
      entry.message ? leaf(entry.message, path, chosen) : branch(entry.path, path, chosen),
    ),
  );
  const more = element("button.quiet", { onclick: () => show(path, pages + 1) }, "Show more");
  return cursor === null ? rows : [...rows, element("li", {}, more)];
}

/**
 * @param {string} path
 * @param {number} pages Zero closes the branch.
 */
function show(path, pages) {
  if (pages > 0) openBranches.set(path, pages);
  else openBranches.delete(path);
  refresh();
}

/**
 * @param {string} path
 * @param {string} parent
 * @param {string | undefined} chosen
 */
async function branch(path, parent, chosen) {
  const isOpen = openBranches.has(path);
  const attributes = { "aria-expanded": String(isOpen), onclick: () => show(path, isOpen ? 0 : 1) };
  const toggle = element("button.row", attributes, name(path.slice(parent.length)));
  const inside = isOpen && element("ul", {}, await children(path, chosen));
  return element("li", { "data-key": `branch ${path}` }, toggle, inside);
}

/**
 * @param {Message} message
 * @param {string} parent
 * @param {string | undefined} chosen
 */
function leaf(message, parent, chosen) {
  const { topic } = message;
  const attributes = { href: hrefWith({ topic }), "aria-current": topic === chosen };
  const label = name(topic.slice(parent.length) || "(empty level)");
  return element(
    "li",
    { "data-key": `leaf ${topic}` },
    element("a.row", attributes, label, preview(message)),
  );
}

/** @param {string | undefined} topic */
async function inspector(topic) {
  if (!topic) {
    return element(
      "section.card.optional",
      {},
      empty("No topic chosen", "Choose one to see its message."),
    );
  }
  /** @type {Message | null} */
  const message = await get("retained/message", { topic, payload_limit: PAYLOAD_BYTES }).catch(
    (error) => {
      if (error instanceof ApiError && error.status === 404) return null;
      throw error;
    },
  );
  const details = message
    ? messageDetails(message)
    : empty("Nothing is retained here", "It was deleted, or has expired.");
  const shown = card(
    name(topic),
    message && !topic.startsWith(OWN_BRANCH) && deleteButton(topic),
    details,
  );
  shown.classList.add("inspector");
  return shown;
}

/** @param {string} topic */
function deleteButton(topic) {
  const run = async () => {
    await call("DELETE", "retained/message", { topic });
    location.replace(hrefWith({ topic: null }));
    return "Deleted the retained message.";
  };
  const detail = ["New subscribers to ", name(topic), " will no longer get it."];
  return actionButton({
    label: "Delete",
    run,
    question: { title: "Delete this message?", detail },
  });
}
