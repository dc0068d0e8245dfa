import { commands, sentence, statusOf } from "../../api.js";
import { find, fire } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { Draft } from "./draft.js";

/** The red line above a draft: what failed last, and the files that were not attached. Fires "dismissed". */
export class ProblemNote extends HTMLElement {
  #draft = new Draft();

  connectedCallback() {
    find(this, "button").onclick = () => {
      this.#draft.clearProblems();
      fire(this, "dismissed");
    };
  }

  /** @param {Draft} draft */
  show(draft) {
    this.#draft = draft;
    const unsaved = draft.unsaved && gettext("This draft is too long to survive a reload. Attach it as a file.");
    const lines = [draft.error && sentence(draft.error), ...draft.fileProblems, unsaved];
    const [words, alert] = [lines.filter(Boolean).join("\n"), find(this, "[role=alert]")];
    this.hidden = !words;
    if (alert.textContent !== words) alert.textContent = words; // a screen reader would say it again
    find(this, "button").hidden = words === unsaved;
  }

  /** @param {(status: number | null) => boolean} hasPassed */
  forget(hasPassed) {
    if (this.#draft.error && hasPassed(statusOf(this.#draft.error))) this.#draft.setError(null);
  }
}

/**
 * Takes away the errors on the page whose cause has passed.
 * @param {(status: number | null) => boolean} hasPassed gets the error's `statusOf`; with none, all have
 */
export function forgetErrors(hasPassed = () => true) {
  for (const note of document.querySelectorAll("problem-note")) if (note instanceof ProblemNote) note.forget(hasPassed);
}

commands.addEventListener("attempt", () => forgetErrors());

customElements.define("problem-note", ProblemNote);
