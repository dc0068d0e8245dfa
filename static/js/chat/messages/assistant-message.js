import { find, fire, fromTemplate, inOrder, setChildren, showText, textElement } from "../../dom.js";
import { gettext, ngettext } from "../../i18n.js";
import { CallGroup } from "../calls/call-group.js";
import { usageOf } from "../figures.js";
import { BranchSwitch } from "./branch-switch.js";
import { ReplyActions } from "./reply-actions.js";
import { keepingSelection } from "./selection.js";
import { StreamedProse } from "./streamed-prose.js";

/** @import { Call, Delta, Message, Writing } from "../shapes.js" */

const WRITTEN_CALLS = 5; // shown as the model writes them. The rest are only counted.

/** One response of the model: its reasoning, its text and its calls. */
export class AssistantMessage extends HTMLElement {
  /** @type {Map<string, CallGroup>} by their tool, and the code that proposed them */
  #groups = new Map();
  #thinking = false;
  /** Once the reader has opened or closed the reasoning, it stays as they left it. */
  #readerChose = false;

  static create() {
    const element = new AssistantMessage();
    element.append(fromTemplate("assistant-message"));
    find(element, "summary").addEventListener("click", () => {
      element.#readerChose = true;
    });
    find(element, ".retry").addEventListener("click", () => fire(element, "retry"));
    find(element, ".continue").addEventListener("click", () => fire(element, "continue"));
    find(element, ".trim-note button").addEventListener("click", () => fire(element, "show-trim"));
    return element;
  }

  /** @param {Message} message */
  show(message) {
    const streaming = message.status === "streaming";
    const begun = Boolean(message.reasoning.trim() || message.text.trim() || message.writing.length);
    const thoughts = find(this, ".thoughts");
    keepingSelection(thoughts, () => {
      thoughts.textContent = streaming ? message.reasoning.trimStart() : message.reasoning.trim();
    });
    find(this, ".reasoning").hidden = !message.reasoning.trim();
    this.#showThinking(streaming && message.reasoning_ms === null, message.reasoning_ms);
    find(this, "streamed-prose", StreamedProse).show(message.html ?? "", message.open_html ?? "");
    find(this, ".writing").replaceChildren();
    message.writing.forEach((call, position) => {
      this.#write(position, call);
    });
    this.showCalls(message.tool_calls);
    find(this, ".working").hidden = !streaming || begun || message.trim?.state === "writing";
    find(this, ".trim-note").hidden = !message.trim;
    find(this, ".trim-note").dataset.state = message.trim?.state ?? "";
    find(this, ".trim-note span").textContent = message.trim?.notice ?? "";
    this.#showEnding(message);
  }

  /** @param {Message} message */
  #showEnding(message) {
    const rejected = message.status === "rejected";
    const notice = rejected ? `${inOrder(message.notice ?? "")} ${gettext("It was asked again.")}` : message.notice;
    this.classList.toggle("rejected", rejected);
    showText(find(this, ":scope > .notice"), message.status === "stopped" ? gettext("Stopped.") : notice);
    find(this, ".failure .error").textContent = message.error;
    showText(find(this, ".failure code"), message.error_detail);
    find(this, ".failure").classList.toggle("unanswered", message.model !== "" && message.first_token_ms === null);
    find(this, ".failure").hidden = !message.error;
    find(this, ".continue").hidden = !message.cut_off || message.status !== "done" || message.tool_calls.length > 0;
    find(this, "branch-switch", BranchSwitch).show(message);
    find(this, "reply-actions", ReplyActions).show(message);
    find(this, ".usage").hidden = message.first_token_ms === null;
    const { summary, rows } = usageOf(message);
    find(this, ".usage summary").textContent = summary;
    find(this, ".usage dl").replaceChildren(
      ...rows.flatMap(([name, value]) => [textElement("dt", "", name), textElement("dd", "", value)]),
    );
  }

  /** @param {Delta} delta */
  extend(delta) {
    const thoughts = find(this, ".thoughts");
    if (delta.reasoning && (thoughts.hasChildNodes() || delta.reasoning.trim())) {
      thoughts.append(thoughts.hasChildNodes() ? delta.reasoning : delta.reasoning.trimStart());
      find(this, ".reasoning").hidden = false;
      if (!this.#thinking) this.#showThinking(true, null);
    }
    if (delta.reasoning_ms !== undefined) this.#showThinking(false, delta.reasoning_ms);
    find(this, "streamed-prose", StreamedProse).extend(delta);
    for (const call of delta.writing ?? []) this.#write(call.position, call);
    if (delta.notice !== undefined) showText(find(this, ":scope > .notice"), delta.notice);
    if (thoughts.hasChildNodes() || delta.open_html || delta.writing) find(this, ".working").hidden = true;
  }

  get calls() {
    return [...this.#groups.values()].flatMap((group) => group.calls);
  }

  /** @param {Call[]} calls those that are new or have changed */
  showCalls(calls) {
    for (const [name, own] of Map.groupBy(calls, ({ name, parent }) => `${parent} ${name}`)) {
      const group = this.#groups.get(name) ?? new CallGroup();
      this.#groups.set(name, group);
      group.show(own);
    }
    const placed = [...this.#groups.values()].flatMap((group) => group.placed).sort((a, b) => a.position - b.position);
    setChildren(
      find(this, ".calls"),
      placed.map(({ element }) => element),
    );
  }

  /**
   * @param {boolean} thinking
   * @param {number | null} ms
   */
  #showThinking(thinking, ms) {
    this.#thinking = thinking;
    const seconds = Math.max(1, Math.round((ms ?? 0) / 1000));
    const done = ms === null ? gettext("Reasoning") : gettext("Thought for %(seconds)s s", { seconds });
    find(this, ".reasoning summary span").textContent = thinking ? gettext("Thinking…") : done;
    if (find(this, ".thoughts").contains(getSelection()?.anchorNode ?? null)) this.#readerChose = true;
    if (!this.#readerChose) find(this, ".reasoning", HTMLDetailsElement).open = thinking;
  }

  /**
   * @param {number} position
   * @param {Writing} more
   */
  #write(position, more) {
    const calls = find(this, ".writing");
    const line =
      calls.children[Math.min(position, WRITTEN_CALLS)] ??
      calls.appendChild(find(fromTemplate("written-call"), ".call"));
    const others = position + 1 - WRITTEN_CALLS;
    find(line, ".name").textContent =
      others > 0 ? ngettext("%(count)s more call", "%(count)s more calls", others) : more.name;
    if (others <= 0) find(line, "pre").append(more.arguments);
  }
}

customElements.define("assistant-message", AssistantMessage);
