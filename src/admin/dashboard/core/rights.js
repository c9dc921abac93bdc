// What the token may do. The broker enforces it; this only spares the reader its refusals.

import { read } from "./live.js";

/** @import { Identity } from "../model.js" */

/** @returns {Identity} */
export function identity() {
  return read("whoami");
}

/** @param {string} path */
export function mayRead(path) {
  return identity().routes?.includes(`GET /${path}`) ?? true;
}

/** A token for users sees nothing that it may not change. */
export function mayChange() {
  return identity().role !== "read";
}
