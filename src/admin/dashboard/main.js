// Draws the view that the route names, again and again while the page is in sight.

import { ApiError, isSignedIn, signIn, signOut } from "./api.js";
import { byId, element, patch } from "./dom.js";
import { currentRoute, href, refresh } from "./route.js";
import { client } from "./views/client.js";
import { clients } from "./views/clients.js";
import { group } from "./views/group.js";
import { groups } from "./views/groups.js";
import { overview } from "./views/overview.js";
import { retained } from "./views/retained.js";
import { signInForm } from "./views/sign-in.js";
import { badge, card, empty } from "./widgets.js";

/** @import { Content } from "./dom.js" */
/** @import { Route } from "./route.js" */
/** @typedef {(query: Route["query"]) => Promise<Content>} View */

/**
 * The first view of a section is the one that its tab leads to.
 * @type {{ title: string, views: Record<string, View> }[]}
 */
const SECTIONS = [
  { title: "Overview", views: { "": overview } },
  { title: "Groups", views: { groups, group } },
  { title: "Clients", views: { clients, client } },
  { title: "Retained", views: { retained } },
];

const INTERVAL_MS = 1000;
/** A view that is slow to load waits this many times as long, to spare the broker. */
const BACKOFF_FACTOR = 5;
const MAX_INTERVAL_MS = 10_000;

const main = byId("view");
let timer = 0;
/** Counts the loads, so that a slow one cannot draw over a later one. */
let latestLoad = 0;
/** @type {string | null} */
let drawnView = null;

async function tick() {
  clearTimeout(timer);
  const [load, started, route] = [++latestLoad, performance.now(), currentRoute()];
  if (!isSignedIn()) return drawSignIn(false);

  const section = SECTIONS.find(({ views }) => Object.hasOwn(views, route.view));
  const view = section?.views[route.view] ?? nowhere;
  const outcome = await view(route.query).catch((/** @type {Error} */ error) => error);
  if (load !== latestLoad) return;
  if (outcome instanceof ApiError && outcome.status === 401) return drawSignIn(true);

  const isReachable = !(outcome instanceof Error) || outcome instanceof ApiError;
  drawFrame(section?.title, isReachable);
  if (outcome instanceof ApiError) draw(route.view, explain(outcome));
  else if (!(outcome instanceof Error)) draw(route.view, outcome);
  else if (drawnView !== route.view) draw(route.view, null);
  if (!isReachable) console.warn(outcome);

  const pause = Math.max(INTERVAL_MS, (performance.now() - started) * BACKOFF_FACTOR);
  if (!document.hidden) timer = setTimeout(tick, Math.min(pause, MAX_INTERVAL_MS));
}

/**
 * @param {string} view
 * @param {Content} content
 */
function draw(view, content) {
  if (view !== drawnView) {
    main.replaceChildren();
    // Tells a screen reader, and starts the keyboard at the top of what is new.
    if (drawnView !== null) main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  drawnView = view;
  patch(main, content);
}

/**
 * @param {string | undefined} current The section's title.
 * @param {boolean} isReachable
 */
function drawFrame(current, isReachable) {
  const tabs = SECTIONS.map(({ title, views }) => {
    const attributes = { href: href(Object.keys(views)[0] ?? "") };
    return element("a", { ...attributes, "aria-current": title === current && "page" }, title);
  });
  const onclick = () => {
    signOut();
    refresh();
  };
  const trouble = "The broker does not answer, so these figures may be old. Trying again…";
  document.title = current ? `${current} · divvy` : "divvy";
  patch(byId("sections"), tabs);
  patch(byId("session"), [
    badge(isReachable ? "live" : "unreachable"),
    element("button.quiet", { onclick }, "Sign out"),
  ]);
  patch(byId("trouble"), !isReachable && trouble);
  main.classList.toggle("stale", !isReachable);
}

/** @param {boolean} wasRefused */
function drawSignIn(wasRefused) {
  signOut();
  for (const id of ["sections", "session", "trouble"]) patch(byId(id), null);
  document.title = "Sign in · divvy";
  main.classList.remove("stale");
  draw("sign-in", signInForm(wasRefused));
}

/** @param {ApiError} error */
function explain({ status, message }) {
  return card(null, null, empty(status === 404 ? "Not found" : "This cannot be shown", message));
}

/** @type {View} */
async function nowhere() {
  throw new ApiError(404, "the dashboard has no such page");
}

function arrive() {
  const token = /^#token=(.*)$/.exec(location.hash)?.[1];
  if (token !== undefined) {
    signIn(token);
    // Out of the address bar, where it would be copied, bookmarked or seen.
    history.replaceState(null, "", href(""));
  }
  refresh();
}

addEventListener("refresh", tick);
addEventListener("hashchange", arrive);
document.addEventListener("visibilitychange", refresh);
arrive();
