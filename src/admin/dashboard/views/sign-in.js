// What is shown without a token.

import { signIn } from "../api.js";
import { element } from "../dom.js";
import { refresh } from "../route.js";
import { code, notice } from "../widgets.js";

/** @param {boolean} wasRefused */
export function signInForm(wasRefused) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")));
    refresh();
  };
  const field = element("input", {
    name: "token",
    type: "password",
    autocomplete: "off",
    required: true,
  });
  return element(
    "form.card.sign-in",
    { onsubmit },
    element("h1", {}, "Sign in"),
    element(
      "p.muted",
      {},
      ["Run ", code("divvy dashboard"), " on the broker's machine and open the link, or paste "],
      [code("admin.token"), " from its data folder."],
    ),
    element("label", {}, "Token", field),
    wasRefused &&
      element("div", { role: "alert" }, notice("bad", "The broker refused that token.")),
    element("button.solid.accent", {}, "Sign in"),
  );
}
