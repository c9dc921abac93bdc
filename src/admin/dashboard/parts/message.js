// The message that is open: a sheet beside its list, or over it on a narrow screen.

import { ApiError, call } from "../core/api.js";
import { element, redraw } from "../core/dom.js";
import { Pending, orNull, peek } from "../core/live.js";
import { currentRoute, hrefWith, replace } from "../core/route.js";
import { tell } from "./actions.js";
import { count, moment, size } from "./format.js";
import { clientLink, longName, name, wholeName } from "./names.js";
import { hex, payloadBlock, toBytes } from "./payload.js";
import { button, controls, facts, notice, part } from "./widgets.js";

/** @import { Query } from "../core/api.js" */
/** @import { Content } from "../core/dom.js" */
/** @import { Message } from "../model.js" */

/**
 * @typedef {object} Subject
 * @property {string} key
 * @property {string} path
 * @property {Query} query
 * @property {(answer: any) => Message | undefined} pick Finds the message in the answer to those,
 *   which is `null` for a 404.
 * @property {Message} [listed] What its list has of it.
 * @property {(answer: any) => string} gone What to say of an answer that lacks it.
 * @property {(message: Message) => Content} actions
 */

const FIRST_BYTES = 64 << 10;
/** A browser struggles with more, which can still be downloaded. */
const MAX_SHOWN_BYTES = 2 << 20;
/** The most that MQTT allows. */
const ALL_BYTES = 256 << 20;

/**
 * What was last seen of the open message, which stays when the message has gone.
 * @type {{ key?: string, message?: Message, whole?: Message }}
 */
let seen = {};

export function closeSheet() {
  replace(hrefWith({ open: null }));
}

addEventListener("keydown", ({ key }) => {
  const isOnTop = currentRoute().query.open && !document.querySelector("dialog[open]");
  if (key === "Escape" && isOnTop) closeSheet();
});

/**
 * @param {Content} list
 * @param {Subject | null} subject
 */
export function withOpenMessage(list, subject) {
  const key = subject?.key;
  if (seen.key !== key) seen = { key, message: subject?.listed };
  const attributes = { key, ref: takeFocus, tabindex: -1, "aria-label": "Message" };
  const opened = subject && element("section.card.sheet", attributes, sheet(subject));
  return element("div.split", {}, list, opened);
}

/** @param {HTMLElement | null} sheet */
function takeFocus(sheet) {
  sheet?.focus({ preventScroll: true });
  sheet?.scrollIntoView({ block: "nearest" });
}

/**
 * @param {Subject} subject
 * @returns {{ isThere: boolean, absence?: string }} Neither, until the broker has answered.
 */
function look({ path, query, pick, gone }) {
  const answer = orNull(() => peek(path, { ...query, payload_limit: FIRST_BYTES }));
  if (answer === undefined) return { isThere: false };
  const message = pick(answer);
  if (!message) return { isThere: false, absence: gone(answer) };
  if (!isSame(message, seen.message)) seen = { key: seen.key, message };
  return { isThere: true };
}

/**
 * @param {Message} one
 * @param {Message | undefined} other
 */
function isSame(one, other) {
  return JSON.stringify(one) === JSON.stringify(other);
}

/** @param {Subject} subject */
function sheet(subject) {
  const body = part(() => {
    const { isThere, absence } = look(subject);
    const message = seen.whole ?? seen.message;
    if (!message && !absence) throw new Pending();
    return [
      element("div", { role: "status" }, absence && notice("warning", absence)),
      message && [
        controls(isThere && subject.actions(message), payloadButtons(subject, message, isThere)),
        details(message),
      ],
    ];
  });
  const title = element("h2", {}, seen.message ? name(seen.message.topic) : "Message");
  return [element("header", {}, title, button("Close", closeSheet)), element("div.body", {}, body)];
}

/**
 * @param {Subject} subject
 * @param {Message} message
 * @param {boolean} isThere
 */
function payloadButtons({ path, query, pick }, message, isThere) {
  const isWhole = !message.truncated && message.user_properties_omitted === 0;
  /** @param {(whole: Message) => void} use */
  const withWhole = (use) => async () => {
    try {
      const all = { ...query, payload_limit: ALL_BYTES };
      const whole = isWhole ? message : pick(await call("GET", path, all));
      if (whole) use(whole);
      else tell("The message has just gone.", "bad");
    } catch (error) {
      tell(error instanceof ApiError ? error.message : "The broker did not answer.", "bad");
    }
  };
  const opened = seen;
  const show = withWhole((whole) => {
    opened.whole = whole;
    redraw();
  });
  return [
    (isThere || isWhole) && button("Download", withWhole(download), { once: true }),
    isThere && !isWhole && message.size <= MAX_SHOWN_BYTES && button("Show all", show),
  ];
}

/** @param {Message} message */
function download({ id, topic, payload, encoding }) {
  const link = document.createElement("a");
  const file = new Blob([toBytes(payload, encoding)], { type: "application/octet-stream" });
  const stem = id ?? topic.slice(-80).replace(/[^\w-]+/g, "_");
  link.href = URL.createObjectURL(file);
  link.download = `${stem}.${encoding === "utf8" ? "txt" : "bin"}`;
  link.click();
  URL.revokeObjectURL(link.href);
}

/** @param {Message} message */
function details(message) {
  const { dead, due_at, expires_at, user_properties, user_properties_omitted: omitted } = message;
  const { content_type, response_topic } = message;
  /** @type {[Content, Content][]} */
  const properties = user_properties.map(([key, value]) => [name(key), wholeName(value)]);
  return [
    longName(message.topic),
    message.size > 0 && payloadBlock(message),
    message.truncated && element("p.muted", {}, `This is the start of ${size(message.size)}.`),
    facts([
      ["Cause", dead?.cause],
      ["Last member", dead?.member && clientLink(dead.member)],
      ["Dead since", dead && moment(dead.time)],
      ["Received", moment(message.received_at)],
      ["Due", due_at !== undefined && moment(due_at)],
      ["Expires", expires_at !== null && moment(expires_at)],
      ["Id", message.id && name(message.id)],
      ["Priority", message.priority?.toString()],
      ["Next attempt", message.attempt?.toString()],
      ["QoS", String(message.qos)],
      ["Retain", message.retain && "yes"],
      ["Size", size(message.size)],
      ["Payload format", message.claims_utf8 && "UTF-8"],
      ["Content type", content_type !== null && wholeName(content_type)],
      ["Response topic", response_topic !== null && wholeName(response_topic)],
      ["Correlation data", correlationData(message)],
    ]),
    properties.length > 0 && [element("h3", {}, "User properties"), facts(properties)],
    omitted > 0 && element("p.muted", {}, `And ${count(omitted)} more.`),
  ];
}

/** @param {Message} message */
function correlationData({ correlation_data: data, correlation_data_encoding: encoding }) {
  if (data === null) return null;
  return encoding === "base64"
    ? [wholeName(hex(toBytes(data, encoding))), " (hex)"]
    : wholeName(data);
}
