// The packets of one client, or about some topics, as they pass.

import { element } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { currentRoute, href, replace } from "../core/route.js";
import { token } from "../core/token.js";
import { textField } from "../parts/fields.js";
import { NONE, count, timeOfDay } from "../parts/format.js";
import { table } from "../parts/lists.js";
import { name, wholeName } from "../parts/names.js";
import { button, card, empty, heading, notice } from "../parts/widgets.js";
import { clientTabs } from "./client-tabs.js";

/** @import { Parameters } from "../core/route.js" */
/** @import { TraceLine } from "../model.js" */
/** @import { Column } from "../parts/lists.js" */

const ARROWS = { in: "→ broker", out: "← broker" };

/** @type {Column<{ number: number, item: TraceLine }>[]} */
const COLUMNS = [
  { title: "Time", cell: ({ item }) => timeOfDay(item.time) },
  { title: "Client", cell: ({ item: { client_id: id } }) => (id === null ? NONE : name(id)) },
  { title: "Way", cell: ({ item: { direction } }) => (direction ? ARROWS[direction] : NONE) },
  {
    title: "Packet",
    cell: ({ item }) => element(item.direction ? "strong" : "span.toned.warning", {}, item.kind),
  },
  { title: "Fields", style: "prose", cell: ({ item }) => fields(item) },
];

/** @type {{ address: string, feed: Feed<TraceLine> } | null} */
let running = null;

addEventListener("redraw", () => {
  if (running?.address !== location.hash || token() === null) forget();
});

function forget() {
  running?.feed.stop();
  running = null;
}

/** @param {Parameters} query */
export function trace({ client, topic }) {
  if ((client || topic) && running?.address !== location.hash) {
    forget();
    running = { address: location.hash, feed: new Feed("trace", { client, topic }) };
  }
  const feed = client || topic ? running?.feed : undefined;
  return [
    heading("Clients", "Packets as they pass, newest first"),
    feed?.ending && notice("bad", `The trace is not running. ${feed.ending}`),
    card(null, null, clientTabs(), form(feed), packets(feed)),
  ];
}

/** @param {Feed<TraceLine> | undefined} feed */
function form(feed) {
  const { query } = currentRoute();
  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const given = new FormData(event.target);
    forget();
    replace(
      href("trace", {
        client: String(given.get("client")),
        topic: String(given.get("topic")).trim(),
      }),
    );
  };
  return element(
    "form.toolbar",
    { onsubmit },
    textField("Client id", "client", { defaultValue: query.client }),
    textField("Topic filter", "topic", { defaultValue: query.topic }),
    button("Start", "submit", { style: "solid.accent" }),
    button("Stop", () => feed?.stop(), { disabled: feed?.ending !== null }),
  );
}

/** @param {Feed<TraceLine> | undefined} feed */
function packets(feed) {
  if (!feed) return empty("Nothing is traced", "Give a client id, a topic filter or both.");
  const { latest } = feed;
  if (latest.length === 0) {
    return feed.isOpen ? empty("Listening", "No packet has passed yet.") : empty("No packets");
  }
  const tally = `${feed.isOpen ? "Listening" : "Stopped"}. The latest ${latest.length} of ${count(feed.count)}.`;
  return [table(COLUMNS, latest, ({ number }) => String(number)), element("footer", {}, tally)];
}

/** @param {TraceLine} line */
function fields(line) {
  return Object.entries(line.fields).map(([key, value]) =>
    element(
      "span.pair",
      {},
      element("span.muted", {}, `${key} `),
      wholeName([value].flat().join(", ")),
    ),
  );
}
