// Who is kept out.

import { call } from "../core/api.js";
import { questionButton } from "../parts/actions.js";
import { choiceField, fieldRow, textField } from "../parts/fields.js";
import { NONE, counted, since, until, words } from "../parts/format.js";
import {
  actionColumn,
  noMatch,
  pager,
  readPage,
  searchBox,
  searchText,
  table,
  toolbar,
} from "../parts/lists.js";
import { name } from "../parts/names.js";
import { card, empty, heading, paragraph, part } from "../parts/widgets.js";
import { clientTabs } from "./client-tabs.js";

/** @import { Ban, Page } from "../model.js" */
/** @import { Column } from "../parts/lists.js" */

/** @type {Column<Ban>[]} */
const COLUMNS = [
  { title: "Banned", cell: (ban) => name(ban.value) },
  { title: "Kind", cell: (ban) => words(ban.kind) },
  { title: "Since", cell: (ban) => `${since(ban.added_at)} ago` },
  { title: "Ends", cell: ({ expires_at }) => (expires_at === null ? "never" : until(expires_at)) },
  { title: "Reason", style: "prose", cell: (ban) => ban.reason ?? NONE },
];

export function bans() {
  const search = searchText();
  const list = part(() => {
    /** @type {Page<Ban>} */
    const page = readPage("bans", { search });
    if (page.items.length === 0) {
      return search
        ? noMatch()
        : empty("No bans", "A ban keeps out a client id, a user or a network.");
    }
    const columns = [...COLUMNS, ...actionColumn(liftButton)];
    return [table(columns, page.items, (ban) => `${ban.kind} ${ban.value}`), pager(page)];
  });
  return [
    heading("Clients", "Who is kept out", banButton()),
    card(null, null, clientTabs(), toolbar(searchBox("Search bans")), list),
  ];
}

/** @param {{ kind: Ban["kind"], value: string }} [target] Without one, the form asks. */
export function banButton(target) {
  const body = () => [
    paragraph(target ? name(target.value) : "Whoever matches", " is disconnected, and kept out."),
    !target &&
      fieldRow(
        choiceField("Kind", "kind", [
          ["client", "Client id"],
          ["user", "User"],
          ["network", "Network"],
        ]),
        textField("Name or network", "value", { required: true }),
      ),
    choiceField("Duration", "duration", [
      ["1h", "An hour"],
      ["1d", "A day"],
      ["7d", "A week"],
      ["", "Until it is lifted"],
    ]),
    textField("Reason", "reason"),
  ];
  /** @param {Record<string, string>} form */
  const run = async ({ duration, reason, ...form }) => {
    const { kind = "", value } = target ?? { kind: form.kind, value: form.value?.trim() };
    const query = { [kind]: value, duration: duration || null, reason: reason?.trim() || null };
    const { disconnected } = await call("PUT", "ban", query);
    return `Added the ban, and disconnected ${counted(disconnected, "client")}.`;
  };
  const question = {
    title: target ? `Ban this ${target.kind}?` : "Add a ban",
    body,
    verb: "Ban",
    run,
  };
  return questionButton(target ? "Ban…" : "Add ban…", () => question);
}

/** @param {Ban} ban */
function liftButton({ kind, value }) {
  const run = async () => {
    await call("DELETE", "ban", { [kind]: value });
    return "Lifted the ban.";
  };
  const body = () => paragraph(`This ban no longer keeps out the ${kind} `, name(value), ".");
  const question = { title: "Lift this ban?", body, verb: "Lift", isHarmless: true, run };
  return questionButton("Lift", () => question);
}
