/** Ways to reach a user who is not looking at the page: a screen reader, the tab's title, a notification. */

import { find, inOrder, textElement } from "../dom.js";
import { gettext } from "../i18n.js";

const SPOKEN_CHARACTERS = 5000;

let title = "";
/** @type {number | null} */
let waiting = null;

/** @param {string | undefined} text */
export function announce(text) {
  if (!text?.trim()) return;
  const line = find(document, "#spoken").appendChild(textElement("p", "", text.slice(0, SPOKEN_CHARACTERS)));
  setTimeout(() => line.remove(), 10_000);
}

/** Goes to the first card that asks for a decision, or else to the first that waits for someone else's. */
export function focusWaitingCard() {
  const cards = [...document.querySelectorAll("approval-card, call-batch")]
    .filter((card) => card instanceof HTMLElement)
    .filter((card) => card.offsetParent && card.dataset.part !== "over");
  (cards.find((card) => card.dataset.part !== "waiting") ?? cards[0])?.focus();
}

/** @param {string} words */
export function showTitle(words) {
  title = inOrder(words);
  document.title = [waiting ? `(${waiting}) ${gettext("Approval needed")}` : "", title, "Countersign"]
    .filter(Boolean)
    .join(" · ");
}

/**
 * A notification says nothing of the call, since it can show on a locked screen.
 * @param {number} count of the calls that wait for this user's decision
 */
export function showWaiting(count) {
  const more = waiting !== null && count > waiting;
  waiting = count;
  showTitle(title);
  if (!more || document.hasFocus() || window.Notification?.permission !== "granted") return;
  try {
    const notification = new Notification("Countersign", {
      body: gettext("A call is waiting for your decision."),
      tag: "approval",
    });
    notification.onclick = () => window.focus();
  } catch {
    // Chrome on Android allows them only to a service worker.
  }
}

/** @param {HTMLElement} button */
export function offerNotifications(button) {
  button.hidden = window.Notification?.permission !== "default";
  button.onclick = () => Notification.requestPermission().then(() => offerNotifications(button));
}
