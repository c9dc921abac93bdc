// What the token may do. The broker enforces it; this only spares the reader its refusals.

import { read } from "./live.js";

/** @import { Powers } from "../model.js" */

/** @returns {Powers} */
export function powers() {
  return read("whoami");
}

/** @param {string} path */
export function mayRead(path) {
  return powers().routes?.includes(`GET /${path}`) ?? true;
}

/** A token for users sees nothing that it may not change. */
export function mayChange() {
  return powers().role !== "read";
}
