/**
 * Keeps what is typed and not yet sent, through a reload and a new sign-in. It is in the tab's own storage, so none of
 * it stays on a shared computer once the tab is closed.
 */

import { find } from "../dom.js";

/** The name of whoever is signed in. */
export const { user } = find(document, "chat-app").dataset;
const userId = find(document, ".top-bar").dataset.user; // which outlasts a rename

/**
 * @param {"draft" | "edit" | "decision" | "options" | "comment" | "title" | "note" | "thread" | "unticked" | "answer"} kind
 * @param {...(string | null)} ids of what it belongs to; null for a conversation that does not exist yet
 */
export function keyOf(kind, ...ids) {
  return [kind, userId, ...ids].map(String).join(":");
}

/**
 * @param {string} key
 * @returns {any} null if there is nothing
 */
export function kept(key) {
  return JSON.parse(sessionStorage.getItem(key) ?? "null");
}

/**
 * Gives false if there is no room for it.
 * @param {string} key
 * @param {unknown} value
 */
export function keep(key, value) {
  forget(key);
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** @param {string} key */
export function forget(key) {
  sessionStorage.removeItem(key);
}

/**
 * The ids that follow this key in longer ones.
 * @param {string} key
 */
export function idsUnder(key) {
  return Object.keys(sessionStorage).flatMap((each) => (each.startsWith(`${key}:`) ? each.slice(key.length + 1) : []));
}

/**
 * Fills a field with what was last typed under this key, and keeps what is typed from now on.
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 * @param {string} key
 * @param {string} initial
 */
export function keepTyped(field, key, initial) {
  field.value = kept(key) ?? initial;
  field.oninput = () => keep(key, field.value);
}
