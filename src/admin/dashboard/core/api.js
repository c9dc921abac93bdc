// Calls to the broker.

import { forgetToken, token } from "./token.js";

/**
 * `null` and `undefined` leave a parameter out, and an array repeats it.
 * @typedef {Record<string, string | string[] | number | boolean | null | undefined>} Query
 * @typedef {{ signal?: AbortSignal, body?: string, json?: object }} Options
 */

/** Proxies refuse long URIs sooner than long headers. */
const MAX_QUERY_IN_URI = 2000;

/** The broker answered, and the answer was no. Any other error means that no answer came. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} cause
   */
  constructor(status, cause) {
    super(`${cause.charAt(0).toUpperCase()}${cause.slice(1)}.`);
    this.status = status;
  }

  /** As while the lead of a cluster moves. */
  get isPassing() {
    return this.status === 502 || this.status === 503;
  }
}

/** @param {unknown} error Any other than a 404 is thrown again. */
export function nullIfNotFound(error) {
  if (error instanceof ApiError && error.status === 404) return null;
  throw error;
}

/** @param {Query} query */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, String(value)]),
  );
  return new URLSearchParams(pairs).toString();
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Query} [query]
 * @param {Options} [options]
 */
export async function request(method, path, query = {}, { json, ...options } = {}) {
  const [text, offered] = [queryString(query), token()];
  const headers = new Headers({ authorization: `Bearer ${offered}` });
  if (text.length > MAX_QUERY_IN_URI) headers.set("divvy-query", text);
  if (json) {
    headers.set("content-type", "application/json");
    options.body = JSON.stringify(json);
  }
  const uri = `api/v1/${path}${text && !headers.has("divvy-query") ? `?${text}` : ""}`;
  const response = await fetch(uri, { method, headers, ...options });
  if (response.ok) return response;
  // A proxy's error page has no cause.
  const { cause } = await response.json().catch(() => ({}));
  if (typeof cause !== "string") throw new Error(`the answer was HTTP ${response.status}`);
  if (response.status === 401 && offered !== null && offered === token()) forgetToken("refused");
  throw new ApiError(response.status, cause);
}

/**
 * @param {Parameters<typeof request>} given
 * @returns {Promise<any>} One of the types in model.js.
 */
export async function call(...given) {
  return (await request(...given)).json();
}
