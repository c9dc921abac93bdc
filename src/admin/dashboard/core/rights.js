// What the token may do.

export function mayChange() {
  return true;
}
