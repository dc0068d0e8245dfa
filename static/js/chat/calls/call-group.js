import { find, fromTemplate, setText } from "../../dom.js";
import { gettext, locale } from "../../i18n.js";
import { CallBatch } from "../batches/call-batch.js";
import { showOutputs, showTableQuestions, ToolCall } from "./tool-call.js";

/** @import { Call } from "../shapes.js" */

const MOST_LINES = 5; // of calls that never ask
const MOST_OUTPUTS = 20; // under a table. The others are in their rows

/**
 * A reply's calls of one tool. They are a table if there are several and one asks, or if there are many. Otherwise each
 * has its line. That is chosen once, when all previews are in, since a preview can change a verdict and so the order.
 */
export class CallGroup {
  /** @type {Map<string, Call>} */
  #calls = new Map();
  /** @type {Map<string, ToolCall>} */
  #lines = new Map();
  /** @type {CallBatch | undefined} */
  #batch;
  /** @type {HTMLElement | undefined} the line that is shown while previews are taken */
  #previewing;
  /** @type {Map<string, HTMLElement>} the charts and files of a table's calls, which follow it */
  #outputs = new Map();
  /** @type {Map<string, HTMLElement>} and so do their questions */
  #questions = new Map();

  get calls() {
    return [...this.#calls.values()];
  }

  /** Its elements, each with its place among the reply's calls. */
  get placed() {
    const [whole, [first]] = [this.#batch ?? this.#previewing, this.#calls.values()];
    const beneath = [...this.#questions.values(), ...this.#outputs.values()];
    if (whole) return [whole, ...beneath].map((element) => ({ position: first.position, element }));
    return [...this.#lines].map(([id, element]) => ({ position: this.#calls.get(id)?.position ?? 0, element }));
  }

  /** @param {Call[]} changed */
  show(changed) {
    for (const call of changed) this.#calls.set(call.id, call);
    if (this.#batch) this.#batch.show(changed);
    else if (this.#lines.size) this.#showLines(changed);
    else this.#choose(this.calls);
    if (this.#batch) this.#showOutputs(changed);
    if (this.#batch) showTableQuestions(this.#questions, changed);
  }

  /** @param {Call[]} calls */
  #showOutputs(calls) {
    for (const call of calls.filter(
      ({ id, charts, files }) => charts.length + files.length && !this.#outputs.has(id),
    )) {
      if (this.#outputs.size >= MOST_OUTPUTS) return;
      const outputs = Object.assign(document.createElement("call-outputs"), { className: "call" });
      this.#outputs.set(call.id, outputs);
      showOutputs(outputs, call);
    }
  }

  /** @param {Call[]} calls */
  #choose(calls) {
    const ready = calls.filter(({ status }) => status !== "previewing");
    if (calls.length > 1 && ready.length < calls.length) return this.#showPreviewing(calls, ready.length);
    this.#previewing = undefined;
    const asks = calls.some(({ level, status, decisions }) => {
      return level === "ask" || level === "countersign" || status === "pending" || decisions.length > 0;
    });
    if (calls.length > (asks ? 1 : MOST_LINES)) this.#batch = CallBatch.create(calls, { signing: false });
    else this.#showLines(calls);
  }

  /**
   * @param {Call[]} calls
   * @param {number} ready how many of them have their preview
   */
  #showPreviewing(calls, ready) {
    this.#previewing ??= find(fromTemplate("written-call"), ".call");
    const counts = { ready: ready.toLocaleString(locale), all: calls.length.toLocaleString(locale) };
    setText(find(this.#previewing, ".name"), calls[0].title);
    setText(find(this.#previewing, ".status"), gettext("taking previews: %(ready)s of %(all)s", counts));
  }

  /** @param {Call[]} calls */
  #showLines(calls) {
    for (const call of calls) {
      const line = this.#lines.get(call.id) ?? new ToolCall();
      this.#lines.set(call.id, line);
      line.show(call);
    }
  }
}
