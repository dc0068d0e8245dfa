import { isLeaving, statusOf } from "../../api.js";
import { find, newId } from "../../dom.js";
import { gettext, locale } from "../../i18n.js";
import { forget, keep, kept } from "../kept.js";

/** @import { Attached, Outgoing } from "../shapes.js" */

const MAX_CHARACTERS = Number(find(document, "chat-app").dataset.maxCharacters);
const TOO_MANY_REQUESTS = 429;
const RATE_MS = 60_000; // the server counts messages by the minute

/** @type {Map<string, Draft>} */
const drafts = new Map();

addEventListener("beforeunload", (event) => {
  if (!isLeaving() && [...drafts.values()].some((draft) => draft.uploading || draft.unsaved)) event.preventDefault();
});

/**
 * An unsent message, or an unsent edit of one. It outlives the view of its conversation, so a slow upload or send ends
 * where it began.
 */
export class Draft {
  text = "";
  /** @type {Attached[]} one without an id is still on its way */
  files = [];
  /** Stays the same until the draft changes, so that sending again after a lost reply adds nothing. */
  clientId = newId();
  sending = false;
  /** There was no room to keep it. */
  unsaved = false;
  /** @type {unknown} why the last request failed, or null */
  error = null;
  /** @type {string[]} a sentence for each file that was not attached */
  fileProblems = [];
  onChange = () => {};
  #key = "";

  /** @param {string} key */
  static named(key) {
    /** @type {Draft} */
    const draft = drafts.get(key) ?? Object.assign(new Draft(), kept(key));
    draft.#key = key;
    drafts.set(key, draft);
    return draft;
  }

  /** @param {string} key */
  static isBegun(key) {
    return drafts.get(key)?.written ?? kept(key) !== null;
  }

  get uploading() {
    return this.files.some(({ id }) => !id);
  }

  get written() {
    return this.text.trim() !== "" || this.files.length > 0;
  }

  get sendable() {
    return this.written && !this.sending && !this.uploading;
  }

  /**
   * The last error goes, since it was about the draft as it was.
   * @param {{text?: string, files?: Attached[]}} fields
   */
  change(fields) {
    Object.assign(this, fields, { clientId: newId(), error: null });
    this.#save();
  }

  discard() {
    this.fileProblems = [];
    this.change({ text: "", files: [] });
  }

  /** @param {unknown} error */
  setError(error) {
    this.error = error;
    if (statusOf(error) === TOO_MANY_REQUESTS) setTimeout(() => this.error === error && this.setError(null), RATE_MS);
    this.onChange();
  }

  /** @param {string} words */
  addFileProblem(words) {
    this.fileProblems = [...new Set([...this.fileProblems, words])];
    this.#save();
  }

  clearProblems() {
    [this.error, this.fileProblems] = [null, []];
    this.#save();
  }

  /**
   * Gives whether it was sent. If so, only what was added meanwhile is left of it.
   * @param {(body: Outgoing) => Promise<void>} deliver
   */
  async send(deliver) {
    if (!this.sendable) return false;
    const { text, files, clientId } = this;
    this.sending = true;
    this.clearProblems();
    try {
      checkLength(text);
      await deliver({ text, files: files.map(({ id }) => id), client_id: clientId });
      this.sending = false;
      this.change({
        text: this.text.startsWith(text) ? this.text.slice(text.length) : this.text,
        files: this.files.filter((file) => !files.includes(file)),
      });
      return true;
    } catch (error) {
      this.sending = false;
      this.setError(error);
      return false;
    }
  }

  /** @param {string} key */
  move(key) {
    forget(this.#key);
    drafts.delete(this.#key);
    this.#key = key;
    drafts.set(key, this);
    this.#save();
  }

  /** An upload ends with the page, so what is kept of one is the sentence that says so. */
  #save() {
    const { text, clientId } = this;
    const files = this.files.filter(({ id }) => id);
    const fileProblems = [...this.fileProblems, ...this.files.filter(({ id }) => !id).map(cutOff)];
    const empty = !text && !files.length && !fileProblems.length;
    if (empty) forget(this.#key);
    this.unsaved = !empty && !keep(this.#key, { text, clientId, files, fileProblems });
    this.onChange();
  }
}

/** @param {{name: string}} file */
export function cutOff({ name }) {
  return gettext("The upload of “%(name)s” was cut off. Attach it again.", { name });
}

/**
 * Before it is sent: a far longer text would be refused for its bytes, with no word of this limit.
 * @param {string} text
 */
function checkLength(text) {
  if (text.length <= MAX_CHARACTERS || [...text].length <= MAX_CHARACTERS) return; // an emoji has a length of 2
  throw new Error(
    gettext("A message can have at most %(limit)s characters. Shorten it, or attach the text as a file.", {
      limit: MAX_CHARACTERS.toLocaleString(locale),
    }),
  );
}
