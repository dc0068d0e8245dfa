import { confirmed, find, textElement } from "../../dom.js";
import { ngettext } from "../../i18n.js";

/** @import { Call } from "../shapes.js" */

const NAMED = 10;

/**
 * Asks before an act that would withdraw calls that wait for a countersignature, and names them.
 * @param {Call[]} calls that the act would cancel
 * @param {"abandon" | "discard"} act editing a message, or deleting the conversation
 */
export async function mayWithdraw(calls, act) {
  const dialog = find(document, `dialog.${act}`, HTMLDialogElement);
  const waiting = calls.filter(({ status }) => status === "awaiting_countersign");
  const lines = waiting
    .slice(0, NAMED)
    .map(({ summary, title, shown }) => summary ?? [title, ...shown.map(({ value }) => value)].join(" · "));
  if (waiting.length > NAMED)
    lines.push(ngettext("%(count)s more call", "%(count)s more calls", waiting.length - NAMED));
  find(dialog, "ul").replaceChildren(...lines.map((line) => textElement("li", "", line.slice(0, 120))));
  return waiting.length === 0 || confirmed(dialog);
}
