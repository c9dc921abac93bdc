// Buttons that change the broker: the question before, and the report after.

import { ApiError } from "./api.js";
import { byId, element, patch } from "./dom.js";
import { refresh } from "./route.js";
import { controls } from "./widgets.js";

/** @import { Content } from "./dom.js" */

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {() => Promise<string>} run Resolves to a sentence that says what it did.
 * @property {{ title: string, detail: Content }} [question] For what cannot be undone.
 * @property {boolean} [disabled]
 */

const TOAST_MS = 5000;
let toastTimer = 0;

/** @param {Action} action */
export function actionButton(action) {
  const attributes = { disabled: action.disabled ?? false, onclick: () => perform(action) };
  return element(action.question ? "button.bad" : "button", attributes, action.label);
}

/** @param {Action} action */
async function perform({ label, run, question }) {
  if (question && !(await ask(question.title, question.detail, label))) return;
  try {
    toast(await run(), "");
  } catch (error) {
    toast(error instanceof ApiError ? error.message : "The broker did not answer.", "bad");
  }
  refresh();
}

/**
 * @param {string} title
 * @param {Content} detail
 * @param {string} label
 * @returns {Promise<boolean>}
 */
function ask(title, detail, label) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("question"));
  dialog.replaceChildren(
    element("h2", { id: "question-title" }, title),
    element("p", {}, detail),
    controls(
      element("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      element("button.solid.bad", { onclick: () => dialog.close("yes") }, label),
    ),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

/**
 * @param {string} text
 * @param {string} tone
 */
function toast(text, tone) {
  const box = byId("toast");
  box.className = tone;
  patch(box, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => patch(box, null), TOAST_MS);
}
