import { api, sentence } from "../../api.js";
import { find, fromTemplate, inOrder, redraw, setText, showText, textElement } from "../../dom.js";
import { gettext, ngettext } from "../../i18n.js";
import { listOf } from "./call-words.js";

/** @import { Call, Context } from "../shapes.js" */

/** @type {Map<string | null, Promise<Context>>} by the call that ran the code, which no longer changes */
const contexts = new Map();

/**
 * Shows the code that proposed these calls, if any did, the files that it read, and what it left out of them.
 * @param {HTMLElement} place
 * @param {Call[]} calls
 */
export function showProposingCode(place, calls) {
  const runs = [...Map.groupBy(calls, ({ parent }) => parent)].filter(([parent]) => parent);
  place.toggleAttribute("hidden", runs.length === 0);
  const sizes = runs.map(([parent, own]) => [parent, own.length, calls.length]);
  redraw(place, sizes, () =>
    runs.map(([, own]) => {
      const run = find(fromTemplate("proposing-code"), "div");
      const share = own.length < calls.length ? `${ngettext("%(count)s row", "%(count)s rows", own.length)} · ` : "";
      setText(find(run, ".share"), share);
      find(run, "details").addEventListener("toggle", () => fill(run, own[0]));
      fill(run, own[0]);
      return run;
    }),
  );
}

/**
 * @param {HTMLElement} run
 * @param {Call} call
 */
async function fill(run, call) {
  const context = contexts.get(call.parent) ?? api("GET", `/tool-calls/${call.id}/context`);
  contexts.set(call.parent, context);
  try {
    /** @type {Context} */
    const { code, inputs, notes } = await context;
    const words = inputs.length
      ? gettext("Proposed by code that read %(inputs)s", { inputs: listOf(inputs.map(inOrder)) })
      : gettext("Proposed by code that read no file");
    setText(find(run, ".inputs"), words);
    showText(find(run, "pre"), code);
    const list = find(run, ".reading-notes");
    list.replaceChildren(...notes.map((note) => textElement("li", "", note)));
    list.hidden = notes.length === 0;
    showText(find(run, ".unread"), null);
  } catch (error) {
    contexts.delete(call.parent);
    showText(find(run, ".unread"), sentence(error));
  }
}
