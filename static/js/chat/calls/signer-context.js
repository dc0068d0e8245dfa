import { api, sentence } from "../../api.js";
import { find, fromTemplate, inOrder, setText, showText, textElement } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { forget, keep, kept } from "../kept.js";
import { TextGuard } from "../text-guard.js";

/** @import { Call, Context, SharedFile } from "../shapes.js" */

/** Tells a user what the signers of their calls will see, and takes a note and a choice of files for them. */
export class SignerContext extends TextGuard {
  #key = "";
  #callId = "";
  #isRead = false;
  /** @type {Set<string>} */
  #files = new Set();

  hasUnsentText() {
    return Boolean(!this.hidden && this.#key && this.#note.value);
  }

  /**
   * @param {Call[]} calls that would go to signers; with none, it is hidden
   * @param {string} key under which the note and the files are kept until they are sent
   */
  show(calls, key) {
    this.toggleAttribute("hidden", calls.length === 0);
    if (!calls.length) return;
    this.#callId = calls[0].id;
    if (!this.#key) this.#build(key);
    const [hasPreview, hasMessages] = [calls.some(({ preview }) => preview), calls[0].message && !calls[0].undoes];
    const withMessages = hasPreview
      ? gettext("Signers see the arguments, the preview and your last two messages.")
      : gettext("Signers see the arguments and your last two messages.");
    const withPrompt = hasPreview
      ? gettext("Signers see the arguments, the preview and the routine's prompt.")
      : gettext("Signers see the arguments and the routine's prompt.");
    const alone = hasPreview
      ? gettext("Signers see the arguments and the preview.")
      : gettext("Signers see the arguments.");
    const code = calls.some(({ parent }) => parent) ? gettext("They also see the code.") : "";
    const client = calls[0].client ? gettext("They also see the client's name and note.") : "";
    const withContext = calls[0].routine ? withPrompt : withMessages;
    setText(find(this, ".seen"), `${hasMessages ? withContext : alone} ${code}${client}`.trim());
    const [invite, unseen] = calls[0].conversation
      ? [
          gettext("Show, or add a note or files"),
          gettext("They see nothing else of the conversation, and not the result."),
        ]
      : [gettext("Add a note for them"), gettext("They do not see the result.")];
    setText(find(this, ".invite"), invite);
    setText(find(this, ".unseen"), unseen);
  }

  /** The note and the files, as fields of an approval. */
  get chosen() {
    return this.hidden ? {} : { reason: this.#note.value, files: [...this.#files] };
  }

  /** Call it once they have been sent. */
  clear() {
    if (!this.#key) return;
    forget(this.#key);
    this.#note.value = "";
    this.#files.clear();
    for (const box of this.querySelectorAll("input")) box.checked = false;
  }

  get #note() {
    return find(this, "textarea", HTMLTextAreaElement);
  }

  /** @param {string} key */
  #build(key) {
    this.#key = key;
    this.append(fromTemplate("signer-context"));
    const [details, { note = "", files = [] }] = [find(this, "details", HTMLDetailsElement), kept(key) ?? {}];
    [this.#note.value, this.#files] = [note, new Set(files)];
    this.#note.addEventListener("input", () => this.#keep());
    details.addEventListener("toggle", () => details.open && this.#read());
    details.open = Boolean(note || files.length);
  }

  #keep() {
    keep(this.#key, { note: this.#note.value, files: [...this.#files] });
  }

  async #read() {
    if (this.#isRead) return;
    try {
      /** @type {Context} */
      const context = await api("GET", `/tool-calls/${this.#callId}/context`);
      this.#isRead = true;
      showMessages(this, context);
      this.#files = new Set(context.files.map(({ id }) => id).filter((id) => this.#files.has(id)));
      find(this, ".shareable").replaceChildren(...context.files.map((file) => this.#choiceOf(file)));
      find(this, "fieldset").hidden = context.files.length === 0;
      showText(find(this, ".unread"), null);
    } catch (error) {
      showText(find(this, ".unread"), sentence(error));
    }
  }

  /** @param {SharedFile} file */
  #choiceOf({ id, name }) {
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: this.#files.has(id) });
    box.addEventListener("change", () => {
      if (box.checked) this.#files.add(id);
      else this.#files.delete(id);
      this.#keep();
    });
    const label = textElement("label", "", "");
    label.append(box, textElement("bdi", "", inOrder(name)));
    return label;
  }
}

/**
 * @param {HTMLElement} place which includes templates/chat/quoted.html
 * @param {Pick<Context, "message" | "earlier_message">} context
 */
export function showMessages(place, { message, earlier_message }) {
  showText(find(place, ".quoted .before"), earlier_message);
  showText(find(place, ".quoted .latest"), message);
}

customElements.define("signer-context", SignerContext);
