// The dashboard's views, by the name that they have in a route.

import { bridge } from "./views/bridges.js";
import { client } from "./views/client.js";
import { clients } from "./views/clients.js";
import { group } from "./views/group.js";
import { groups } from "./views/groups.js";
import { overview } from "./views/overview.js";
import { retained } from "./views/retained.js";
import { scheduled } from "./views/scheduled.js";

/** @import { Content } from "./core/dom.js" */
/** @import { Parameters } from "./core/route.js" */

/**
 * The first view of a section is the one that its tab leads to.
 * @type {{ title: string, views: Record<string, (query: Parameters) => Content> }[]}
 */
export const SECTIONS = [
  { title: "Overview", views: { "": overview, bridge } },
  { title: "Groups", views: { groups, group } },
  { title: "Clients", views: { clients, client } },
  { title: "Retained", views: { retained } },
  { title: "Scheduled", views: { scheduled } },
];
