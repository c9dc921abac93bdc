// An answer that does not end: one JSON object on each line.

import { ApiError, request } from "./api.js";
import { redraw } from "./dom.js";

/** @import { Query } from "./api.js" */

const KEPT = 200;
const REDRAW_PAUSE_MS = 200;

/** @template Item */
export class Feed {
  /** @type {{ number: number, item: Item }[]} */
  #latest = [];
  #count = 0;
  /** @type {string | null} */
  #ending = null;
  #isOpen = false;
  #controller = new AbortController();

  /**
   * @param {string} path
   * @param {Query} query
   */
  constructor(path, query) {
    const ticks = setInterval(redraw, REDRAW_PAUSE_MS);
    this.#follow(path, query)
      .catch((error) => (error instanceof ApiError ? error.message : "The connection was lost."))
      .then((ending) => {
        this.#ending = this.#controller.signal.aborted ? "" : ending;
        clearInterval(ticks);
        redraw();
      });
  }

  /** Newest first. */
  get latest() {
    return this.#latest.toReversed();
  }

  get count() {
    return this.#count;
  }

  /** Whether nothing that happens from now on is missed. */
  get isOpen() {
    return this.#isOpen && this.#ending === null;
  }

  /** Why it is over: `null` if it is not, and empty if it was stopped. */
  get ending() {
    return this.#ending;
  }

  stop() {
    this.#controller.abort();
  }

  /**
   * @param {string} path
   * @param {Query} query
   */
  async #follow(path, query) {
    const response = await request("GET", path, query, { signal: this.#controller.signal });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    this.#isOpen = true;
    let unfinished = "";
    for (let piece; (piece = (await reader?.read())?.value) !== undefined;) {
      const all = (unfinished + piece).split("\n");
      unfinished = all.pop() ?? "";
      const lines = all.filter((line) => line.trim() !== "");
      this.#count += Math.max(lines.length - KEPT, 0);
      const added = lines
        .slice(-KEPT)
        .map((line) => ({ number: ++this.#count, item: JSON.parse(line) }));
      this.#latest = [...this.#latest, ...added].slice(-KEPT);
    }
    return "The broker ended it.";
  }
}
