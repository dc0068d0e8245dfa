import { api, sentence, statusOf } from "../../api.js";
import { find, fire, fromTemplate, isComposing, showText, submits } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { forget, keep, kept, keyOf } from "../kept.js";
import { TextGuard } from "../text-guard.js";
import { ArgumentForm } from "./argument-form.js";
import { CallEdit } from "./call-edit.js";
import { CallFacts } from "./call-facts.js";
import { askingOf, isWatched, listOf, outcomeOf, waitingOf } from "./call-words.js";
import { CommentThread } from "./comment-thread.js";
import { asSeen, countersign, lacksPasskey, needsPasskey } from "./deciding.js";
import { followCalls, showFailure } from "./lost-replies.js";
import { SignerContext } from "./signer-context.js";

/** @import { Call } from "../shapes.js" */
/** @typedef {"choices" | "denying" | "editing" | "waiting" | "over"} Part */
/** @typedef {{typed?: Record<string, string>, reason?: string}} Unsent an edit, or the reason for a denial */

const CONFLICT = 409;
/** @type {Part[]} */
const PARTS = ["choices", "denying", "editing", "waiting", "over"];

/**
 * Asks a call's user, or a countersigner, for a decision. It never takes the focus, so a stray Enter cannot approve.
 * Fires "editing" with whether an edit is open, and "decided".
 */
export class ApprovalCard extends TextGuard {
  /** @type {Call | undefined} */
  #call;
  /** @type {Part} */
  #part = "choices";
  /** @type {CallEdit | null} */
  #edit = null;
  #signing = false;
  #busy = false;
  /** Says why the last decision failed. ToolCall keeps it when the card becomes a line. */
  problem = document.createElement("p");

  /** @param {{signing: boolean}} options */
  static create({ signing }) {
    const card = new ApprovalCard();
    card.#signing = signing;
    card.role = "group";
    card.tabIndex = -1;
    card.append(fromTemplate("approval-card"));
    card.problem = find(card, ".problem", HTMLParagraphElement);
    card.#listen();
    return card;
  }

  /** What is typed survives a reload, but not the closing of the tab, so leaving the page still asks. */
  hasUnsentText() {
    const denying = this.#part === "denying" && this.#reason.value;
    return Boolean(denying || (this.#edit && Object.keys(this.#form.typed).length));
  }

  #listen() {
    this.#onClick(".approve", () => this.#approve());
    this.#onClick(".approve-edited", () => this.#approveEdit());
    this.#onClick(".edit", () => this.#beginEdit());
    this.#onClick(".withdraw", () => api("POST", `/tool-calls/${this.#call?.id}/withdraw`, {}));
    find(this, ".deny").addEventListener("click", () => {
      this.#showPart("denying");
      this.#reason.focus();
    });
    for (const button of this.querySelectorAll(".cancel")) button.addEventListener("click", () => this.#cancel());
    this.#form.addEventListener("input", () => {
      keep(this.#key, { typed: this.#form.typed });
      this.#edit?.checkSoon();
    });
    this.#reason.addEventListener("input", () => keep(this.#key, { reason: this.#reason.value }));
    this.addEventListener("keydown", (event) => this.#onKey(event));
    find(this, ".denying").addEventListener("submit", (event) => {
      event.preventDefault();
      const call = this.#call;
      if (call) this.#attempt(() => this.#decide(call, { decision: "deny", reason: this.#reason.value }));
    });
  }

  /**
   * @param {string} selector
   * @param {() => Promise<void>} action
   */
  #onClick(selector, action) {
    find(this, selector).addEventListener("click", () => this.#attempt(action));
  }

  /** @param {KeyboardEvent} event */
  async #onKey(event) {
    if (event.key === "Enter" && event.repeat) return event.preventDefault();
    if (event.key === "Escape" && !isComposing(event) && ["denying", "editing"].includes(this.#part)) this.#cancel();
    if (!(this.#edit && submits(event) && event.target instanceof HTMLInputElement)) return;
    if (!this.#form.contains(event.target)) return;
    const approve = find(this, ".approve-edited");
    if (this.#edit.checked) return approve.click();
    await this.#edit.check(); // the user has yet to see how it was read, so the next Enter approves
    approve.focus();
  }

  get #key() {
    return keyOf("decision", this.#call?.id ?? null);
  }

  get #form() {
    return find(this, "argument-form", ArgumentForm);
  }

  get #context() {
    return find(this, "signer-context", SignerContext);
  }

  get #reason() {
    return find(this, ".denying input", HTMLInputElement);
  }

  /** @param {Call} call */
  show(call) {
    const before = this.#call;
    this.#call = call;
    followCalls(this.problem, [call]);
    if (call.unread || isWatched(call) || (this.#signing && !call.signable)) {
      if (this.querySelector("footer :focus")) this.focus({ preventScroll: true });
      this.#showPart("over");
    } else if (!before || subjectOf(call) !== subjectOf(before) || this.#part === "over") {
      if (this.querySelector("footer button:focus")) this.focus(); // off its button, which now approves something else
      const waiting = call.status === "awaiting_countersign" && !this.#signing;
      if (!["editing", "denying"].includes(this.#part) || waiting) this.#showPart(waiting ? "waiting" : "choices");
    }
    if (this.#edit && JSON.stringify(call) !== JSON.stringify(before)) this.#edit.checkSoon();
    this.#draw();
    if (!before && this.#part === "choices") this.#resume(kept(this.#key) ?? {});
  }

  /**
   * Goes on with what was typed before the page was left. Approve is not offered meanwhile: it would pay the old amount.
   * @param {Unsent} unsent
   */
  #resume({ typed, reason }) {
    if (reason) {
      this.#reason.value = reason;
      this.#showPart("denying");
    } else if (typed && Object.keys(typed).length) {
      this.#showPart("editing");
      this.#attempt(() => this.#openEdit(typed));
    }
  }

  /** The call as it would be decided on: with the edit, if there is one. */
  #draw() {
    const call = this.#edit?.checked?.call ?? this.#call;
    if (!call) return;
    const forbidden = call.level === "deny";
    const unchecked = this.#part === "editing" && !this.#edit?.checked;
    Object.assign(this.dataset, { about: subjectOf(call), part: this.#part, status: call.status });
    this.classList.toggle("unchecked", unchecked);
    this.ariaLabel = find(this, "h2").textContent = call.title;
    find(this, ".effect").textContent = this.#heading(call);
    find(this, ".redefined").hidden = !call.redefined;
    showText(find(this, ".misread"), this.#edit?.problem);
    for (const button of this.querySelectorAll("footer button")) button.toggleAttribute("disabled", this.#busy);
    find(this, ".approve-edited", HTMLButtonElement).disabled ||= unchecked || forbidden;
    if (unchecked) return; // the last reading stays, struck out, so that nothing jumps
    find(this, "call-facts", CallFacts).show(call);
    find(this, ".previewed-anew").hidden = !(this.#call?.preview && !call.preview);
    showText(find(this, ".over"), this.#part === "over" && !isWatched(call) ? outcomeOf(call) : null);
    const isToSend = call.status === "pending" && call.awaited.length > 0 && !forbidden && this.#part !== "over";
    this.#context.show(isToSend && !this.#signing ? [call] : [], keyOf("note", call.id));
    find(this, "comment-thread", CommentThread).show([call], keyOf("thread", call.id));
    this.#drawChoices(call);
  }

  /** @param {Call} call */
  #heading(call) {
    if (isWatched(call)) return waitingOf([call]);
    if (this.#part === "over") return gettext("No longer waiting for you");
    if (call.level === "deny") return this.#edit ? gettext("This edit is forbidden") : gettext("Now forbidden");
    if (this.#part === "waiting") return gettext("Waiting for %(groups)s", { groups: listOf(call.awaited) });
    return askingOf(call, this.#signing);
  }

  /** @param {Call} call */
  #drawChoices(call) {
    const groups = listOf(call.awaited);
    const approve = groups ? gettext("Approve and send to %(groups)s", { groups }) : gettext("Approve");
    const sign = needsPasskey(call) ? gettext("Countersign with a passkey") : gettext("Countersign");
    find(this, ".approve").textContent = this.#signing ? sign : approve;
    find(this, ".add-passkey").hidden = !(this.#signing && lacksPasskey([call]));
    find(this, ".approve").hidden = call.level === "deny" || Boolean(call.connect);
    find(this, ".approve-edited").textContent = groups
      ? gettext("Approve as edited and send to %(groups)s", { groups })
      : gettext("Approve as edited");
    find(this, ".connect", HTMLAnchorElement).href = call.connect ?? "";
    find(this, ".connect").hidden = find(this, ".unconnected").hidden = !call.connect;
    find(this, ".edit").hidden = this.#signing || call.undoes !== null;
    find(this, ".standing .here", HTMLOptGroupElement).disabled = !call.message; // it is in no conversation
    find(this, ".standing").hidden = this.#signing || !call.may_stand || !["choices", "editing"].includes(this.#part);
  }

  /** @param {Part} shown */
  #showPart(shown) {
    if (shown === "waiting" || shown === "over") forget(this.#key);
    if ((this.#part === "editing") !== (shown === "editing")) fire(this, "editing", shown === "editing");
    this.#part = shown;
    for (const part of PARTS)
      for (const each of this.querySelectorAll(`.${part}`)) each.toggleAttribute("hidden", part !== shown);
    if (shown !== "editing") {
      this.#edit?.stop();
      this.#edit = null;
    }
    this.#draw();
  }

  #cancel() {
    forget(this.#key);
    showText(this.problem, null);
    this.#showPart("choices");
    this.focus();
  }

  #standing() {
    const select = find(this, ".standing", HTMLSelectElement);
    const [within, args] = select.value.split(" ");
    return select.hidden || !within ? null : { within, arguments: args };
  }

  async #approve() {
    const call = this.#call;
    if (!call) return;
    if (this.#signing) await countersign([call], (more) => this.#decide(call, { decision: "approve", ...more }));
    else await this.#approveAs(call);
  }

  /**
   * @param {Call} shown the call, or what an edit would make of it
   * @param {string} [edited] the arguments, as JSON text
   */
  async #approveAs(shown, edited) {
    const approval = { decision: "approve", standing: this.#standing(), approvers: shown.awaited };
    await this.#decide(this.#call ?? shown, { ...approval, ...this.#context.chosen }, edited);
    if (shown.preview || !this.#call?.preview) this.#context.clear(); // otherwise it asks again, with a new preview
  }

  async #beginEdit() {
    await this.#openEdit({});
    this.#form.focusFirst();
  }

  /** @param {Record<string, string>} typed */
  async #openEdit(typed) {
    const id = this.#call?.id ?? "";
    const { fields } = await api("GET", `/tool-calls/${id}/form`);
    if (this.#call?.status !== "pending") return; // it has been decided in another tab
    this.#showPart("editing");
    this.#form.show(fields, typed);
    this.#edit = new CallEdit(
      id,
      () => this.#form.typed,
      () => this.#draw(),
    );
    this.#edit.check();
  }

  async #approveEdit() {
    const checked = this.#edit?.checked;
    if (!checked) return;
    try {
      await this.#approveAs(checked.call, checked.arguments);
    } catch (error) {
      if (statusOf(error) === CONFLICT) this.#edit?.check(); // its verdict is no longer the one that is shown
      throw error;
    }
    if (this.#edit) this.#showPart("choices"); // it repeats another call, and waits for a second look
  }

  /**
   * @param {Call} call as it was shown
   * @param {object} decision
   * @param {string} [edited] the arguments, as JSON text
   */
  async #decide(call, decision, edited) {
    const { id, ...seen } = asSeen(call);
    const body = JSON.stringify({ ...seen, ...decision });
    await api("POST", `/tool-calls/${id}/decision`, edited ? `{"arguments":${edited},${body.slice(1)}` : body);
    forget(this.#key);
    fire(this, "decided");
  }

  /** @param {() => Promise<void>} action */
  async #attempt(action) {
    if (this.querySelector("button:focus")) this.focus({ preventScroll: true }); // a disabled button drops the focus
    const calls = this.#call ? [this.#call] : [];
    this.#busy = true;
    showText(this.problem, null);
    this.#draw();
    try {
      await action();
    } catch (error) {
      showFailure(this.problem, sentence(error), error, calls);
    }
    this.#busy = false;
    this.#draw();
  }
}

/**
 * What a click on the card would decide.
 * @param {Call} call
 */
function subjectOf({ digest, status, warning }) {
  return `${digest} ${status} ${warning}`;
}

customElements.define("approval-card", ApprovalCard);
