import { confirmed, find, fromTemplate, inOrder, showText, textElement } from "../dom.js";
import { gettext, locale } from "../i18n.js";
import { ApprovalCard } from "./approval-card.js";
import { showArguments } from "./arguments.js";
import { serverNow } from "./feed.js";
import { duration } from "./figures.js";
import { ResultView } from "./result-view.js";

/** @import { Call, Progress } from "./shapes.js" */

/** @type {Record<string, [icon: string, words: string]>} */
const STATUSES = {
  approved: ["spinner", gettext("starting")],
  running: ["spinner", gettext("running")],
  succeeded: ["check", gettext("allowed")],
  failed: ["cross", gettext("failed")],
  unknown: ["alert", gettext("outcome unknown")],
  denied: ["barred", gettext("denied")],
  expired: ["barred", gettext("expired")],
  blocked: ["barred", gettext("blocked")],
  invalid: ["cross", gettext("invalid, not run")],
  cancelled: ["barred", gettext("cancelled")],
};

/** A tool call: a card while it waits for the user, and one line before and after. */
export class ToolCall extends HTMLElement {
  /** @type {Call | undefined} */
  #call;
  #timer = 0;

  /** @param {Call} call */
  show(call) {
    this.#call = call;
    this.id = `call-${call.id}`;
    this.dataset.status = call.status;
    if (call.status === "pending" || call.status === "awaiting_countersign") {
      if (!(this.firstElementChild instanceof ApprovalCard))
        this.replaceChildren(ApprovalCard.create({ signing: false }));
      find(this, "approval-card", ApprovalCard).show(call);
    } else {
      if (!this.querySelector(".call")) {
        const focused = this.contains(document.activeElement);
        this.#leaveCard();
        if (focused) find(this, "summary").focus({ preventScroll: true });
        find(this, "details").addEventListener("toggle", () => this.#showResult());
        find(this, "details", HTMLDetailsElement).open = location.hash === `#${this.id}`;
      }
      this.#showLine(call);
    }
    this.connectedCallback();
  }

  /** It keeps its height while a card beside it waits, so that none slides under the pointer: see calls.css. */
  #leaveCard() {
    const card = this.firstElementChild instanceof ApprovalCard ? this.firstElementChild : null;
    if (card) this.style.setProperty("--card-height", `${card.getBoundingClientRect().height}px`);
    this.replaceChildren(fromTemplate("tool-call"), card?.problem ?? "");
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
    if (call?.status === "running" && this.isConnected) this.#timer = setInterval(() => this.#showStatus(call), 500);
  }

  disconnectedCallback() {
    clearInterval(this.#timer);
  }

  /** @param {Call} call */
  #showLine(call) {
    const [icon] = STATUSES[call.status];
    find(this, ".state use").setAttribute("href", `#${icon}`);
    find(this, ".state").classList.toggle("spin", icon === "spinner");
    find(this, ".title").textContent = call.title;
    find(this, ".hint").textContent = call.shown[0]?.value.slice(0, 100) ?? "";
    showArguments(this, call);
    showText(find(this, ".why"), inOrder([call.destination, call.reason].filter(Boolean).join("\n")));
    this.#showResult();
    showText(find(this, ".notice"), inOrder(noticeOf(call) ?? ""));
    const alt = gettext("An image from the tool");
    find(this, ".images").replaceChildren(...call.images.map((src) => Object.assign(new Image(), { src, alt })));
    find(this, ".images").hidden = call.images.length === 0;
    find(this, ".sources").replaceChildren(...call.sources.map(sourceItem));
    find(this, ".sources").hidden = call.sources.length === 0;
    this.#showStatus(call);
  }

  #showResult() {
    const [result, view] = [this.#call?.result, find(this, "result-view", ResultView)];
    view.hidden = !result;
    if (result && find(this, "details", HTMLDetailsElement).open) view.show(result);
  }

  /** @param {Call} call */
  #showStatus(call) {
    const words = call.progress?.text || decidedBy(call) || STATUSES[call.status][1];
    find(this, ".status").textContent = [inOrder(words), durationOf(call)].filter(Boolean).join(" · ");
    const bar = find(this, "progress", HTMLProgressElement);
    bar.hidden = typeof call.progress?.fraction !== "number";
    bar.value = call.progress?.fraction ?? 0;
  }
}

/** Asks, if any call of the open conversation waits for a countersignature, and names each. */
export async function mayWithdrawWaiting() {
  const dialog = find(document, "dialog.abandon", HTMLDialogElement);
  const waiting = [...document.querySelectorAll("tool-call[data-status=awaiting_countersign]")].map((call) => {
    const values = [...call.querySelectorAll("h2, dd")].map(({ textContent }) => textContent);
    return textElement("li", "", values.join(" · ").slice(0, 120));
  });
  find(dialog, "ul").replaceChildren(...waiting);
  return waiting.length === 0 || confirmed(dialog);
}

/** @param {Call} call */
function decidedBy({ status, decisions, edited }) {
  const signers = [...new Set(decisions.filter(({ stage }) => stage !== "user").map(({ user }) => user))];
  if (status === "denied") {
    return decisions.at(-1)?.stage === "user"
      ? gettext("denied by you")
      : gettext("denied by %(user)s", { user: decisions.at(-1)?.user ?? "" });
  }
  if (status !== "succeeded" || !decisions.length) return "";
  if (signers.length)
    return gettext("countersigned by %(users)s", { users: new Intl.ListFormat(locale).format(signers) });
  return edited ? gettext("edited and approved by you") : gettext("approved by you");
}

/** @param {Call} call */
function durationOf({ started_at, finished_at }) {
  if (!started_at) return "";
  const ms = (finished_at ? Date.parse(finished_at) : serverNow()) - Date.parse(started_at);
  return duration(finished_at ? Math.max(100, ms) : Math.max(0, ms - (ms % 1000)));
}

/**
 * The server has let only http and https addresses through. The host is shown, since a title can claim anything.
 * @param {{title: string, url: string}} source
 */
function sourceItem({ title, url }) {
  const item = textElement("li", "", "");
  if (!URL.canParse(url)) return textElement("li", "", title);
  const link = Object.assign(textElement("a", "", inOrder(title)), {
    href: url,
    target: "_blank",
    rel: "noreferrer",
    dir: "auto",
  });
  item.append(link, ` · ${new URL(url).hostname}`);
  return item;
}

/** @param {Call} call */
function noticeOf(call) {
  if (call.status === "denied") return call.decisions.at(-1)?.reason;
  if (call.finding) return `${call.notice} ${call.finding}`;
  if (call.status === "unknown") {
    return `${call.notice} ${gettext("It may or may not have taken effect. Check before you try again.")}`;
  }
  if (call.partial) {
    const advice = gettext("Part of it may have taken effect. Check before you try again.");
    return `${call.notice} ${call.detail?.slice(0, 300) ?? ""}\n${advice}`;
  }
  if (call.status === "failed") return `${call.notice} ${call.detail?.slice(0, 300) ?? ""}`;
  return call.notice;
}

customElements.define("tool-call", ToolCall);
