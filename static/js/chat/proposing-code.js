import { api, sentence } from "../api.js";
import { find, fromTemplate, inOrder, redraw, setText, showText } from "../dom.js";
import { gettext, ngettext } from "../i18n.js";
import { listOf } from "./call-words.js";

/** @import { Call, Context } from "./shapes.js" */

/** @type {Map<string | null, Promise<Context>>} by the call that ran the code, which no longer changes */
const contexts = new Map();

/**
 * Shows the code that proposed these calls, if any did, and the files that it read.
 * @param {HTMLElement} place
 * @param {Call[]} calls
 */
export function showProposingCode(place, calls) {
  const runs = [...Map.groupBy(calls, ({ parent }) => parent)].filter(([parent]) => parent);
  place.toggleAttribute("hidden", runs.length === 0);
  const sizes = runs.map(([parent, own]) => [parent, own.length, calls.length]);
  redraw(place, sizes, () =>
    runs.map(([, own]) => {
      const details = find(fromTemplate("proposing-code"), "details");
      const share = own.length < calls.length ? `${ngettext("%(count)s row", "%(count)s rows", own.length)} · ` : "";
      setText(find(details, ".share"), share);
      details.addEventListener("toggle", () => fill(details, own[0]));
      fill(details, own[0]);
      return details;
    }),
  );
}

/**
 * @param {HTMLElement} details
 * @param {Call} call
 */
async function fill(details, call) {
  const context = contexts.get(call.parent) ?? api("GET", `/tool-calls/${call.id}/context`);
  contexts.set(call.parent, context);
  try {
    const { code, inputs } = await context;
    const words = inputs.length
      ? gettext("Proposed by code that read %(inputs)s", { inputs: listOf(inputs.map(inOrder)) })
      : gettext("Proposed by code that read no file");
    setText(find(details, ".inputs"), words);
    showText(find(details, "pre"), code);
    showText(find(details, ".unread"), null);
  } catch (error) {
    contexts.delete(call.parent);
    showText(find(details, ".unread"), sentence(error));
  }
}
