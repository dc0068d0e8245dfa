import { find, fire, fromTemplate, isComposing, on } from "../../dom.js";
import { sendsMessage } from "../shortcuts.js";
import { AttachmentTray } from "./attachment-tray.js";
import { Draft } from "./draft.js";
import { ProblemNote } from "./problem-note.js";

/**
 * Changes the text and the files of a message that was sent. Fires "rewrite" with the new version's `body` and the
 * `resolve` and `reject` of its sending, and "cancelled".
 */
export class MessageEditor extends HTMLElement {
  #draft = new Draft();

  /**
   * @param {string} replaces the message's id
   * @param {Draft} draft
   */
  static create(replaces, draft) {
    const editor = new MessageEditor();
    editor.append(fromTemplate("message-editor"));
    editor.#draft = draft;
    editor.#listen(replaces);
    draft.onChange = () => editor.#draw();
    editor.#draw();
    return editor;
  }

  get #input() {
    return find(this, "textarea", HTMLTextAreaElement);
  }

  /** @override */
  focus() {
    this.#input.focus();
  }

  /** @param {string} replaces */
  #listen(replaces) {
    const input = this.#input;
    input.addEventListener("input", () => this.#draft.change({ text: input.value }));
    input.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && !event.shiftKey && !isComposing(event)) this.#cancel();
      if (!sendsMessage(event)) return;
      event.preventDefault();
      this.#send(replaces);
    });
    find(this, "attachment-tray", AttachmentTray).takeFilesFrom(input, find(this, ".attach"), this);
    on(this, "dismissed", () => this.focus());
    find(this, ".cancel").addEventListener("click", () => this.#cancel());
    find(this, ".send").addEventListener("click", () => this.#send(replaces));
  }

  #draw() {
    const [draft, input] = [this.#draft, this.#input];
    if (input.value !== draft.text) input.value = draft.text; // setting it would end an input method's composition
    input.readOnly = find(this, ".attach", HTMLButtonElement).disabled = draft.sending;
    find(this, ".send", HTMLButtonElement).disabled = !draft.sendable;
    find(this, "attachment-tray", AttachmentTray).show(draft);
    find(this, "problem-note", ProblemNote).show(draft);
  }

  #cancel() {
    this.#draft.discard();
    const message = this.parentElement;
    this.remove();
    if (message) fire(message, "cancelled");
  }

  /** @param {string} replaces */
  async #send(replaces) {
    if (this.querySelector(".send:focus")) this.focus(); // a disabled button drops the focus
    const sent = await this.#draft.send(
      (body) =>
        new Promise((resolve, reject) => fire(this, "rewrite", { body: { ...body, replaces }, resolve, reject })),
    );
    if (!sent) return;
    this.#draft.discard();
    this.remove();
  }
}

customElements.define("message-editor", MessageEditor);
