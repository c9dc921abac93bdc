// Showing a message, whether its payload is text or not.

import { element } from "./dom.js";
import { moment, size } from "./format.js";
import { clientLink, facts, name } from "./widgets.js";

/** @import { Content } from "./dom.js" */
/** @import { Message } from "./model.js" */

const PREVIEW_LENGTH = 160;

/** @param {Message} message */
export function preview({ encoding, payload, size: bytes }) {
  const text = encoding === "utf8" ? payload.slice(0, PREVIEW_LENGTH) : `${size(bytes)}, binary`;
  return element("bdi.name.preview", {}, text);
}

/** @param {Message} message */
export function messageDetails(message) {
  const { dead, attempt, expires_at, user_properties } = message;
  /** @type {[Content, Content][]} */
  const properties = user_properties.map(([key, value]) => [name(key), name(value)]);
  return [
    facts([
      ["Cause", dead?.cause],
      ["Last member", dead?.member && clientLink(dead.member)],
      ["Received", moment(message.received_at)],
      ["Dead since", dead && moment(dead.time)],
      ["Expires", expires_at !== null && moment(expires_at)],
      ["Next attempt", attempt?.toString()],
      ["QoS", String(message.qos)],
      ["Size", size(message.size)],
      ...properties,
    ]),
    message.size > 0 && element("pre.payload", { tabindex: 0 }, payloadText(message)),
    message.truncated && element("p.muted", {}, "This is only the start of the payload."),
  ];
}

/** @param {Message} message */
function payloadText({ encoding, payload }) {
  if (encoding === "utf8") return payload.replaceAll("\r\n", "\n");
  return [...atob(payload)]
    .map((byte) => byte.charCodeAt(0).toString(16).padStart(2, "0"))
    .join(" ");
}
