// The dashboard's views, by the name that they have in a route.

import { bans } from "./views/bans.js";
import { bridge } from "./views/bridges.js";
import { client } from "./views/client.js";
import { clients } from "./views/clients.js";
import { farewells } from "./views/farewells.js";
import { group } from "./views/group.js";
import { groups } from "./views/groups.js";
import { overview } from "./views/overview.js";
import { retained } from "./views/retained.js";
import { scheduled } from "./views/scheduled.js";
import { tokens } from "./views/tokens.js";
import { trace } from "./views/trace.js";
import { user } from "./views/user.js";
import { users } from "./views/users.js";

/** @import { Content } from "./core/dom.js" */
/** @import { Parameters } from "./core/route.js" */

const departures = () => farewells("departures");
const refusals = () => farewells("refusals");

/**
 * The first view of a section is the one that its tab leads to. A token that may not read the
 * section's `path` has no such tab.
 * @type {{ title: string, path: string, views: Record<string, (query: Parameters) => Content> }[]}
 */
export const SECTIONS = [
  { title: "Overview", path: "status", views: { "": overview, bridge } },
  { title: "Groups", path: "groups", views: { groups, group } },
  {
    title: "Clients",
    path: "clients",
    views: { clients, client, departures, refusals, bans, trace },
  },
  { title: "Retained", path: "retained", views: { retained } },
  { title: "Scheduled", path: "scheduled", views: { scheduled } },
  { title: "Users", path: "users", views: { users, user, tokens } },
];
