import { api, sentence } from "../../api.js";

/** @import { CheckedEdit } from "../shapes.js" */

const PAUSE_MS = 200;

/** An edit of a call's arguments. It can be approved only as the server has read and judged it. */
export class CallEdit {
  /** @type {CheckedEdit | null} null until what is typed now has been checked */
  checked = null;
  problem = "";
  #asked = 0;
  #timer = 0;

  /**
   * @param {string} id of the call
   * @param {() => Record<string, string>} typed
   * @param {() => void} onChange
   */
  constructor(id, typed, onChange) {
    this.id = id;
    this.typed = typed;
    this.onChange = onChange;
  }

  checkSoon() {
    this.stop();
    this.#timer = setTimeout(() => this.check(), PAUSE_MS);
    this.onChange();
  }

  async check() {
    this.stop();
    const asked = this.#asked;
    const [checked, problem] = await api("POST", `/tool-calls/${this.id}/form`, { typed: this.typed() }).then(
      (reply) => [reply, ""],
      (error) => [null, sentence(error)],
    );
    if (asked !== this.#asked) return;
    [this.checked, this.problem] = [checked, problem];
    this.onChange();
  }

  stop() {
    clearTimeout(this.#timer);
    this.#asked++;
    this.checked = null;
  }
}
