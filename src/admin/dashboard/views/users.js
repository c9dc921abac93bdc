// The users that were added at run time. Those of the password file are not listed.

import { ApiError, call, nullIfNotFound } from "../core/api.js";
import { element } from "../core/dom.js";
import { mayRead } from "../core/rights.js";
import { href } from "../core/route.js";
import { questionButton } from "../parts/actions.js";
import { linesOf, textField } from "../parts/fields.js";
import { count, counted, since } from "../parts/format.js";
import { noMatch, pager, readPage, searchBox, searchText, table, toolbar } from "../parts/lists.js";
import { name } from "../parts/names.js";
import {
  card,
  empty,
  heading,
  notice,
  paragraph,
  part,
  secret,
  viewTabs,
} from "../parts/widgets.js";

/** @import { Page, SavedUser, User } from "../model.js" */
/** @import { Column } from "../parts/lists.js" */

/** @type {Column<User>[]} */
const COLUMNS = [
  {
    title: "User",
    cell: (user) => element("a", { href: href("user", { name: user.name }) }, name(user.name)),
  },
  { title: "Rights", cell: ({ acl }) => (acl ? counted(acl.length, "ACL line") : "the broker's") },
  { title: "Sessions", style: "number", cell: (user) => count(user.sessions) },
  { title: "Changed", style: "number", cell: (user) => `${since(user.changed_at)} ago` },
];

export function users() {
  const search = searchText();
  let total = "…";
  const list = part(() => {
    /** @type {Page<User>} */
    const page = readPage("users", { search });
    total = page.total === null ? "Those that match" : counted(page.total, "user");
    const [first] = page.items;
    if (first) {
      const position = [`${count(page.items.length)} from `, name(first.name), " on"];
      return [table(COLUMNS, page.items, (user) => user.name), pager(page, { position })];
    }
    return search
      ? noMatch()
      : empty("No users", "Those of the password file are not listed here.");
  });
  return [
    heading("Users", total, addButton()),
    card(null, null, accessTabs(), toolbar(searchBox("Search users")), list),
  ];
}

export function accessTabs() {
  return (
    mayRead("tokens") &&
    viewTabs("Users", [
      ["users", "MQTT users"],
      ["tokens", "API tokens"],
    ])
  );
}

export function passwordField() {
  const hint = { placeholder: "Leave empty to generate one", autocomplete: "new-password" };
  return textField("Password", "password", { type: "password", ...hint });
}

/** @param {User["acl"]} acl */
export function aclField(acl) {
  const placeholder = "topic devices/%u/#\nLeave empty for the broker's rules";
  return textField("ACL lines", "acl", { rows: 4, placeholder, defaultValue: acl?.join("\n") });
}

/** @param {Record<string, string>} form */
export function passwordIn({ password }) {
  return password ? { password } : { generate_password: true };
}

function addButton() {
  const body = () => [
    textField("Name", "name", { required: true }),
    passwordField(),
    aclField(null),
  ];
  /** @param {Record<string, string>} form */
  const run = async (form) => {
    const [name, lines] = [form.name?.trim() ?? "", linesOf(form.acl)];
    await refuseIfTaken(name);
    const acl = lines.length > 0 ? lines : null;
    return saveUser(name, { ...passwordIn(form), acl }, "Added the user");
  };
  const question = { title: "Add a user", body, verb: "Add", isHarmless: true, run };
  return questionButton("Add user…", () => question);
}

/**
 * Saving would replace that user's password and rights.
 * @param {string} name
 */
async function refuseIfTaken(name) {
  if (await call("GET", "user", { name }).catch(nullIfNotFound)) {
    throw new ApiError(409, "there is a user of this name already");
  }
}

/**
 * @param {string} user
 * @param {object} changes
 * @param {string} title What was done.
 */
export async function saveUser(user, changes, title) {
  /** @type {SavedUser} */
  const saved = await call("PUT", "user", { name: user }, { json: changes });
  const { password, closed_listeners: closed, open_listeners: open } = saved;
  const notes = [
    password !== null && [
      paragraph("The password of ", name(user), " is shown only now."),
      secret(password),
    ],
    closed.length > 0 &&
      notice("warning", `Anonymous clients are no longer let in on ${closed.join(", ")}.`),
    open.length > 0 &&
      notice("warning", `Anonymous clients are still let in on ${open.join(", ")}.`),
  ];
  return notes.some(Boolean) ? { title, body: () => notes } : `${title}.`;
}
