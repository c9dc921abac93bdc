// What is shown without a token.

import { element } from "../core/dom.js";
import { signIn } from "../core/token.js";
import { textField } from "../parts/fields.js";
import { button, code, notice } from "../parts/widgets.js";

/** @param {boolean} wasRefused */
export function signInForm(wasRefused) {
  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(String(new FormData(event.target).get("token")));
  };
  return element(
    "form.card.sign-in",
    { onsubmit },
    element("h1", {}, "Sign in"),
    element(
      "p.muted",
      {},
      ["Run ", code("divvy dashboard"), " on the broker's machine, and open or paste the link."],
      " A token by itself works too.",
    ),
    textField("Link or token", "token", { type: "password", required: true }),
    element(
      "div",
      { role: "alert" },
      wasRefused && notice("bad", "The broker refused that token."),
    ),
    button("Sign in", "submit", { style: "solid.accent" }),
  );
}
