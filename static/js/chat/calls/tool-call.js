import { api, sentence } from "../../api.js";
import { find, fire, fromTemplate, inOrder, redraw, showText, textElement } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { serverNow } from "../feed.js";
import { duration } from "../figures.js";
import { kept, keyOf } from "../kept.js";
import { mayBeTable, ResultView } from "../results/result-view.js";
import { ApprovalCard } from "./approval-card.js";
import { CallFacts } from "./call-facts.js";
import { isAsking, isOpen, isWaiting, nameOf, noticeOf, statusWordsOf } from "./call-words.js";
import { CommentThread } from "./comment-thread.js";
import { followCalls, showFailure } from "./lost-replies.js";

/** @import { Call, Progress } from "../shapes.js" */

/** @type {Record<string, string>} of a call that has ended. One that did not run is otherwise barred. */
const ICONS = { succeeded: "check", failed: "cross", invalid: "cross", unknown: "alert" };

/** A tool call: a card while it waits for a person, and one line before and after. Its undo comes beneath it. */
export class ToolCall extends HTMLElement {
  /** Whether its reader is a signer, and not its user. */
  signing = false;
  /** Whether its line begins open. */
  expanded = false;
  /** @type {Call | undefined} */
  #call;
  /** @type {ToolCall | undefined} */
  #undo;
  /** @type {Call | undefined} the call that this one undoes, where that is shown above it */
  #original;
  #timer = 0;

  /** @param {Call} call */
  show(call) {
    this.#call = call;
    this.id = `call-${call.id}`;
    this.dataset.status = call.status;
    if (isWaiting(call) || call.unread) {
      if (!(this.firstElementChild instanceof ApprovalCard)) this.#become(ApprovalCard.create(this));
      find(this, "approval-card", ApprovalCard).show(call);
    } else {
      if (!this.querySelector(":scope > .call")) this.#becomeLine(call);
      this.#showLine(call);
      this.#showUndo(call);
      followCalls(find(this, ":scope > .problem"), [call]);
    }
    const original = this.#original ? nameOf(this.#original) : gettext("an earlier call");
    const words = gettext("Undo of: %(call)s", { call: original });
    showLink(find(this, ".undoes", HTMLAnchorElement), this.signing ? null : call.undoes, words);
    this.connectedCallback();
  }

  /** @override */
  focus(/** @type {FocusOptions} */ options = {}) {
    find(this, "approval-card, summary").focus(options);
  }

  /** @param {Node[]} children */
  #become(...children) {
    const focused = this.contains(document.activeElement);
    this.replaceChildren(...children);
    if (focused) this.focus({ preventScroll: true });
  }

  /**
   * It keeps its height while a card beside it waits, so that none slides under the pointer: see calls.css.
   * @param {Call} call
   */
  #becomeLine(call) {
    const card = this.firstElementChild instanceof ApprovalCard ? this.firstElementChild : null;
    if (card) this.style.setProperty("--card-height", `${card.getBoundingClientRect().height}px`);
    this.#become(fromTemplate("tool-call"), card?.problem ?? find(fromTemplate("approval-card"), ".problem"));
    const details = find(this, "details", HTMLDetailsElement);
    details.addEventListener("toggle", () => this.#showResult());
    details.open = this.expanded || location.hash === `#${this.id}` || kept(keyOf("thread", call.id)) !== null;
    find(this, ".undo").addEventListener("click", () => this.#askToUndo());
  }

  /** @param {Progress} progress */
  showProgress(progress) {
    if (this.#call?.status !== "running") return;
    this.#call.progress = progress;
    this.#showStatus(this.#call);
  }

  connectedCallback() {
    clearInterval(this.#timer);
    const call = this.#call;
    if (call?.status === "running" && !call.unread && this.isConnected)
      this.#timer = setInterval(() => this.#showStatus(call), 500);
  }

  disconnectedCallback() {
    clearInterval(this.#timer);
  }

  /** @param {Call} call */
  #showLine(call) {
    const icon = isAsking(call)
      ? "alert"
      : isOpen(call)
        ? "spinner"
        : call.undone
          ? "undo"
          : (ICONS[call.status] ?? "barred");
    find(this, ".state use").setAttribute("href", `#${icon}`);
    find(this, ".state").classList.toggle("spin", icon === "spinner");
    find(this, ".title").textContent = call.summary ?? call.title;
    find(this, ".hint").textContent = call.summary ? "" : (call.shown[0]?.value.slice(0, 100) ?? "");
    find(this, "call-facts", CallFacts).show(call);
    find(this, "comment-thread", CommentThread).show([call], keyOf("thread", call.id));
    this.#showResult();
    showText(find(this, ".notice"), noticeOf(call));
    const [images, sources, alt] = [find(this, ".images"), find(this, ".sources"), gettext("An image from the tool")];
    redraw(images, call.images, () => call.images.map((src) => Object.assign(new Image(), { src, alt })));
    images.hidden = call.images.length === 0;
    redraw(sources, call.sources, () => call.sources.map(sourceItem));
    sources.hidden = call.sources.length === 0;
    if (!this.closest("batch-row")) showQuestions(find(this, "call-questions"), call); // a table has them beneath it
    showOutputs(find(this, "call-outputs"), call);
    this.#showStatus(call);
  }

  /** @param {Call} call */
  #showUndo(call) {
    const { undo } = call;
    const button = find(this, ".undo");
    const wasAsked = document.activeElement === button && !call.may_undo;
    button.hidden = !call.may_undo;
    button.ariaLabel = gettext("Undo: %(call)s", { call: nameOf(call) });
    const words = undo && gettext("Its undo: %(call)s", { call: nameOf(undo) });
    showLink(find(this, ".undone-by", HTMLAnchorElement), undo?.id, words);
    if (!undo) return;
    if (!this.#undo || this.#undo.#call?.id !== undo.id) {
      this.#undo?.remove();
      this.#undo = this.appendChild(new ToolCall());
    }
    this.#undo.#original = call;
    this.#undo.show(undo);
    if (wasAsked) this.#undo.focus();
  }

  async #askToUndo() {
    const [button, problem] = [find(this, ".undo"), find(this, ":scope > .problem")];
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true"; // a disabled button would drop the focus
    const calls = this.#call ? [this.#call] : [];
    showText(problem, null);
    try {
      await api("POST", `/tool-calls/${this.#call?.id}/undo`, {});
      fire(this, "decided");
    } catch (error) {
      showFailure(problem, sentence(error), error, calls);
    }
    button.ariaDisabled = null;
  }

  #showResult() {
    const [call, view] = [this.#call, this.querySelector(":scope > .call result-view")];
    if (!call || !(view instanceof ResultView)) return; // it has become a card again
    view.hidden = !call.result;
    view.classList.toggle("untold", !call.message || call.undoes !== null);
    if (call.result && find(this, "details", HTMLDetailsElement).open) view.show(call.result);
  }

  /** @param {Call} call */
  #showStatus(call) {
    const words = (!isAsking(call) && call.progress?.text) || statusWordsOf(call);
    find(this, ".status").textContent = [inOrder(words), durationOf(call)].filter(Boolean).join(" · ");
    const bar = find(this, "progress", HTMLProgressElement);
    bar.hidden = typeof call.progress?.fraction !== "number";
    bar.value = call.progress?.fraction ?? 0;
  }
}

/**
 * Most calls have no chart, table or file, so the code for those is loaded with the first that has.
 * @param {HTMLElement} outputs a call-outputs element
 * @param {Call} call
 */
export async function showOutputs(outputs, call) {
  const hasTable = call.status === "succeeded" && !call.sources.length && mayBeTable(call.result ?? "", !call.whole);
  outputs.hidden = !(call.whole || call.files.length || call.charts.length || hasTable);
  if (outputs.hidden) return;
  try {
    const { CallOutputs } = await import("../results/call-outputs.js");
    customElements.upgrade(outputs);
    if (outputs instanceof CallOutputs) outputs.show(call, hasTable);
  } catch {
    outputs.textContent = gettext("Its files could not be shown. Reload the page.");
  }
}

/**
 * Few tools ask, so the code for that is loaded with the first that does.
 * @param {HTMLElement} place a call-questions element
 * @param {Call} call
 */
async function showQuestions(place, call) {
  place.hidden = call.questions.length === 0;
  if (place.hidden) return;
  try {
    const { CallQuestions } = await import("./call-questions.js");
    customElements.upgrade(place);
    if (place instanceof CallQuestions) place.show(call);
  } catch {
    place.textContent = gettext("Its question could not be shown. Reload the page.");
  }
}

/**
 * The questions of a table's calls and of their undos, which are shown beneath it, since most rows are closed.
 * @param {Map<string, HTMLElement>} places by call; those that are lacking are added
 * @param {Call[]} calls
 */
export function showTableQuestions(places, calls) {
  for (const call of calls.flatMap((each) => [each, each.undo])) {
    if (!call?.questions.length) continue;
    const place = places.get(call.id) ?? document.createElement("call-questions");
    places.set(call.id, place);
    showQuestions(place, call);
  }
}

/**
 * A link goes to the call where this page shows it, and otherwise to the call's own page.
 * @param {HTMLAnchorElement} link
 * @param {string | null | undefined} id of the call; with none, the link is hidden
 * @param {string | null} words
 */
function showLink(link, id, words) {
  showText(link, id && words);
  if (!id) return;
  link.href = `/calls/${id}`;
  link.onclick = (event) => {
    const shown = document.getElementById(`call-${id}`);
    if (!shown || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    shown.focus();
  };
}

/** @param {Call} call */
function durationOf(call) {
  const { started_at, finished_at } = call;
  if (!started_at || isAsking(call)) return "";
  const ms = (finished_at ? Date.parse(finished_at) : serverNow()) - Date.parse(started_at);
  return duration(finished_at ? Math.max(100, ms) : Math.max(0, ms - (ms % 1000)));
}

/**
 * The server has let only http and https addresses through. The host is shown, since a title can claim anything.
 * @param {{title: string, url: string}} source
 */
function sourceItem({ title, url }) {
  const item = textElement("li", "", "");
  const isOurs = url.startsWith("/documents/");
  if (!(isOurs || URL.canParse(url))) return textElement("li", "", title);
  const link = Object.assign(textElement("a", "", inOrder(title)), {
    href: url,
    target: "_blank",
    rel: "noreferrer",
    dir: "auto",
  });
  item.append(link, isOurs ? "" : ` · ${new URL(url).hostname}`);
  return item;
}

customElements.define("tool-call", ToolCall);
