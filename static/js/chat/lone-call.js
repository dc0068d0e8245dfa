import { api, sentence } from "../api.js";
import { find, showText } from "../dom.js";
import { ToolCall } from "./tool-call.js";

/** @import { Call, Progress } from "./shapes.js" */

const OPEN = ["pending", "awaiting_countersign", "approved", "running"];
const RECHECK_MS = 10_000; // its events have no numbers, so a lost one would go unnoticed

/** The page of one call that belongs to no conversation, such as one made with "Try it". */
export class LoneCall extends HTMLElement {
  /** @type {string | null} */
  #id = null;
  #asked = 0;
  #timer = 0;

  /** @param {string | null} id with null, it is hidden */
  open(id) {
    this.#id = id;
    this.hidden = !id;
    find(this, ".place").replaceChildren(id ? new ToolCall() : "");
    showText(find(this, ".failed"), null);
    this.refresh();
  }

  /** @param {{id: string, progress?: Progress}} event */
  hear({ id, progress }) {
    if (id !== this.#id) return;
    if (progress) find(this, "tool-call", ToolCall).showProgress(progress);
    else this.refresh();
  }

  async refresh() {
    const asked = ++this.#asked;
    clearTimeout(this.#timer);
    if (!this.#id) return;
    this.#timer = setTimeout(() => this.refresh(), RECHECK_MS);
    try {
      /** @type {Call} */
      const call = await api("GET", `/tool-calls/${this.#id}`);
      if (asked !== this.#asked) return;
      find(this, "tool-call", ToolCall).show(call);
      showText(find(this, ".failed"), null);
      if (OPEN.includes(call.status)) return;
      clearTimeout(this.#timer);
      find(this, "details", HTMLDetailsElement).open = true;
    } catch (error) {
      if (asked === this.#asked) showText(find(this, ".failed"), sentence(error));
    }
  }
}

customElements.define("lone-call", LoneCall);
