// Builds elements, and updates the page in place. Strings only ever become text nodes.

/**
 * @typedef {Node | string | null | undefined | false} Part
 * @typedef {Part | Part[]} Content
 * @typedef {Record<string, string | number | boolean | null | ((event: Event) => unknown)>} Attributes
 */

const SVG_TAGS = new Set(["svg", "path"]);
const HANDLERS = ["onclick", "oninput", "onsubmit"];
/** Controls other than tab and newline, and whatever could hide or reorder its neighbours. */
const DECEPTIVE = /[^\P{Cc}\t\n]|[\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/gu;

/**
 * @param {string} selector A tag with any classes, such as `td.number`.
 * @param {Attributes} [attributes] `false` and `null` leave one out.
 * @param {Content[]} content
 * @returns {Element}
 */
export function element(selector, attributes = {}, ...content) {
  const [tag = "div", ...classes] = selector.split(".");
  const made = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      Reflect.set(made, name, value);
    } else if (value !== false && value !== null) {
      made.setAttribute(name, String(value));
    }
  }
  made.classList.add(...classes.filter(Boolean));
  made.append(...content.flatMap(toNodes));
  return made;
}

/** @param {string} character */
export function spellOut(character) {
  return `\\u{${character.charCodeAt(0).toString(16)}}`;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Makes `content` the children of `parent`. What is the same is left alone, so that focus,
 * selected text and scrolling outlast an update. Siblings are told apart by `data-key`.
 * @param {Element} parent
 * @param {Content} content
 */
export function patch(parent, content) {
  const wanted = toNodes(content);
  const wantedKinds = new Set(wanted.map(kindOf));
  for (const child of [...parent.childNodes]) {
    if (!wantedKinds.has(kindOf(child))) child.remove();
  }
  wanted.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (old && kindOf(old) === kindOf(fresh)) update(old, fresh);
    else parent.insertBefore(fresh, old ?? null);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {Content} content */
function toNodes(content) {
  return [content].flat().flatMap((part) => {
    if (!part) return [];
    return typeof part === "string" ? new Text(part.replace(DECEPTIVE, spellOut)) : part;
  });
}

/** @param {Node} node */
function kindOf(node) {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name } of [...old.attributes]) {
    // Whether a <details> is open is the reader's choice.
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
  if (old instanceof HTMLInputElement && old.type === "search" && old !== document.activeElement) {
    old.value = old.defaultValue;
  }
  patch(old, [...fresh.childNodes]);
}
