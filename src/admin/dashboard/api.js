// Calls to the broker, and the token that they carry.

/** @typedef {Record<string, string | number | null | undefined>} Query */

const TOKEN_KEY = "divvy-token";
const READ_TIMEOUT_MS = 15_000;

/** The broker answered, and the answer was no. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} cause
   */
  constructor(status, cause) {
    super(`${cause.charAt(0).toUpperCase()}${cause.slice(1)}.`);
    this.status = status;
  }
}

export function isSignedIn() {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

/**
 * The token is kept for this tab only, and never in a cookie.
 * @param {string} token
 */
export function signIn(token) {
  // Anything else is not a token, and `fetch` would throw rather than let the broker say so.
  sessionStorage.setItem(TOKEN_KEY, token.replace(/[^!-~]/g, ""));
}

export function signOut() {
  sessionStorage.removeItem(TOKEN_KEY);
}

/** @param {Query} query Empty values are left out. */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text}`;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Query} query
 * @returns {Promise<any>} One of the types in model.js.
 */
export async function call(method, path, query = {}) {
  const response = await fetch(`api/v1/${path}${queryString(query)}`, {
    method,
    headers: { authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}` },
    signal: method === "GET" ? AbortSignal.timeout(READ_TIMEOUT_MS) : null,
  });
  if (response.ok) return response.json();
  const failure = await response.json().catch(() => ({}));
  throw new ApiError(response.status, failure.cause ?? `the answer was HTTP ${response.status}`);
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export function get(path, query) {
  return call("GET", path, query);
}
