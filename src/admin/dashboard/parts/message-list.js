// Rows of messages that have ids. Each can be opened, or ticked for an action on several.

import { element, redraw } from "../core/dom.js";
import { mayChange } from "../core/rights.js";
import { currentRoute, hrefWith } from "../core/route.js";
import { count } from "./format.js";
import { name } from "./names.js";
import { preview } from "./payload.js";

/** @import { Content } from "../core/dom.js" */
/** @import { Message } from "../model.js" */
/** @typedef {Message & { id: string }} Listed */

/** @type {Set<string>} */
const ticked = new Set();

/**
 * The ids of those that are ticked. One that has left the page is ticked no longer, so an action
 * takes only what is in sight.
 * @param {Listed[]} messages
 */
export function tickedAmong(messages) {
  const shown = new Set(messages.map(({ id }) => id));
  for (const id of ticked) if (!shown.has(id)) ticked.delete(id);
  return [...ticked];
}

/**
 * @param {Listed[]} messages
 * @param {Content} buttons For the ticked ones, or if there are none, for the whole list.
 * @param {(message: Listed) => Content} remark
 */
export function messageList(messages, buttons, remark) {
  const all = [tickBox("Select all on this page", messages), `${count(ticked.size)} selected`];
  const bar = element("div.selection", {}, element("label", {}, all), buttons);
  const rows = messages.map((message) => {
    const { id, topic } = message;
    const link = element(
      "a",
      {
        href: hrefWith({ open: id }),
        "aria-current": id === currentRoute().query.open,
        "data-stop": true,
      },
      name(topic),
      preview(message),
      element("span.remark", {}, remark(message)),
    );
    const box = mayChange() && element("label", {}, tickBox(`Select ${id}`, [message]));
    return element("li", { key: id }, box, link);
  });
  return [mayChange() && bar, element("ul.messages", {}, rows)];
}

/**
 * @param {string} label
 * @param {Listed[]} messages
 */
function tickBox(label, messages) {
  const checked = messages.every(({ id }) => ticked.has(id));
  const onchange = () => {
    messages.forEach(({ id }) => (checked ? ticked.delete(id) : ticked.add(id)));
    redraw();
  };
  return element("input", { type: "checkbox", "aria-label": label, checked, onchange });
}
