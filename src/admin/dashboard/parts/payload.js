// A payload as people can read it, whether it is text or not.

import { element } from "../core/dom.js";

/** @import { Content } from "../core/dom.js" */
/** @import { Message } from "../model.js" */

const PREVIEW_LENGTH = 240;
const PREVIEW_BYTES = 24;
/** Deeper JSON is not indented further, or its size would grow with the square of its depth. */
const MAX_INDENTS = 24;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g;

/**
 * A large payload is laid out once, and not at each drawing.
 * @type {WeakMap<Message, Content>}
 */
const laidOut = new WeakMap();

/**
 * @param {string} text
 * @param {Message["encoding"]} encoding
 */
export function toBytes(text, encoding) {
  if (encoding === "utf8") return new TextEncoder().encode(text);
  return Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0));
}

/** @param {Uint8Array} bytes */
export function hex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(" ");
}

/** @param {Message} message */
export function preview({ encoding, payload }) {
  const text =
    encoding === "utf8"
      ? payload.slice(0, PREVIEW_LENGTH).replace(/\s+/g, " ")
      : hex(toBytes(payload.slice(0, (PREVIEW_BYTES / 3) * 4), encoding));
  return element("bdi.name.preview", { dir: "ltr" }, text);
}

/** @param {Message} message */
export function payloadBlock(message) {
  const { encoding, payload } = message;
  if (!laidOut.has(message)) {
    const text = encoding === "utf8" ? asText(payload) : dump(toBytes(payload, encoding));
    const attributes = { tabindex: 0, role: "group", "aria-label": "Payload" };
    laidOut.set(message, element(`pre.payload.${encoding}`, attributes, text));
  }
  return laidOut.get(message);
}

/** @param {string} text */
function asText(text) {
  try {
    JSON.parse(text);
  } catch {
    return text.replaceAll("\r\n", "\n");
  }
  return indent(text);
}

/**
 * Only moves white space. Writing out the parsed value would round long numbers and reorder keys.
 * @param {string} json
 */
function indent(json) {
  let depth = 0;
  /** @param {number} step */
  const newLine = (step) => `\n${"  ".repeat(Math.min((depth += step), MAX_INDENTS))}`;
  return json.replace(JSON_TOKEN, (token) => {
    if (token === "{" || token === "[") return token + newLine(1);
    if (token === "}" || token === "]") return newLine(-1) + token;
    if (token === ",") return token + newLine(0);
    if (token === ":") return ": ";
    return token.startsWith('"') ? token : token.replace(/\s/g, "");
  });
}

/**
 * Rows of an offset, some bytes, and those bytes as text.
 * @param {Uint8Array} bytes
 */
function dump(bytes) {
  const width = matchMedia("(width < 620px)").matches ? 8 : 16;
  const digits = Math.max(4, bytes.length.toString(16).length);
  /** @param {number} byte */
  const printable = (byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : ".");
  const rows = Array.from({ length: Math.ceil(bytes.length / width) }, (_, index) => {
    const row = bytes.subarray(index * width, (index + 1) * width);
    const offset = (index * width).toString(16).padStart(digits, "0");
    return `${offset}  ${hex(row).padEnd(3 * width)} ${Array.from(row, printable).join("")}`;
  });
  return rows.join("\n");
}
