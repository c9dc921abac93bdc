// Keeps the keyboard's place when what had the focus is no longer on the page.

/** The rows of lists. */
const STOPS = "[data-stop], tbody td:first-child a";

/**
 * What had the focus, and the row that it was in, before or about.
 * @type {{ focused: Element, row: Element | undefined, index: number } | undefined}
 */
let place;

function stops() {
  return [...document.querySelectorAll(STOPS)];
}

/** @param {Element} focused */
function locate(focused) {
  const [rows, isInSheet] = [stops(), focused.closest(".sheet") !== null];
  const index = rows.findIndex((row) =>
    isInSheet
      ? row.matches("[aria-current=true], [aria-selected=true]")
      : row.contains(focused) ||
        focused.compareDocumentPosition(row) & Node.DOCUMENT_POSITION_FOLLOWING,
  );
  const fallback = isInSheet ? (place?.index ?? 0) : rows.length;
  return { focused, row: rows[index], index: index < 0 ? fallback : index };
}

/** @param {() => void} update */
export function keepingFocus(update) {
  const before = document.activeElement;
  if (before === null || before === document.body) return update();
  if (!before.closest("dialog")) place = locate(before);
  update();
  const after = document.activeElement;
  if (place === undefined || (after !== document.body && !after?.closest("dialog:not([open])"))) {
    return;
  }
  const rows = stops();
  const heirs = [place.focused, place.row, rows[place.index], rows.at(-1)];
  focus(heirs.find((heir) => heir?.isConnected) ?? document.querySelector("main"));
}

/** @param {Element | null | undefined} target */
export function focus(target) {
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}
