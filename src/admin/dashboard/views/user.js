// One user: its rights, its sessions and what it takes of its quotas.

import { call } from "../core/api.js";
import { element } from "../core/dom.js";
import { read } from "../core/live.js";
import { mayRead } from "../core/rights.js";
import { href, replace } from "../core/route.js";
import { questionButton } from "../parts/actions.js";
import { flagField, linesOf } from "../parts/fields.js";
import { count, counted, moment, size } from "../parts/format.js";
import { longName, name, wholeName } from "../parts/names.js";
import { card, facts, heading, paragraph, part } from "../parts/widgets.js";
import { banButton } from "./bans.js";
import { aclField, passwordField, passwordIn, saveUser } from "./users.js";

/** @import { Parameters } from "../core/route.js" */
/** @import { Quotas, User } from "../model.js" */

/** @param {Parameters} query */
export function user(query) {
  /** @type {User} */
  const user = read("user", { name: query.name });
  const { name: id, acl } = user;
  const sessions = counted(user.sessions, "session");
  const lines = acl?.length
    ? acl.map((line) => element("div", {}, wholeName(line)))
    : "None, so it may do nothing.";
  return [
    heading(
      name(id),
      `Changed ${moment(user.changed_at)}`,
      passwordButton(id),
      aclButton(user),
      mayRead("bans") && banButton({ kind: "user", value: id }),
      removeButton(id),
    ),
    longName(id),
    element(
      "div.columns",
      {},
      card(
        "Account",
        null,
        facts([
          [
            "Sessions",
            mayRead("clients")
              ? element("a", { href: href("clients", { user: id }) }, sessions)
              : sessions,
          ],
          ["ACL lines", acl ? lines : "None of its own, so the broker's rules apply."],
        ]),
      ),
      mayRead("quota") &&
        card(
          "Quotas",
          null,
          part(() => quotas(id)),
        ),
    ),
  ];
}

/** @param {string} user */
function quotas(user) {
  /** @type {Quotas} */
  const all = read("quota", { user });
  /** @param {keyof Quotas} kind */
  const usage = (kind, format = count) => {
    const { used, max } = all[kind];
    return max === null ? format(used) : `${format(used)} of ${format(max)}`;
  };
  return facts([
    ["Connections", usage("connections")],
    ["Sessions", usage("sessions")],
    ["Groups", usage("groups")],
    ["Retained", usage("retained_bytes", size)],
    ["Stored", usage("stored_bytes", size)],
  ]);
}

/** @param {string} id */
function passwordButton(id) {
  return questionButton("Set password…", () => ({
    title: "Set a new password",
    body: () => [paragraph("The old password of ", name(id), " stops working."), passwordField()],
    verb: "Set",
    run: (form) => saveUser(id, passwordIn(form), "Set the password"),
  }));
}

/** @param {User} user */
function aclButton({ name: id, acl }) {
  // Without the box, saving a user that may do nothing would give it the broker's rules.
  const body = () => [
    aclField(acl),
    flagField("Allow nothing if there are no lines", "closed", acl?.length === 0),
  ];
  /** @param {Record<string, string>} form */
  const run = (form) => {
    const lines = linesOf(form.acl);
    return saveUser(
      id,
      { acl: lines.length > 0 || form.closed ? lines : null },
      "Saved the rights",
    );
  };
  const question = { title: "Edit the rights", body, verb: "Save", isHarmless: true, run };
  return questionButton("Edit rights…", () => question);
}

/** @param {string} id */
function removeButton(id) {
  const body = () => {
    const sessions = counted(read("user", { name: id }).sessions, "session");
    return paragraph(
      name(id),
      ` can no longer log in, and loses ${sessions} with all that waits there.`,
    );
  };
  const run = async () => {
    const { count } = await call("DELETE", "user", { name: id });
    replace(href("users"));
    return `Removed the user, and ended ${counted(count, "session")}.`;
  };
  const question = { title: "Remove this user?", body, verb: "Remove", run };
  return questionButton("Remove", () => question, { style: "bad" });
}
