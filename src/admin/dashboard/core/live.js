// What the page shows of the broker, kept fresh.
//
// A view is a plain function that `read`s what it needs. Whatever the last drawing has read is
// asked for again every second, and all else is forgotten, so nothing from an earlier view or
// search can come back as if it were new.

import { ApiError, call, nullIfNotFound, queryString } from "./api.js";
import { redraw } from "./dom.js";

/** @import { Query } from "./api.js" */

const INTERVAL_MS = 1000;
const LATE_AFTER_MS = 1500;
const TIMEOUT_MS = 30_000;
/** What is slow to load waits this many times as long, to spare the broker. */
const BACKOFF_FACTOR = 5;
const MAX_PAUSE_MS = 15_000;
/** Every drawing reads it. It costs the broker nothing, so it is never excused for being slow. */
const HEARTBEAT = "time";

/** Thrown by `read` while there is no answer yet. */
export class Pending extends Error {}

/** One request, and the latest answer to it. */
class Source {
  #path;
  #query;
  /** @type {{ value: any, at: number } | ApiError | undefined} */
  #answer;
  #hasFailed = false;
  /** @type {{ since: number, controller: AbortController } | null} */
  #underWay = null;
  #tookMs = 0;
  #dueAt = 0;

  /**
   * @param {string} path
   * @param {Query} query
   */
  constructor(path, query) {
    this.#path = path;
    this.#query = query;
    this.load();
  }

  get answer() {
    if (this.#answer instanceof ApiError) throw this.#answer;
    return this.#answer;
  }

  get isPending() {
    return this.#answer === undefined;
  }

  get isInTrouble() {
    const waitedMs = this.#underWay ? performance.now() - this.#underWay.since : 0;
    const isExcused = this.isPending && this.#path !== HEARTBEAT;
    return this.#hasFailed || (!isExcused && waitedMs > LATE_AFTER_MS + 2 * this.#tookMs);
  }

  loadIfDue() {
    if (!this.#underWay && this.#dueAt <= performance.now()) this.load();
  }

  async load() {
    this.stop();
    const [since, controller] = [performance.now(), new AbortController()];
    this.#underWay = { since, controller };
    const signal = AbortSignal.any([controller.signal, AbortSignal.timeout(TIMEOUT_MS)]);
    const outcome = await call("GET", this.#path, this.#query, { signal }).catch((error) => error);
    if (controller.signal.aborted) return;
    const at = performance.now();
    this.#underWay = null;
    this.#hasFailed = outcome instanceof Error && !(outcome instanceof ApiError);
    if (!this.#hasFailed) {
      this.#answer = outcome instanceof ApiError ? outcome : { value: outcome, at };
      if (this.#path !== HEARTBEAT) this.#pace(since, at - since);
      // The time went on waiting for a leader, and not on work.
      if (outcome instanceof ApiError && outcome.isPassing) this.#dueAt = 0;
    }
    redraw();
  }

  /**
   * @param {number} since
   * @param {number} tookMs
   */
  #pace(since, tookMs) {
    // One slow answer may have been a pause of the broker, and not the cost of the request.
    this.#dueAt = since + Math.min(BACKOFF_FACTOR * Math.min(tookMs, this.#tookMs), MAX_PAUSE_MS);
    this.#tookMs = tookMs;
  }

  stop() {
    this.#underWay?.controller.abort();
  }
}

/** @type {Map<string, Source>} */
let sources = new Map();
/** @type {Map<string, Source>} */
let ofLastDrawing = new Map();

/**
 * @param {string} path
 * @param {Query} query
 */
function source(path, query = {}) {
  const key = `${path}?${queryString(query)}`;
  const found = sources.get(key) ?? ofLastDrawing.get(key) ?? new Source(path, query);
  sources.set(key, found);
  return found;
}

/**
 * The latest answer, or `undefined` before the first. Throws if that was a refusal.
 * @param {string} path
 * @param {Query} [query]
 */
export function peek(path, query) {
  return source(path, query).answer?.value;
}

/**
 * Like `peek`, for a view that cannot be drawn without the answer.
 * @param {string} path
 * @param {Query} [query]
 * @returns {any} One of the types in model.js.
 */
export function read(path, query) {
  const value = peek(path, query);
  if (value === undefined) throw new Pending();
  return value;
}

/**
 * What `get` reads, or `null` if there is no such thing.
 * @param {() => any} get
 */
export function orNull(get) {
  try {
    return get();
  } catch (error) {
    return nullIfNotFound(error);
  }
}

/**
 * Runs `describe`, and from then on keeps fresh what that has read.
 * @template Result
 * @param {() => Result} describe
 */
export function follow(describe) {
  [ofLastDrawing, sources] = [sources, new Map()];
  const described = describe();
  for (const [key, old] of ofLastDrawing) if (!sources.has(key)) old.stop();
  ofLastDrawing.clear();
  return { described, isComplete: ![...sources.values()].some((it) => it.isPending) };
}

/** The time by the broker's clock. The browser's may be far off. */
export function now() {
  const { answer } = source(HEARTBEAT);
  if (!answer) throw new Pending();
  return answer.value.time + (performance.now() - answer.at);
}

/** Whether the broker answers, and nothing on the page is older than it seems. */
export function isLive() {
  source(HEARTBEAT);
  return ![...ofLastDrawing.values(), ...sources.values()].some((it) => it.isInTrouble);
}

/** Asks for everything again, as after a change. */
export async function refresh() {
  await Promise.all([...sources.values()].map((it) => it.load()));
}

setInterval(() => {
  if (document.hidden) return;
  sources.forEach((it) => it.loadIfDue());
  redraw();
}, INTERVAL_MS);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
