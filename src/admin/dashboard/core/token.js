// The token. It is in no cookie and not on disk: each tab keeps it, and gives it to a new one.

import { redraw } from "./dom.js";

const KEY = `divvy-token ${location.pathname}`;
/** How long a new tab waits for another to answer, before it shows the form. */
const PATIENCE_MS = 300;
/** How long the reader and the browser may take to open a link in a new tab. */
const OPENING_MS = 20_000;

/** Only pages of this origin can listen. The path tells brokers behind one proxy apart. */
const tabs = new BroadcastChannel(KEY);

/** @type {"asking" | "refused" | "absent"} */
let lack = "asking";
/**
 * Under a proxy's prefix, other applications may share the origin, and ask as a new tab does. There
 * the token is given only while the reader is opening one.
 */
let givenUntil = location.pathname === "/" ? Infinity : 0;

export function token() {
  return sessionStorage.getItem(KEY);
}

/** Why there is no token. */
export function tokenLack() {
  return lack;
}

/** @param {string} text A token, or the link that `divvy dashboard` prints. */
export function signIn(text) {
  // Anything else is not a token, and `fetch` would throw rather than let the broker say so.
  sessionStorage.setItem(KEY, text.replace(/^.*#token=/s, "").replace(/[^!-~]/g, ""));
  redraw();
}

/** In every tab. */
export function signOut() {
  tabs.postMessage({ signOut: true });
  forgetToken("absent");
}

/** @param {typeof lack} why */
export function forgetToken(why) {
  sessionStorage.removeItem(KEY);
  lack = why;
  dispatchEvent(new Event("signout"));
  redraw();
}

/** @param {MouseEvent} event */
function expectNewTab({ type, ctrlKey, metaKey, shiftKey, target }) {
  const isPlainClick = type === "click" && !ctrlKey && !metaKey && !shiftKey;
  if (!isPlainClick && target instanceof Element && target.closest("a")) {
    givenUntil = Math.max(givenUntil, performance.now() + OPENING_MS);
  }
}

addEventListener("click", expectNewTab);
addEventListener("auxclick", expectNewTab);
addEventListener("contextmenu", expectNewTab);

tabs.onmessage = ({ data }) => {
  const mayGive = token() !== null && performance.now() < givenUntil;
  if (data.signOut) forgetToken("absent");
  else if (data.wanted && mayGive) tabs.postMessage({ token: token() });
  else if (data.token && token() === null && lack !== "refused") signIn(data.token);
};

if (token() === null) tabs.postMessage({ wanted: true });
setTimeout(() => {
  if (lack === "asking") lack = "absent";
  redraw();
}, PATIENCE_MS);
