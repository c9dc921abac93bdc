// Buttons that change the broker: the question before, and the report after.

import { ApiError, call } from "../core/api.js";
import { element, redraw } from "../core/dom.js";
import { focus } from "../core/focus.js";
import { isLive, refresh } from "../core/live.js";
import { mayChange } from "../core/rights.js";
import { button, controls, notice, part } from "./widgets.js";

/** @import { Query } from "../core/api.js" */
/** @import { Content } from "../core/dom.js" */
/** @import { Selected } from "../model.js" */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {() => Content} body Drawn again and again, so it may read live figures.
 * @property {string} verb
 * @property {boolean} [isHarmless]
 * @property {(form: Record<string, string>) => Promise<string | Receipt>} run Says what it did.
 *
 * @typedef {{ title: string, body: () => Content }} Receipt Stays until it is closed.
 * @typedef {{ disabled?: boolean, style?: string, tabindex?: number }} Look
 */

const TOAST_MS = 6000;
const NO_ANSWER = "The broker did not answer, so it may or may not have done this.";

/** @type {Question | Receipt | null} */
let shown = null;
/** Why the last answer to the question failed. */
let complaint = "";
/** One action at a time, until the page shows what came of it. */
let isBusy = false;
let report = { text: "", tone: "", until: 0 };

// A receipt may hold a password, which is not for whoever signs in next.
for (const event of ["arrive", "signout"]) addEventListener(event, () => (shown = null));

/**
 * @param {string} label
 * @param {() => Promise<string>} run Says what it did.
 * @param {Look} [look]
 */
export function changeButton(label, run, look = {}) {
  return actionButton(label, look, async () => tell(await run(), ""));
}

/**
 * @param {string} label
 * @param {() => Question | Promise<Question>} prepare
 * @param {Look} [look]
 */
export function questionButton(label, prepare, look = {}) {
  return actionButton(label, look, async () => {
    const [place, question] = [location.hash, await prepare()];
    if (place === location.hash) [shown, complaint] = [question, ""];
  });
}

/**
 * Counts some messages. A change that names the selection touches those and no later ones.
 * @param {string} list
 * @param {Query} query
 * @returns {Promise<Selected>}
 */
export async function select(list, query) {
  const selected = await call("POST", `${list}/selection`, query);
  if (selected.count === 0) throw new ApiError(404, "there is no such message now");
  return selected;
}

/**
 * @param {string} label
 * @param {Look} look
 * @param {() => Promise<void>} work
 */
function actionButton(label, { disabled = false, ...look }, work) {
  const act = () => perform(work, (cause) => tell(cause, "bad"));
  return (
    mayChange() && button(label, act, { ...look, disabled: disabled || !canAct(), once: true })
  );
}

function canAct() {
  return !isBusy && isLive();
}

/**
 * @param {() => Promise<void>} work
 * @param {(cause: string) => void} fail
 */
async function perform(work, fail) {
  // Not `canAct`: a button that still looks ready must not swallow its press.
  if (isBusy) return;
  isBusy = true;
  redraw();
  await work().catch((error) => fail(error instanceof ApiError ? error.message : NO_ANSWER));
  if (!shown) await refresh();
  isBusy = false;
  redraw();
}

/**
 * @param {string} text
 * @param {string} tone
 */
export function tell(text, tone) {
  report = { text, tone, until: performance.now() + TOAST_MS };
  redraw();
}

export function toast() {
  const text = performance.now() < report.until && report.text;
  return element(`div.toast.${report.tone}`, { role: "status" }, text);
}

function close() {
  shown = null;
  redraw();
}

export function dialog() {
  /** @param {Event & { target: HTMLDialogElement }} event */
  const onclose = ({ target }) => target.open || close();
  const attributes = { "aria-labelledby": "question", oncancel: close, onclose };
  return element("dialog", attributes, shown && form(shown));
}

/** For after each drawing, since no attribute makes a dialog modal. */
export function showOrHideDialog() {
  const box = document.querySelector("dialog");
  if (shown && !box?.open) box?.showModal();
  if (!shown && box?.open) box.close();
}

/**
 * For a receipt that replaces its question. A dialog that opens does this by itself.
 * @param {HTMLElement | null} form
 */
function takeFocus(form) {
  focus(form?.querySelector("input, button"));
}

/** @param {Question | Receipt} content */
function form(content) {
  const question = "run" in content ? content : null;
  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const fields = [...new FormData(event.target)].map(([name, value]) => [name, String(value)]);
    if (question) answer(question, Object.fromEntries(fields));
  };
  const trouble = complaint || (question && !isLive() && "The broker does not answer.");
  const style = question?.isHarmless ? "solid.accent" : "solid.bad";
  return element(
    "form",
    { key: content.title, ref: takeFocus, onsubmit },
    element("h2", { id: "question" }, content.title),
    part(content.body),
    element("div", { role: "alert" }, trouble && notice("bad", trouble)),
    controls(
      button(question && !isBusy ? "Cancel" : "Close", close, { once: true }),
      question && button(question.verb, "submit", { style, disabled: !canAct(), once: true }),
    ),
  );
}

/**
 * @param {Question} question
 * @param {Record<string, string>} fields
 */
function answer(question, fields) {
  const work = async () => {
    complaint = "";
    const outcome = await question.run(fields);
    shown = typeof outcome === "string" ? null : outcome;
    if (typeof outcome === "string") tell(outcome, "");
  };
  perform(work, (cause) => (shown === question ? (complaint = cause) : tell(cause, "bad")));
}
