// What the page has seen of each group. The broker keeps no history for groups, since clients
// can make any number of them.

/** @import { Group } from "./model.js" */

const KEPT_MS = 300_000;
const MIN_GAP_MS = 500;
/** Rates that differ by less than this part count as equal. */
const TOLERANCE = 0.03;

/** @type {Map<string, { time: number, group: Group }[]>} */
const sightings = new Map();

/** @param {Group[]} groups */
export function observe(groups) {
  const time = Date.now();
  for (const group of groups) {
    const earlier = sightings.get(group.subscription) ?? [];
    const kept = earlier.filter((it) => it.time > time - KEPT_MS && it.time < time - MIN_GAP_MS);
    sightings.set(group.subscription, [...kept, { time, group }]);
  }
  for (const [subscription, seen] of sightings) {
    if ((seen.at(-1)?.time ?? 0) < time - KEPT_MS) sightings.delete(subscription);
  }
}

/**
 * @param {Group} group
 * @param {"backlog" | "in_per_second" | "out_per_second"} figure
 */
export function pointsOf({ subscription }, figure) {
  const seen = sightings.get(subscription) ?? [];
  return seen.map(({ time, group }) => ({ time, value: group[figure] }));
}

/**
 * How many messages a second the backlog grows by. Zero if that is just noise.
 * @param {Group} group
 */
export function growth({ backlog, in_per_second, out_per_second }) {
  const difference = in_per_second - out_per_second;
  return backlog > 0 && Math.abs(difference) > in_per_second * TOLERANCE ? difference : 0;
}
