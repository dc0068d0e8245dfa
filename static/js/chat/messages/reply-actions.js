import { api, report, sentence } from "../../api.js";
import { confirmed, find, fire, fromTemplate, showText } from "../../dom.js";
import { copy } from "../clipboard.js";
import { forget, keepTyped, kept, keyOf } from "../kept.js";

/** @import { Message } from "../shapes.js" */

/** Under an answer: copy, regenerate and the two thumbs. Fires "retry" with its id. */
export class ReplyActions extends HTMLElement {
  /** @type {Message | undefined} */
  #message;

  /** @param {Message} message */
  show(message) {
    this.#message = message;
    this.hidden = !["done", "stopped"].includes(message.status) || message.tool_calls.length + message.lookups > 0;
    if (this.hidden) return;
    if (!this.firstElementChild) this.#build(message);
    find(this, ".up").ariaPressed = String(message.rating > 0);
    find(this, ".down").ariaPressed = String(message.rating < 0);
  }

  /** @param {Message} message */
  #build({ id, rating }) {
    this.append(fromTemplate("reply-actions"));
    const [copier, failed] = [find(this, ".copy"), (/** @type {unknown} */ error) => report(this, error)];
    const prose = find(this.closest("assistant-message") ?? this, ".prose");
    copier.addEventListener("click", () => copy(this.#message?.text ?? "", copier, prose));
    find(this, ".regenerate").addEventListener("click", () => fire(this, "retry", id));
    find(this, ".up").addEventListener("click", () => this.#rate(id, 1).catch(failed));
    find(this, ".down").addEventListener("click", () => this.#rate(id, -1).catch(failed));
    if (rating && kept(keyOf("comment", id))) askForComment(id, rating);
  }

  /**
   * The thumb counts at once, whatever becomes of the comment. The same thumb again takes it back.
   * @param {string} id
   * @param {number} thumb
   */
  async #rate(id, thumb) {
    const rating = this.#message?.rating === thumb ? 0 : thumb;
    await api("POST", `/messages/${id}/feedback`, { rating });
    if (rating) await askForComment(id, rating);
  }
}

/**
 * Asks until the comment has been sent or skipped.
 * @param {string} id
 * @param {number} rating
 */
async function askForComment(id, rating) {
  const dialog = find(document, "dialog.feedback", HTMLDialogElement);
  const [comment, problem] = [find(dialog, "textarea", HTMLTextAreaElement), find(dialog, ".problem")];
  if (dialog.open) return;
  const key = keyOf("comment", id);
  keepTyped(comment, key, "");
  showText(problem, null);
  while (await confirmed(dialog)) {
    try {
      await api("POST", `/messages/${id}/feedback`, { rating, comment: comment.value });
      break;
    } catch (error) {
      if (dialog.open) return; // for another reply; this comment is asked for again when its own is next shown
      keepTyped(comment, key, "");
      showText(problem, sentence(error));
    }
  }
  forget(key);
}

customElements.define("reply-actions", ReplyActions);
