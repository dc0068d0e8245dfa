import { api, sentence, statusOf } from "../../api.js";
import { find, fromTemplate, inOrder, showText } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { timeOf } from "../calls/call-words.js";
import { copy } from "../clipboard.js";

/** @import { Recipient, Share } from "../shapes.js" */

const NOT_FOUND = 404;
const SUGGEST_AFTER_MS = 150;

/** Shares one of the user's conversations, lists who has it, and revokes. */
export class ShareDialog extends HTMLElement {
  #dialog = find(this, "dialog", HTMLDialogElement);
  #kind = find(this, "select", HTMLSelectElement);
  #name = find(this, ".recipient", HTMLInputElement);
  #link = find(this, ".link");
  #status = find(this, "[role=status]");
  #problem = find(this, ".problem");
  #path = "";
  /** Counts the openings, so that a late reply does not land in the next. */
  #opening = 0;
  #timer = 0;

  connectedCallback() {
    find(this, "form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#attempt(() => this.#share());
    });
    for (const field of [this.#kind, this.#name]) field.addEventListener("input", () => this.#suggestSoon());
    const copier = find(this, ".copy");
    copier.addEventListener("click", () => copy(this.#link.textContent ?? "", copier, this.#link));
    find(this, ".done").addEventListener("click", () => this.#dialog.close());
  }

  /** @param {{id: string, title: string}} conversation */
  open({ id, title }) {
    this.#opening++;
    [this.#path, this.#name.value] = [`/conversations/${id}/shares`, ""];
    find(this, "#share-label").textContent = gettext("Share “%(title)s”", {
      title: inOrder(title || gettext("New conversation")),
    });
    this.#link.textContent = `${location.origin}/c/${id}`;
    find(this, "ul").replaceChildren();
    this.#status.textContent = gettext("Loading…");
    this.#dialog.showModal();
    this.#suggestSoon();
    this.#attempt(async () => {
      /** @type {{items: Share[]}} */
      const { items } = await api("GET", this.#path);
      return () => {
        for (const share of items) this.#list(share);
        this.#status.textContent = this.querySelector("li") ? "" : gettext("It is not shared with anyone.");
      };
    });
  }

  /** @param {() => Promise<() => void>} request which gives what to show of its reply */
  async #attempt(request) {
    const opening = this.#opening;
    showText(this.#problem, null);
    try {
      const show = await request();
      if (opening === this.#opening) show();
    } catch (error) {
      if (opening === this.#opening) showText(this.#problem, sentence(error));
    }
  }

  async #share() {
    const typed = this.#name.value;
    /** @type {Share} */
    const share = await api("POST", this.#path, { [this.#kind.value]: typed.trim() });
    return () => {
      if (this.#name.value === typed) this.#name.value = "";
      this.#list(share);
      this.#status.textContent = gettext("Shared with %(name)s.", { name: nameOf(share) });
    };
  }

  /**
   * A revoked row stays, without its button, so that no other row moves under the pointer.
   * @param {Share} share
   */
  #list(share) {
    if (this.querySelector(`#share-${share.id}`)) return;
    const row = find(fromTemplate("share-row"), "li");
    const [name, button, path] = [find(row, "strong"), find(row, "button"), `${this.#path}/${share.id}`];
    Object.assign(name, { id: `share-${share.id}`, textContent: nameOf(share) });
    const time = timeOf(share.created_at);
    find(row, "small").textContent = share.group
      ? gettext("All in this group, since %(time)s", { time })
      : gettext("Since %(time)s", { time });
    button.setAttribute("aria-describedby", name.id);
    const revoke = async () => {
      await api("DELETE", path).catch((error) => {
        if (statusOf(error) !== NOT_FOUND) throw error; // another tab has revoked it
      });
      return () => {
        if (button.matches(":focus")) find(this, ".done").focus();
        row.classList.add("revoked");
        find(row, "small").textContent = gettext("Revoked");
        this.#status.textContent = gettext("The share with %(name)s has ended.", { name: nameOf(share) });
      };
    };
    button.addEventListener("click", () => this.#attempt(revoke));
    find(this, "ul").append(row);
  }

  #suggestSoon() {
    clearTimeout(this.#timer);
    this.#name.placeholder = this.#kind.value === "user" ? gettext("Username") : gettext("Name of the group");
    this.#timer = setTimeout(() => this.#suggest().catch(() => {}), SUGGEST_AFTER_MS); // any name can still be typed
  }

  async #suggest() {
    const q = this.#name.value;
    /** @type {{items: Recipient[]}} */
    const { items } = await api("GET", `/colleagues?${new URLSearchParams({ q })}`);
    if (q !== this.#name.value) return;
    const options = items.flatMap(({ user, name, group }) => {
      const value = this.#kind.value === "user" ? user : group;
      return value ? [new Option(name ?? "", value)] : [];
    });
    find(this, "datalist").replaceChildren(...options);
  }
}

/** @param {Recipient} recipient */
function nameOf({ user, name, group }) {
  return inOrder(name ? `${name} (${user})` : (user ?? group ?? ""));
}

customElements.define("share-dialog", ShareDialog);
