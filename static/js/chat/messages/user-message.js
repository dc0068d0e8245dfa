import { find, fromTemplate, on, showText } from "../../dom.js";
import { copy } from "../clipboard.js";
import { Draft } from "../composer/draft.js";
import { fileChip } from "../composer/file-chip.js";
import { MessageEditor } from "../composer/message-editor.js";
import { keyOf } from "../kept.js";
import { BranchSwitch } from "./branch-switch.js";

/** @import { Message } from "../shapes.js" */

const SHOWN_CHARACTERS = 3000; // laying out a pasted log would hold up the page

/** What the user wrote. It has its editor open for as long as an edit is neither sent nor cancelled. */
export class UserMessage extends HTMLElement {
  /**
   * @param {Message} message
   * @param {string} conversation
   */
  static create(message, conversation) {
    const element = new UserMessage();
    element.append(fromTemplate("user-message"));
    const [bubble, more, copier] = [find(element, ".bubble"), find(element, ".more"), find(element, ".copy")];
    showText(bubble, message.text.slice(0, SHOWN_CHARACTERS));
    more.hidden = message.text.length <= SHOWN_CHARACTERS;
    more.addEventListener("click", () => {
      bubble.textContent = message.text;
      more.hidden = true;
    });
    find(element, ".files").replaceChildren(...message.files.map(fileChip));
    find(element, ".files").hidden = message.files.length === 0;
    copier.addEventListener("click", () => copy(message.text, copier, bubble));
    const [key, rewrite] = [keyOf("edit", conversation, message.id), find(element, ".rewrite")];
    const openEditor = () => element.appendChild(MessageEditor.create(message.id, Draft.named(key)));
    rewrite.addEventListener("click", () => {
      Draft.named(key).change({ text: message.text, files: message.files });
      openEditor().focus();
    });
    on(element, "cancelled", () => rewrite.focus());
    if (Draft.isBegun(key)) openEditor();
    return element;
  }

  /** @param {Message} message */
  show(message) {
    find(this, "branch-switch", BranchSwitch).show(message);
  }

  /** Shows the whole of a long message. */
  expand() {
    this.querySelector(".more:not([hidden])")?.dispatchEvent(new Event("click"));
  }
}

customElements.define("user-message", UserMessage);
