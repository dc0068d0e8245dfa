import { find, fire, on } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { isAsking } from "../calls/call-words.js";
import { keyOf } from "../kept.js";
import { sendsMessage } from "../shortcuts.js";
import { AttachmentTray } from "./attachment-tray.js";
import { Draft } from "./draft.js";
import { ProblemNote } from "./problem-note.js";

/** @import { Call, Outgoing, State } from "../shapes.js" */

/** Where the user writes. A draft is kept, through a reload too, until the server has taken it. */
export class MessageComposer extends HTMLElement {
  /** @type {(body: Outgoing) => Promise<void>} */
  onSend = async () => {};
  /** @type {State} */
  #state = "idle";
  #draft = new Draft();
  #input = find(this, ".draft", HTMLTextAreaElement);
  #tray = find(this, "attachment-tray", AttachmentTray);
  #note = find(document, "main > problem-note", ProblemNote); // outside, so that it also shows where this does not

  connectedCallback() {
    this.#input.disabled = false;
    find(this, ".send").addEventListener("click", () => {
      this.offerFocus();
      this.#send();
    });
    find(this, ".stop").addEventListener("click", () => fire(this, "stop"));
    this.#input.addEventListener("input", () => this.#draft.change({ text: this.#input.value }));
    this.#input.addEventListener("keydown", (event) => {
      if (event.key === "ArrowUp" && !this.#input.value && !event.altKey) fire(this, "edit-last");
      else if (sendsMessage(event)) this.#send();
      else return;
      event.preventDefault();
    });
    this.#tray.takeFilesFrom(this.#input, find(this, ".attach"), document.documentElement);
    on(this.#note, "dismissed", () => this.offerFocus());
  }

  get hasImages() {
    return this.#draft.files.some((file) => file.is_image);
  }

  /** @override */
  focus() {
    this.#input.focus();
  }

  /** Takes the focus, unless that would bring up a phone's keyboard. */
  offerFocus() {
    if (matchMedia("(hover: hover)").matches) this.focus();
  }

  /** @param {string | null} conversation */
  open(conversation) {
    this.#draft.error = null; // it has been seen
    this.#draft = Draft.named(keyOf("draft", conversation));
    this.#draft.onChange = () => this.#draw();
    this.#draw();
    this.offerFocus();
  }

  /** @param {string} text it is sent, unless a draft was begun */
  suggest(text) {
    const begun = this.#draft.text.trim();
    this.#draft.change({ text: `${begun}\n${text}`.trim() });
    this.focus();
    if (!begun) this.#send();
  }

  /** @param {string} conversation the id that the new one has been given */
  created(conversation) {
    this.#draft.move(keyOf("draft", conversation));
  }

  /**
   * @param {State} state
   * @param {Call[]} calls for which the turn may wait
   */
  showState(state, calls) {
    this.#state = state;
    let waiting = gettext("Go on while the signers decide");
    if (calls.some(({ status }) => status === "pending")) waiting = gettext("Reply, or say what to do instead");
    if (calls.some(isAsking)) waiting = gettext("Answer the tool's question first");
    this.#input.placeholder = state === "waiting" ? waiting : gettext("Ask, or say what to do");
    this.#showButtons();
  }

  /** @param {unknown} error */
  showError(error) {
    this.#draft.setError(error);
  }

  #showButtons() {
    const [send, { sendable, written }] = [find(this, ".send", HTMLButtonElement), this.#draft];
    send.hidden = this.#state === "running" || (this.#state === "waiting" && !written);
    send.disabled = !sendable;
    find(this, ".stop").hidden = this.#state === "idle";
  }

  #draw() {
    const { text } = this.#draft;
    if (this.#input.value !== text) this.#input.value = text; // setting it would end an input method's composition
    this.#input.style.height = "auto";
    this.#input.style.height = `${this.#input.scrollHeight}px`;
    this.#note.show(this.#draft);
    this.#tray.show(this.#draft);
    this.#showButtons();
  }

  #send() {
    if (this.#state !== "running") this.#draft.send(this.onSend);
  }
}

customElements.define("message-composer", MessageComposer);
