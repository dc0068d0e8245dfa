import { api, isLeaving, sentence, statusOf } from "../api.js";
import { find, fromTemplate, inOrder, isComposing, showText, submits } from "../dom.js";
import { gettext, locale } from "../i18n.js";
import { ArgumentForm } from "./argument-form.js";
import { showArguments } from "./arguments.js";
import { CallEdit } from "./call-edit.js";
import { forget, keep, kept, keyOf } from "./kept.js";

/** @import { Call } from "./shapes.js" */
/** @typedef {"choices" | "denying" | "editing" | "waiting" | "over"} Part */
/** @typedef {{typed?: Record<string, string>, reason?: string}} Unsent an edit, or the reason for a denial */

const CONFLICT = 409;
/** @type {Part[]} */
const PARTS = ["choices", "denying", "editing", "waiting", "over"];

/** Asks a call's user, or a countersigner, for a decision. It never takes the focus, so a stray Enter cannot approve. */
export class ApprovalCard extends HTMLElement {
  /** @type {Call | undefined} */
  #call;
  /** @type {Part} */
  #part = "choices";
  /** @type {CallEdit | null} */
  #edit = null;
  #signing = false;
  #busy = false;
  /** Why the last decision failed. It can outlive the card. */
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

  connectedCallback() {
    addEventListener("beforeunload", this.#guardTyped);
  }

  disconnectedCallback() {
    removeEventListener("beforeunload", this.#guardTyped);
  }

  /**
   * What is typed is kept, but only until the tab is closed.
   * @param {Event} event
   */
  #guardTyped = (event) => {
    if (isLeaving()) return;
    const denying = this.#part === "denying" && this.#reason.value;
    if (denying || (this.#edit && Object.keys(this.#form.typed).length)) event.preventDefault();
  };

  #listen() {
    this.#onClick(".approve", () => this.#decide(this.#approvalOf(this.#call)));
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
      this.#attempt(() => this.#decide({ decision: "deny", reason: this.#reason.value }));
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

  get #reason() {
    return find(this, ".denying input", HTMLInputElement);
  }

  /** @param {Call} call */
  show(call) {
    const before = this.#call;
    this.#call = call;
    if (call.digest !== before?.digest || call.status !== before.status || this.#part === "over") {
      if (this.querySelector("button:focus")) this.focus(); // off its button, which now approves something else
      const waiting = call.status === "awaiting_countersign" && !this.#signing;
      if (this.#part !== "editing" || waiting) this.#showPart(waiting ? "waiting" : "choices");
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

  /** @param {string} words what became of a call that no longer waits for this signer */
  showOver(words) {
    if (this.querySelector(":focus")) this.focus({ preventScroll: true });
    find(this, ".over").textContent = words;
    this.#showPart("over");
  }

  /** The call as it would be decided on: with the edit, if there is one. */
  #draw() {
    const call = this.#edit?.checked?.call ?? this.#call;
    if (!call) return;
    const forbidden = call.level === "deny";
    const unchecked = this.#part === "editing" && !this.#edit?.checked;
    Object.assign(this.dataset, { about: `${call.digest} ${call.status}`, part: this.#part });
    this.classList.toggle("unchecked", unchecked);
    this.ariaLabel = find(this, "h2").textContent = call.title;
    find(this, ".effect").textContent = this.#heading(call);
    find(this, ".redefined").hidden = !call.redefined;
    showText(find(this, ".misread"), this.#edit?.problem);
    for (const button of this.querySelectorAll("button")) button.disabled = this.#busy;
    find(this, ".approve-edited", HTMLButtonElement).disabled ||= unchecked || forbidden;
    if (unchecked) return; // the last reading stays, struck out, so that nothing jumps
    showArguments(this, call);
    const [reason, warns] = [inOrder(call.reason ?? ""), call.warning || forbidden];
    showText(find(this, ".destination"), call.destination);
    showText(find(this, ".reason"), warns ? null : reason);
    showText(find(this, ".warning"), warns ? reason : null);
    const time = new Date(call.expires_at ?? 0).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });
    showText(find(this, ".expiry"), call.status === "pending" ? null : gettext("It expires on %(time)s.", { time }));
    this.#drawChoices(call);
  }

  /** @param {Call} call */
  #heading(call) {
    if (this.#part === "over") return gettext("No longer waiting for you");
    if (call.level === "deny") return this.#edit ? gettext("This edit is forbidden") : gettext("Now forbidden");
    if (this.#part === "waiting") return gettext("Waiting for %(groups)s", { groups: groupsOf(call) });
    const effect = call.read_only ? gettext("Only reads") : gettext("Changes data");
    return `${effect} · ${this.#signing ? gettext("needs your signature") : gettext("needs your approval")}`;
  }

  /** @param {Call} call */
  #drawChoices(call) {
    const groups = groupsOf(call);
    const approve = groups ? gettext("Approve and send to %(groups)s", { groups }) : gettext("Approve");
    find(this, ".approve").textContent = this.#signing ? gettext("Countersign") : approve;
    find(this, ".approve").hidden = call.level === "deny" || Boolean(call.connect);
    find(this, ".approve-edited").textContent = groups
      ? gettext("Approve as edited and send to %(groups)s", { groups })
      : gettext("Approve as edited");
    find(this, ".connect", HTMLAnchorElement).href = call.connect ?? "";
    find(this, ".connect").hidden = find(this, ".unconnected").hidden = !call.connect;
    find(this, ".edit").hidden = this.#signing;
    find(this, ".standing .here", HTMLOptGroupElement).disabled = !call.message; // it is in no conversation
    find(this, ".standing").hidden = this.#signing || !call.may_stand || !["choices", "editing"].includes(this.#part);
  }

  /** @param {Part} shown */
  #showPart(shown) {
    if (shown === "waiting" || shown === "over") forget(this.#key);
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

  /**
   * A user's approval names the groups that the card showed, so that the call cannot run with fewer signatures.
   * @param {Call | undefined} shown
   */
  #approvalOf(shown) {
    return { decision: "approve", standing: this.#standing(), ...(this.#signing ? {} : { approvers: shown?.awaited }) };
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
      await this.#decide(this.#approvalOf(checked.call), checked.arguments);
    } catch (error) {
      if (statusOf(error) === CONFLICT) this.#edit?.check(); // its verdict is no longer the one that is shown
      throw error;
    }
    if (this.#edit) this.#showPart("choices"); // it repeats another call, and waits for a second look
  }

  /**
   * @param {object} decision
   * @param {string} [edited] the arguments, as JSON text
   */
  async #decide(decision, edited) {
    const body = JSON.stringify({ ...decision, digest: this.#call?.digest });
    await api(
      "POST",
      `/tool-calls/${this.#call?.id}/decision`,
      edited ? `{"arguments":${edited},${body.slice(1)}` : body,
    );
    forget(this.#key);
  }

  /** @param {() => Promise<void>} action */
  async #attempt(action) {
    if (this.querySelector("button:focus")) this.focus({ preventScroll: true }); // a disabled button drops the focus
    this.#busy = true;
    showText(this.problem, null);
    this.#draw();
    try {
      await action();
    } catch (error) {
      showText(this.problem, sentence(error));
    }
    this.#busy = false;
    this.#draw();
  }
}

/** @param {Call} call */
function groupsOf(call) {
  return new Intl.ListFormat(locale).format(call.awaited);
}

customElements.define("approval-card", ApprovalCard);
