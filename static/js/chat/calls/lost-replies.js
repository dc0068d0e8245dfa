/** An error that leaves it open whether a decision went through is taken back once its call shows what became of it. */

import { statusOf } from "../../api.js";
import { showText } from "../../dom.js";

/** @import { Call } from "../shapes.js" */

/** @type {WeakMap<HTMLElement, Call[]>} by the place of an error, its calls as they are now */
const latest = new WeakMap();
/** @type {WeakMap<HTMLElement, Set<string>>} by the place of a lost reply's error, its calls' states at the request */
const inDoubt = new WeakMap();

/**
 * Shows why a request about these calls failed.
 * @param {HTMLElement} place
 * @param {string} words
 * @param {unknown} error
 * @param {Call[]} calls as they were when it was sent
 */
export function showFailure(place, words, error, calls) {
  showText(place, words);
  if (statusOf(error) === 0) inDoubt.set(place, new Set(calls.map(stateOf)));
  else inDoubt.delete(place);
  followCalls(place, latest.get(place) ?? calls); // the socket can be quicker than the failure
}

/**
 * Call it whenever the calls that a place of errors belongs to are shown.
 * @param {HTMLElement} place
 * @param {Call[]} calls
 */
export function followCalls(place, calls) {
  latest.set(place, calls);
  const before = inDoubt.get(place);
  if (!before || calls.some((call) => before.has(stateOf(call)))) return;
  inDoubt.delete(place);
  showText(place, null);
}

/** @param {Call} call */
function stateOf({ id, status, decisions, undo }) {
  return [id, status, decisions.length, undo?.id].join();
}
