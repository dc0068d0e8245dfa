import { api, sentence } from "../../api.js";
import { find, showText } from "../../dom.js";
import { user as me } from "../kept.js";
import { isOpen, sendingOf } from "./call-words.js";
import { ToolCall } from "./tool-call.js";

/** @import { Call, Progress } from "../shapes.js" */

const RECHECK_MS = 10_000; // its events have no numbers, so a lost one would go unnoticed

/** The page of one call, such as one from "Try it" or another client, which belongs to no conversation. */
export class LoneCall extends HTMLElement {
  /** @type {string | null} */
  #id = null;
  /** @type {string | undefined} */
  #undoId;
  #asked = 0;
  #timer = 0;

  /** @param {string | null} id with null, it is hidden */
  open(id) {
    this.#id = id;
    this.hidden = !id;
    find(this, ".place").replaceChildren(id ? Object.assign(new ToolCall(), { expanded: true }) : "");
    for (const each of this.querySelectorAll(".origin, .failed")) each.toggleAttribute("hidden", true);
    this.refresh();
  }

  /** @param {string[]} ids of calls that have changed */
  hear(ids) {
    if (ids.some((id) => id === this.#id || id === this.#undoId)) this.refresh();
  }

  /**
   * @param {string} id
   * @param {Progress} progress
   */
  showProgress(id, progress) {
    const call = document.getElementById(`call-${id}`);
    if (call instanceof ToolCall) call.showProgress(progress);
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
      this.#show(call);
      if (!isOpen(call.undo ?? call)) clearTimeout(this.#timer);
    } catch (error) {
      if (asked === this.#asked) showText(find(this, ".failed"), sentence(error));
    }
  }

  /** @param {Call} call */
  #show(call) {
    const signing = !call.shared_by && !call.conversation && (sendingOf(call)?.user ?? me) !== me;
    this.#undoId = call.undo?.id;
    Object.assign(find(this, "tool-call", ToolCall), { signing }).show(call);
    find(this, ".by-hand").hidden = signing || call.conversation !== null || call.client !== null;
    find(this, ".of-another").hidden = !signing;
    find(this, ".in-chat").hidden = call.conversation === null;
    find(this, ".in-chat a", HTMLAnchorElement).href = `/c/${call.conversation}#message-${call.message}`;
    showText(find(this, ".failed"), null);
  }
}

customElements.define("lone-call", LoneCall);
