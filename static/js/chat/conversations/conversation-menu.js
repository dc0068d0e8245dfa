import { api, report } from "../../api.js";
import { confirmed, find, fire, textElement } from "../../dom.js";
import { gettext, locale } from "../../i18n.js";
import { forget, keepTyped, keyOf } from "../kept.js";
import { mayWithdraw } from "../messages/withdrawing.js";
import { ShareDialog } from "./share-dialog.js";

/** @import { Inbox, Listed } from "../shapes.js" */

const UNDO_MS = 20_000;

/** What can be done to a conversation as a whole. Fires "deleted" with its id, and "restored". */
export class ConversationMenu extends HTMLElement {
  #menu = find(this, "dialog.actions", HTMLDialogElement);
  #toast = find(this, ".toast");
  #timer = 0;

  connectedCallback() {
    this.#menu.addEventListener("click", () => this.#menu.close());
    this.#menu.addEventListener("keydown", ({ key }) => {
      const items = [...this.#menu.querySelectorAll(".row:not([hidden])")];
      const step = { ArrowDown: 1, ArrowUp: -1 }[key];
      const next = step && items.at((items.findIndex((item) => item.matches(":focus")) + step) % items.length);
      if (next instanceof HTMLElement) next.focus();
    });
  }

  /** @param {{item: Listed, button: HTMLElement}} opener */
  open({ item, button }) {
    const path = `/conversations/${item.id}`;
    const offer = (/** @type {string} */ name, /** @type {() => Promise<unknown>} */ action) => {
      find(this.#menu, `.${name}`).onclick = () => {
        this.#menu.close();
        action().catch((error) => report(this, error));
      };
    };
    offer("rename", () => this.#rename(item));
    offer("share", async () => find(document, "share-dialog", ShareDialog).open(item));
    offer("pin", () => api("PATCH", path, { pinned: !item.pinned }));
    offer("archive", () => api("PATCH", path, { archived: !item.archived }));
    offer("readers", () => this.#showReaders(path));
    offer("delete", () => this.#delete(item));
    find(this, ".pin").textContent = item.pinned ? gettext("Unpin") : gettext("Pin");
    find(this, ".archive").textContent = item.archived ? gettext("Unarchive") : gettext("Archive");
    for (const form of ["md", "json"]) find(this, `.${form}`, HTMLAnchorElement).href = `/api${path}/export.${form}`;
    for (const action of this.#menu.querySelectorAll("button")) action.hidden = Boolean(item.shared_by);
    this.#menu.showModal();
    const { left, bottom } = button.getBoundingClientRect();
    this.#menu.style.left = `${Math.min(left, innerWidth - this.#menu.offsetWidth - 8)}px`;
    this.#menu.style.top = `${Math.min(bottom, innerHeight - this.#menu.offsetHeight - 8)}px`;
  }

  /** @param {Listed} item */
  async #rename({ id, title }) {
    const input = find(this, "#new-title", HTMLInputElement);
    const key = keyOf("title", id);
    keepTyped(input, key, title);
    const answer = confirmed(find(this, "dialog.renaming", HTMLDialogElement));
    input.select();
    if (await answer) await api("PATCH", `/conversations/${id}`, { title: input.value });
    forget(key);
  }

  /** @param {string} path */
  async #showReaders(path) {
    /** @type {{items: {user: string, last: string}[]}} */
    const { items } = await api("GET", `${path}/readers`);
    const lines = items.map(({ user, last }) =>
      gettext("%(user)s, most recently on %(time)s", { user, time: new Date(last).toLocaleString(locale) }),
    );
    if (!items.length) lines.push(gettext("Nobody else has opened this conversation."));
    find(this, ".names").replaceChildren(...lines.map((line) => textElement("p", "", line)));
    find(this, "dialog.reading", HTMLDialogElement).showModal();
  }

  /** @param {Listed} item */
  async #delete({ id, title }) {
    /** @type {Inbox} */
    const own = await api("GET", `/approvals?own=true&status=awaiting_countersign&conversation=${id}`);
    const waiting = own.items.map(({ call }) => call);
    if (!(await mayWithdraw(waiting, "discard"))) return;
    fire(this, "deleted", id); // leaves it first, or the socket would report the deletion as news
    await api("DELETE", `/conversations/${id}`);
    const [words, undo] = [
      gettext("Deleted “%(title)s”. Reviewers can still read it.", { title: title || gettext("New conversation") }),
      find(this, ".undo"),
    ];
    find(this.#toast, "span").textContent = words;
    undo.onclick = () => {
      this.#toast.hidden = true;
      api("POST", `/conversations/${id}/restore`).then(
        () => fire(this, "restored", id),
        (error) => report(this, error),
      );
    };
    this.#toast.hidden = false;
    undo.focus();
    clearInterval(this.#timer);
    this.#timer = setInterval(() => {
      this.#toast.hidden ||= !this.#toast.matches(":hover, :has(:focus-visible)");
    }, UNDO_MS);
  }
}

customElements.define("conversation-menu", ConversationMenu);
