import { api, sentence } from "../../api.js";
import { find, fire, fromTemplate, inOrder, redraw, showText, submits, textElement } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { forget, keep, kept, user as me } from "../kept.js";
import { TextGuard } from "../text-guard.js";
import { isWaiting, nameOf, sendingOf, timeOf } from "./call-words.js";

/** @import { Call } from "../shapes.js" */

// A comment is always stored on one call. This begins one that is about all the rows of that call's card.
const ALL = "@all ";
const MAX_COMMENTS = 100; // of one call

/** The questions and answers between a user and the signers of one call, or of a batch. Fires "commented". */
export class CommentThread extends TextGuard {
  /** @type {Call[]} */
  #calls = [];
  #key = "";
  /** @type {string | null} the row that the next comment is about; null for all */
  #about = null;
  #sending = false;

  hasUnsentText() {
    return Boolean(this.#key && this.#input.value);
  }

  /**
   * It is hidden until a call has gone to its signers.
   * @param {Call[]} calls
   * @param {string} key under which an unsent comment is kept
   */
  show(calls, key) {
    this.#calls = calls;
    const isReadOnly = calls.some(({ shared_by }) => shared_by);
    const isWanted = isReadOnly ? calls.some(({ comments }) => comments.length) : calls.some(hasThread);
    this.toggleAttribute("hidden", !this.#key && !isWanted);
    if (this.hidden) return;
    if (!this.#key) this.#build(key);
    find(this, ".buttons").hidden = isReadOnly;
    const comments = commentsOn(calls).map(({ call, ...comment }) => ({
      ...comment,
      row: calls.length > 1 && !comment.text.startsWith(ALL) ? nameOf(call) : "",
    }));
    const last = comments.at(-1);
    if (last && last.user !== me && comments.length > find(this, "ol").childElementCount)
      fire(this, "announce", gettext("%(user)s has written", { user: last.user }));
    redraw(find(this, "ol"), comments, () => comments.map(commentItem));
    this.classList.toggle("unanswered", !isReadOnly && askerOf(calls) !== null);
    this.#showAbout();
  }

  /** @param {string | null} id of the row that the next comment is about; null for all */
  askAbout(id) {
    this.#about = id;
    this.#keep();
    this.#showAbout();
    this.#input.focus();
  }

  get #input() {
    return find(this, "textarea", HTMLTextAreaElement);
  }

  /** @param {string} key */
  #build(key) {
    this.#key = key;
    this.append(fromTemplate("comment-thread"));
    const { text = "", about = null } = kept(key) ?? {};
    [this.#input.value, this.#about] = [text, about];
    this.#input.addEventListener("input", () => this.#keep());
    this.#input.addEventListener("keydown", (event) => {
      if (!submits(event)) return;
      event.preventDefault();
      this.#send();
    });
    find(this, ".post").addEventListener("click", () => this.#send());
    find(this, ".about button").addEventListener("click", () => this.askAbout(null));
  }

  #keep() {
    if (this.#input.value) keep(this.#key, { text: this.#input.value, about: this.#about });
    else forget(this.#key);
  }

  #showAbout() {
    const row = this.#calls.find(({ id }) => id === this.#about);
    find(this, ".about").toggleAttribute("hidden", !row);
    showText(find(this, ".about span"), row && gettext("About: %(call)s", { call: nameOf(row) }));
  }

  async #send() {
    const typed = this.#input.value.trim();
    if (!typed || this.#sending) return;
    const row = this.#calls.length === 1 ? this.#calls[0] : this.#calls.find(({ id }) => id === this.#about);
    this.#sending = this.#input.readOnly = true;
    showText(find(this, ".unsent"), null);
    try {
      for (const { id } of row ? [row] : carriersOf(this.#calls))
        await api("POST", `/tool-calls/${id}/comments`, { text: row ? typed : ALL + typed });
      [this.#input.value, this.#about] = ["", null];
      this.#keep();
      this.#showAbout();
      fire(this, "commented");
    } catch (error) {
      showText(find(this, ".unsent"), sentence(error));
    }
    this.#sending = this.#input.readOnly = false;
  }
}

/**
 * Whether its user and its signers can write to each other.
 * @param {Call} call
 */
export function hasThread(call) {
  return call.comments.length > 0 || (call.approvers.length > 0 && sendingOf(call) !== undefined);
}

/**
 * Who has had the last word, unless that is the reader or nothing waits any more.
 * @param {Call[]} calls
 */
export function askerOf(calls) {
  const user = commentsOn(calls).at(-1)?.user;
  return user && user !== me && calls.some(isWaiting) ? user : null;
}

/**
 * The oldest first. One that went to several groups is given once.
 * @param {Call[]} calls
 */
function commentsOn(calls) {
  const all = calls.flatMap((call) => call.comments.map((comment) => ({ ...comment, call })));
  all.sort((one, other) => Date.parse(one.at) - Date.parse(other.at));
  return all.filter(
    ({ user, text }, at) => !(text.startsWith(ALL) && all[at - 1]?.text === text && all[at - 1].user === user),
  );
}

/**
 * The calls that carry a comment about all rows. A signer sees only those that went to their group, so each set of
 * groups gets one: if possible one that still waits, and that has been written about.
 * @param {Call[]} calls
 */
function carriersOf(calls) {
  const rank = (/** @type {Call} */ call) =>
    4 * Number(call.comments.length < MAX_COMMENTS) + 2 * Number(isWaiting(call)) + Number(call.comments.length > 0);
  const threaded = calls.filter(hasThread);
  const ranked = (threaded.length ? threaded : calls).toSorted((one, other) => rank(other) - rank(one));
  return [...Map.groupBy(ranked, ({ approvers }) => JSON.stringify(approvers)).values()].map(([first]) => first);
}

/** @param {{user: string, text: string, at: string, row: string}} comment */
function commentItem({ user, text, at, row }) {
  const item = textElement("li", "", "");
  const words = textElement("p", "", inOrder(text.startsWith(ALL) ? text.slice(ALL.length) : text));
  const where = textElement("small", "", [row, timeOf(at)].filter(Boolean).join(" · "));
  item.append(textElement("strong", "", user), " ", where, Object.assign(words, { dir: "auto" }));
  return item;
}

customElements.define("comment-thread", CommentThread);
