// API tokens with less power than the one in admin.token.

import { call } from "../core/api.js";
import { questionButton } from "../parts/actions.js";
import { choiceField, textField } from "../parts/fields.js";
import { since } from "../parts/format.js";
import { actionColumn, pager, readPage, table } from "../parts/lists.js";
import { name } from "../parts/names.js";
import { card, empty, heading, paragraph, part, secret } from "../parts/widgets.js";
import { accessTabs } from "./users.js";

/** @import { Page, Token } from "../model.js" */
/** @import { Column } from "../parts/lists.js" */

export const ROLES = { read: "Read only", users: "Users only" };

/** @type {Column<Token>[]} */
const COLUMNS = [
  { title: "Token", cell: (token) => name(token.name) },
  { title: "Role", cell: (token) => ROLES[token.role] },
  { title: "Added", cell: (token) => `${since(token.added_at)} ago` },
];

export function tokens() {
  const list = part(() => {
    /** @type {Page<Token>} */
    const page = readPage("tokens");
    if (page.items.length === 0) {
      return empty("No tokens", "Give one to a wall display, or to a service that adds users.");
    }
    const columns = [...COLUMNS, ...actionColumn(removeButton)];
    return [table(columns, page.items, (token) => token.name), pager(page)];
  });
  return [
    heading("Users", "API tokens with less power", addButton()),
    card(null, null, accessTabs(), list),
  ];
}

function addButton() {
  const body = () => [
    textField("Name", "name", { required: true }),
    choiceField("Role", "role", Object.entries(ROLES)),
  ];
  /** @param {Record<string, string>} form */
  const run = async (form) => {
    const { token } = await call("PUT", "token", { ...form, name: form.name?.trim() });
    return {
      title: "Added the token",
      body: () => [paragraph("It is shown only now."), secret(token)],
    };
  };
  const question = { title: "Add a token", body, verb: "Add", isHarmless: true, run };
  return questionButton("Add token…", () => question);
}

/** @param {Token} token */
function removeButton(token) {
  const run = async () => {
    await call("DELETE", "token", { name: token.name });
    return "Removed the token.";
  };
  const body = () => paragraph("Whatever uses ", name(token.name), " is refused from now on.");
  const question = { title: "Remove this token?", body, verb: "Remove", run };
  return questionButton("Remove", () => question, { style: "bad" });
}
