import { api, sentence } from "../../api.js";
import { find, fromTemplate } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { timeOf } from "../calls/call-words.js";

/** @import { Summary } from "../shapes.js" */

/** Lists the user's deleted conversations, and restores them. */
export class DeletedDialog extends HTMLElement {
  #dialog = find(this, "dialog", HTMLDialogElement);
  #status = find(this, "[role=status]");
  #more = find(this, ".more");
  #asked = 0;

  connectedCallback() {
    this.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLAnchorElement) this.#dialog.close();
    });
  }

  open() {
    find(this, "ul").replaceChildren();
    this.#dialog.showModal();
    this.#load("");
  }

  /** @param {string} cursor */
  async #load(cursor) {
    const asked = ++this.#asked;
    this.#status.textContent = gettext("Loading…");
    this.#more.hidden = !cursor;
    try {
      /** @type {{items: (Summary & {deleted_at: string})[], next: string | null}} */
      const { items, next } = await api("GET", `/conversations?deleted=true&cursor=${cursor}`);
      if (asked !== this.#asked) return;
      const rows = items.map((item) => this.#row(item));
      find(this, "ul").append(...rows);
      if (cursor) rows[0]?.querySelector("button")?.focus(); // "Show more" may be about to go
      Object.assign(this.#more, { hidden: !next, onclick: () => this.#load(next ?? "") });
      this.#status.textContent = items.length || cursor ? "" : gettext("You have no deleted conversations.");
    } catch (error) {
      if (asked === this.#asked) this.#status.textContent = sentence(error);
    }
  }

  /**
   * A restored row stays, with a link in place of its button, so that no other row moves under the pointer.
   * @param {Summary & {deleted_at: string}} item
   */
  #row({ id, title, deleted_at }) {
    const row = find(fromTemplate("deleted-row"), "li");
    const [name, button, link] = [find(row, "strong"), find(row, "button"), find(row, "a", HTMLAnchorElement)];
    name.textContent = title || gettext("New conversation");
    name.id = `deleted-${id}`;
    for (const control of [button, link]) control.setAttribute("aria-describedby", name.id);
    find(row, ".when").textContent = gettext("Deleted on %(time)s", { time: timeOf(deleted_at) });
    link.href = `/c/${id}`;
    button.addEventListener("click", async () => {
      this.#status.textContent = "";
      try {
        await api("POST", `/conversations/${id}/restore`);
        row.style.minHeight = `${row.offsetHeight}px`;
        find(row, ".when").textContent = gettext("Restored");
        link.hidden = false;
        if (button.matches(":focus")) link.focus();
        button.hidden = true;
      } catch (error) {
        this.#status.textContent = sentence(error);
      }
    });
    return row;
  }
}

customElements.define("deleted-dialog", DeletedDialog);
