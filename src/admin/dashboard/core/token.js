// The token. It is in no cookie and not on disk: each tab keeps it, and gives it to a new one.

import { redraw } from "./dom.js";

const KEY = `divvy-token ${location.pathname}`;
/** How long a new tab waits for another to answer, before it shows the form. */
const PATIENCE_MS = 300;

/** Only pages of this origin can listen. The path tells brokers behind one proxy apart. */
const tabs = new BroadcastChannel(KEY);

/** @type {"asking" | "refused" | "absent"} */
let lack = "asking";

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
  redraw();
}

tabs.onmessage = ({ data }) => {
  if (data.signOut) forgetToken("absent");
  else if (data.wanted && token() !== null) tabs.postMessage({ token: token() });
  else if (data.token && token() === null && lack !== "refused") signIn(data.token);
};

if (token() === null) tabs.postMessage({ wanted: true });
setTimeout(() => {
  if (lack === "asking") lack = "absent";
  redraw();
}, PATIENCE_MS);
