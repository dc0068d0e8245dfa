import { api, sentence } from "../../api.js";
import { find, fromTemplate, isComposing, submits, textElement } from "../../dom.js";
import { gettext, locale } from "../../i18n.js";

/** @import { Listed } from "../shapes.js" */

const PAUSE_MS = 120;

/** Searches the user's conversations, and those that are shared with them, as they type. */
export class SearchDialog extends HTMLElement {
  #dialog = find(this, "dialog", HTMLDialogElement);
  #input = find(this, "input", HTMLInputElement);
  #timer = 0;
  #asked = 0;
  /** @type {string | null} the words whose results are shown */
  #listed = null;
  /** @type {Set<string>} the conversations whose other matches were asked for, since the words last changed */
  #expanded = new Set();

  connectedCallback() {
    this.#input.addEventListener("input", () => {
      find(this, ".more").hidden = true; // its cursor belongs to the words before
      this.#expanded.clear();
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#search(""), PAUSE_MS);
    });
    this.#dialog.addEventListener("click", ({ target }) => {
      if (target === this.#dialog || (target instanceof Element && target.closest("a"))) this.#dialog.close();
    });
    this.#dialog.addEventListener("keydown", (event) => {
      const stops = [...this.querySelectorAll("input, a, button:not([hidden])")].filter(
        (each) => each instanceof HTMLElement,
      );
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (isComposing(event)) return;
      if (event.key === "Escape")
        this.#dialog.close(); // in a search box, it would only clear the text
      else if (step) stops[stops.findIndex((stop) => stop.matches(":focus")) + step]?.focus();
      else if (submits(event) && event.target === this.#input) this.#openFirst();
      else return;
      event.preventDefault();
    });
  }

  open() {
    this.#dialog.showModal();
    this.#input.select();
    this.#listed = null;
    this.#search("");
  }

  /** Enter can come before the results of what was typed. */
  async #openFirst() {
    clearTimeout(this.#timer);
    const words = this.#input.value.trim();
    if (words !== this.#listed) await this.#search("");
    if (words === this.#listed && this.#dialog.open) this.querySelector("a")?.click();
  }

  /** @param {string} cursor */
  async #search(cursor) {
    const [asked, words, status] = [++this.#asked, this.#input.value.trim(), find(this, "[role=status]")];
    try {
      /** @type {{items: Listed[], next: string | null}} */
      const { items, next } = await api("GET", `/conversations?${new URLSearchParams({ q: words, cursor })}`);
      if (asked !== this.#asked) return;
      this.#listed = words;
      if (!cursor) find(this, ".results > ul").replaceChildren();
      find(this, ".results > ul").append(...items.map((item) => this.#row(item, words)));
      Object.assign(find(this, ".more"), { hidden: !next, onclick: () => this.#search(next ?? "") });
      status.textContent = items.length || !words ? "" : gettext("Nothing has all of these words.");
    } catch (error) {
      if (asked === this.#asked) status.textContent = sentence(error);
    }
  }

  /**
   * A conversation at its latest match, with a button that lists the others below it.
   * @param {Listed} item
   * @param {string} words
   */
  #row(item, words) {
    const row = find(fromTemplate("search-result"), "li");
    const [others, button] = [find(row, "ul"), find(row, "button")];
    find(row, "strong").textContent = item.title || gettext("New conversation");
    const day = new Date(item.updated_at).toLocaleDateString(locale, { dateStyle: "medium" });
    find(row, "time").textContent = item.shared_by ? `${item.shared_by} · ${day}` : day;
    pointAt(find(row, "a", HTMLAnchorElement), item);
    const offer = (/** @type {string | null} */ cursor) => {
      const count = (item.matches ?? 0) - 1 - others.children.length;
      button.textContent = gettext("%(count)s more in this conversation", { count });
      button.hidden = cursor === null || count < 1;
      button.onclick = async () => {
        button.onclick = null;
        offer(await this.#listOthers(item, words, cursor ?? "", others));
      };
    };
    offer("");
    if (this.#expanded.has(item.id)) button.click();
    return row;
  }

  /**
   * Adds a page of a conversation's matches to the list. Gives the cursor with which to go on, or null at the end.
   * @param {Listed} item
   * @param {string} words
   * @param {string} cursor
   * @param {HTMLElement} list
   */
  async #listOthers({ id, message }, words, cursor, list) {
    const status = find(this, "[role=status]");
    this.#expanded.add(id);
    try {
      /** @type {{items: Listed[], next: string | null}} */
      const { items, next } = await api(
        "GET",
        `/conversations?${new URLSearchParams({ q: words, within: id, cursor })}`,
      );
      const rows = items.filter((match) => match.message !== message).map(matchRow);
      list.append(...rows);
      if (list.nextElementSibling?.matches(":focus")) rows[0]?.querySelector("a")?.focus(); // the button may go
      status.textContent = "";
      return next;
    } catch (error) {
      status.textContent = sentence(error);
      return cursor;
    }
  }
}

/** @param {Listed} match */
function matchRow(match) {
  const row = find(fromTemplate("search-match"), "li");
  pointAt(find(row, "a", HTMLAnchorElement), match);
  return row;
}

/**
 * @param {HTMLAnchorElement} link
 * @param {Listed} item
 */
function pointAt(link, { id, message, extract = [] }) {
  link.href = `/c/${id}${message ? `#message-${message}` : ""}`;
  const pieces = extract.map(({ text, marked }) => (marked ? textElement("mark", "", text) : text));
  if (pieces.length) find(link, message ? ".extract" : "strong").replaceChildren(...pieces);
}

customElements.define("search-dialog", SearchDialog);
