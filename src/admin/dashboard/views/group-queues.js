// A group's dead letters and waiting messages.

import { actionButton } from "../actions.js";
import { call, get } from "../api.js";
import { element } from "../dom.js";
import { count, counted, since } from "../format.js";
import { pager } from "../lists.js";
import { messageDetails, preview } from "../message.js";
import { hrefWith } from "../route.js";
import { controls, empty, name } from "../widgets.js";

/** @import { Group, Message, Page } from "../model.js" */
/** @import { Route } from "../route.js" */
/** @typedef {keyof typeof QUEUES} Queue */

const MESSAGES_PER_PAGE = 10;

const QUEUES = {
  dead: {
    title: "Dead letters",
    noun: "dead letter",
    purpose: "Jobs that a member refuses, or that use up their attempts, are parked here.",
  },
  backlog: {
    title: "Waiting",
    noun: "waiting message",
    purpose: "Messages wait here while no member has room for them.",
  },
};

/** @type {{ version: string, page: Page<Message> } | undefined} */
let lastRead;

/**
 * @param {Group} group
 * @param {Route["query"]} query
 */
export async function queues(group, { queue: chosen, cursor }) {
  const queue = chosen === "backlog" ? "backlog" : "dead";
  const page = await read(group, queue, cursor);
  const tabs = /** @type {Queue[]} */ (Object.keys(QUEUES)).map((tab) => {
    const attributes = {
      href: hrefWith({ queue: tab, cursor: null }),
      "aria-current": tab === queue,
    };
    return element("a", attributes, `${QUEUES[tab].title} (${count(group[tab])})`);
  });
  const buttons = controls(queue === "dead" && replayButton(group), purgeButton(group, queue));
  const { noun, purpose } = QUEUES[queue];
  return element(
    "section.card",
    {},
    element("header", {}, element("nav.tabs", { "aria-label": "Messages" }, tabs), buttons),
    group[queue] > 0 ? page.items.map(row) : empty(`No ${noun}s`, purpose),
    pager(page),
  );
}

/**
 * Messages may have to come from the disk, so they are read again only if the queue has changed.
 * @param {Group} group
 * @param {Queue} queue
 * @param {string | undefined} cursor
 */
async function read(group, queue, cursor) {
  const { subscription } = group;
  const arrivals = queue === "dead" ? group.dead_lettered : group.received + group.redelivered;
  const version = JSON.stringify([subscription, queue, cursor, group[queue], arrivals]);
  if (lastRead?.version !== version) {
    const page = await get(`group/${queue}`, { subscription, cursor, limit: MESSAGES_PER_PAGE });
    lastRead = { version, page };
  }
  return lastRead.page;
}

/** @param {Message} message */
function row(message) {
  const { topic, dead, received_at } = message;
  const time = dead?.time ?? received_at;
  const summary = element(
    "summary",
    {},
    name(topic),
    preview(message),
    dead && element("span.muted.optional", {}, dead.cause),
    element("span.muted", {}, `${since(time)} ago`),
  );
  return element("details", { "data-key": `${time} ${topic}` }, summary, messageDetails(message));
}

/** @param {Group} group */
function replayButton({ subscription, dead }) {
  const run = async () => {
    const replayed = await call("POST", "group/replay", { subscription });
    return `Replayed ${counted(replayed.count, "dead letter")}.`;
  };
  return actionButton({ label: "Replay all", run, disabled: dead === 0 });
}

/**
 * @param {Group} group
 * @param {Queue} queue
 */
function purgeButton(group, queue) {
  const [{ subscription }, { noun }] = [group, QUEUES[queue]];
  const run = async () => {
    const deleted = await call("DELETE", `group/${queue}`, { subscription });
    return `Deleted ${counted(deleted.count, noun)}.`;
  };
  const total = group[queue] + (queue === "backlog" ? group.delayed : 0);
  const question = {
    title: `Purge ${counted(total, noun)}?`,
    detail: [`Every ${noun} of `, name(subscription), " is deleted for good."],
  };
  return actionButton({ label: "Purge", run, question, disabled: total === 0 });
}
