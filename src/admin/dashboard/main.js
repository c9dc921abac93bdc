// Draws the view that the route names, inside the frame that all views share.

import { ApiError } from "./core/api.js";
import { element, redraw } from "./core/dom.js";
import { focus, keepingFocus } from "./core/focus.js";
import { follow, isLive, now } from "./core/live.js";
import { powers, mayRead } from "./core/rights.js";
import { currentPage, currentRoute, followRoute, href, restoreScroll } from "./core/route.js";
import { signOut, token, tokenLack } from "./core/token.js";
import { dialog, showOrHideDialog, toast } from "./parts/actions.js";
import { name as nameOf } from "./parts/names.js";
import { badge, part } from "./parts/widgets.js";
import { SECTIONS } from "./sections.js";
import { render } from "./vendor/preact.mjs";
import { signInForm } from "./views/sign-in.js";
import { ROLES } from "./views/tokens.js";

/** @import { Content } from "./core/dom.js" */

/** The old drawing stays this long while the new one loads, so that nothing flickers. */
const LOADING_GRACE_MS = 250;

/** @type {number | null} */
let loadingSince = null;
/** @type {string | null} */
let drawnPage = null;

function draw() {
  const { described, isComplete } = follow(token() === null ? signedOut : signedIn);
  if (!isComplete && loadingSince === null) setTimeout(redraw, LOADING_GRACE_MS + 1);
  loadingSince = isComplete ? null : (loadingSince ?? performance.now());
  if (loadingSince !== null && performance.now() < loadingSince + LOADING_GRACE_MS) return;

  keepingFocus(() => {
    render(described, document.body);
    showOrHideDialog();
  });
  const page = token() === null ? "" : currentPage();
  // Tells a screen reader, and starts the keyboard at the top of what is new.
  if (drawnPage !== null && page !== drawnPage) focus(document.querySelector("main"));
  drawnPage = page;
  restoreScroll(isComplete);
}

function signedOut() {
  document.title = "Sign in · divvy";
  const form = tokenLack() !== "asking" && signInForm(tokenLack() === "refused");
  return [masthead(), element("main", { tabindex: -1 }, form)];
}

function signedIn() {
  /** @type {Content} */
  let tabs = null;
  /** @type {string | false} */
  let limits = false;
  /** @type {Content} */
  let place = null;
  const view = part(() => {
    // Nothing is shown before the broker has said what the token may do, and what time it is.
    const { role, node } = powers();
    now();
    const sections = SECTIONS.filter(({ path }) => mayRead(path));
    const route = currentRoute();
    const name = route.view || firstView(sections[0]);
    const section = sections.find(({ views }) => Object.hasOwn(views, name));
    document.title = section ? `${section.title} · divvy` : "divvy";
    limits = role !== "admin" && ROLES[role];
    place = node && element("span.muted", {}, "Node ", nameOf(node));
    tabs = sections.map((it) => {
      const current = it === section ? "page" : null;
      return element("a", { href: href(firstView(it)), "aria-current": current }, it.title);
    });
    return (section?.views[name] ?? nowhere)(route.query);
  });
  const trouble = "The broker does not answer. What you see may be out of date.";
  return [
    masthead(
      element("nav", { "aria-label": "Sections" }, tabs),
      element(
        "div.session",
        {},
        place,
        limits && badge(limits),
        badge(isLive() ? "live" : "no answer"),
        element("button.quiet", { onclick: signOut }, "Sign out"),
      ),
    ),
    element("div.trouble", { role: "alert" }, !isLive() && trouble),
    element(isLive() ? "main" : "main.stale", { key: currentPage(), tabindex: -1 }, view),
    dialog(),
    toast(),
  ];
}

/** @param {(typeof SECTIONS)[number] | undefined} section */
function firstView(section) {
  return Object.keys(section?.views ?? {})[0] ?? "";
}

/** @param {Content[]} content */
function masthead(...content) {
  const logo = element("img", { src: "icon.svg", alt: "", width: 26, height: 26 });
  return element("header.masthead", {}, element("a.brand", { href: "#/" }, logo, "divvy"), content);
}

/** @returns {Content} */
function nowhere() {
  throw new ApiError(404, "the dashboard has no such page, or none for this token");
}

document.body.replaceChildren();
addEventListener("redraw", draw);
followRoute();
