// The fields of forms. What is typed into them is the browser's to keep.

import { element } from "../core/dom.js";

/** @import { Content, Value } from "../core/dom.js" */

/** Names and topics are not prose. */
export const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: false };

/**
 * @param {string} label
 * @param {string} name
 * @param {Record<string, Value>} [attributes] With `rows`, it takes several lines.
 */
export function textField(label, name, attributes = {}) {
  const tag = attributes.rows ? "textarea" : "input";
  return element("label.field", {}, label, element(tag, { name, ...VERBATIM, ...attributes }));
}

/**
 * @param {string} label
 * @param {string} name
 * @param {[value: string, label: string][]} choices The first is the default.
 */
export function choiceField(label, name, choices) {
  return element("label.field", {}, label, element("select", { name }, options(choices)));
}

/**
 * @param {string} label
 * @param {string} name
 */
export function flagField(label, name, defaultChecked = false) {
  const box = element("input", { type: "checkbox", name, defaultValue: "true", defaultChecked });
  return element("label.flag", {}, box, label);
}

/** @param {[value: string, label: string][]} choices */
export function options(choices) {
  return choices.map(([value, label]) => element("option", { value }, label));
}

/** @param {Content[]} fields */
export function fieldRow(...fields) {
  return element("div.field-row", {}, ...fields);
}

/** @param {string} text Of a field with several lines. */
export function linesOf(text = "") {
  return text.split(/\r?\n/).filter((line) => line.trim() !== "");
}
