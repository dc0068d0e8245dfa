import { api, sentence } from "../../api.js";
import { find, fire, redraw, showText, textElement } from "../../dom.js";
import { ngettext } from "../../i18n.js";
import { nameOf, noticeOf } from "../calls/call-words.js";

/** @import { Inbox, Item } from "../shapes.js" */

const SHOWN = 100; // once those are dismissed, the next come

/** Tells a signer of the calls that they signed and that then failed, until they dismiss it. */
export class FailureNotice extends HTMLElement {
  /** @type {Item[]} */
  #items = [];
  #asked = 0;

  connectedCallback() {
    find(this, "button").onclick = () => this.#dismiss();
  }

  /** @param {number} count of the failures, as the socket gave it */
  async refresh(count) {
    const asked = ++this.#asked;
    if (!count) return this.#show({ count, items: [] });
    try {
      const page = await api("GET", `/approvals?failed=true&limit=${SHOWN}`);
      if (asked === this.#asked) this.#show(page);
    } catch (error) {
      if (asked !== this.#asked) return;
      this.#show({ count, items: [] });
      showText(find(this, ".problem"), sentence(error));
    }
  }

  /** @param {Pick<Inbox, "count" | "items">} page */
  #show({ count, items }) {
    const words = ngettext(
      "%(count)s call that you signed did not succeed.",
      "%(count)s calls that you signed did not succeed.",
      count,
    );
    if (count && this.hidden) fire(this, "announce", words);
    this.#items = items;
    this.hidden = count === 0;
    find(this, "strong").textContent = words;
    const lines = items.map(({ user, call }) => `${nameOf(call)} (${user}): ${noticeOf(call)}`);
    redraw(find(this, "ul"), lines, () => lines.map((line) => textElement("li", "", line)));
    showText(find(this, ".problem"), null);
  }

  /** Only those that it has named, so that one which failed just now is still told of. */
  async #dismiss() {
    try {
      if (this.#items.length) await api("POST", "/approvals/seen", { calls: this.#items.map(({ id }) => id) });
      await this.refresh(1);
    } catch (error) {
      showText(find(this, ".problem"), sentence(error));
    }
  }
}

customElements.define("failure-notice", FailureNotice);
