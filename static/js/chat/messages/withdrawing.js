import { confirmed, find, textElement } from "../../dom.js";
import { ngettext } from "../../i18n.js";

/** @import { Call } from "../shapes.js" */

const NAMED = 10;

/**
 * Before a message is edited: asks, if that would withdraw calls that wait for a countersignature, and names them.
 * @param {Call[]} calls that the turn waits for
 */
export async function mayWithdraw(calls) {
  const dialog = find(document, "dialog.abandon", HTMLDialogElement);
  const waiting = calls.filter(({ status }) => status === "awaiting_countersign");
  const lines = waiting
    .slice(0, NAMED)
    .map(({ summary, title, shown }) => summary ?? [title, ...shown.map(({ value }) => value)].join(" · "));
  if (waiting.length > NAMED)
    lines.push(ngettext("%(count)s more call", "%(count)s more calls", waiting.length - NAMED));
  find(dialog, "ul").replaceChildren(...lines.map((line) => textElement("li", "", line.slice(0, 120))));
  return waiting.length === 0 || confirmed(dialog);
}
