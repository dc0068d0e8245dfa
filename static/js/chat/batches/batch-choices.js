import { api, sentence, statusOf } from "../../api.js";
import { find, fire, isComposing, setText, showText } from "../../dom.js";
import { gettext, locale, ngettext } from "../../i18n.js";
import { listOf } from "../calls/call-words.js";
import { asSeen, countersign, lacksPasskey, needsPasskey } from "../calls/deciding.js";
import { followCalls, showFailure } from "../calls/lost-replies.js";
import { SignerContext } from "../calls/signer-context.js";
import { forget, keep, kept, keyOf } from "../kept.js";
import { TextGuard } from "../text-guard.js";
import { howMuch } from "./amounts.js";
import { isDoubtful } from "./batch-row.js";

/** @import { BatchRow } from "./batch-row.js" */
/** @import { Call } from "../shapes.js" */

const REFUSALS = 400;
const SERVER_FAULTS = 500; // after one of these, or no reply, the rows may have been decided

/** The buttons that decide a batch's ticked rows. Each says what it would do. Fires "decided" with their calls. */
export class BatchChoices extends TextGuard {
  /** @type {BatchRow[]} */
  #rows = [];
  /** @type {Record<"approve" | "deny" | "withdraw", Call[]>} the calls that each button has been labelled with */
  #chosen = { approve: [], deny: [], withdraw: [] };
  #signing = false;
  /** @type {string[]} name the card in the keys of what is kept */
  #ids = [];
  #denying = false;
  #busy = false;
  #subject = "";
  #subjects = 0;

  /**
   * @param {Call} call any of the batch
   * @param {boolean} signing
   */
  begin({ batch, name }, signing) {
    [this.#signing, this.#ids] = [signing, [batch, name]];
    this.#reason.value = kept(this.#key)?.reason ?? "";
    this.#denying = this.#reason.value !== "";
    this.#reason.addEventListener("input", () => keep(this.#key, { reason: this.#reason.value }));
    find(this, ".approve").addEventListener("click", () => this.#attempt("approve", (calls) => this.#approve(calls)));
    find(this, ".withdraw").addEventListener("click", () =>
      this.#attempt("withdraw", (calls) => api("POST", "/withdrawals", { calls: calls.map(({ id }) => id) })),
    );
    find(this, ".deny").addEventListener("click", () => this.#showDenying(true));
    find(this, ".cancel").addEventListener("click", () => this.#showDenying(false));
    find(this, ".denying").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#attempt("deny", (calls) => this.#deny(calls));
    });
    this.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.repeat) event.preventDefault();
      if (event.key === "Escape" && !isComposing(event) && this.#denying) this.#showDenying(false);
    });
  }

  hasUnsentText() {
    return Boolean(this.#denying && this.#reason.value && this.#chosen.deny.length);
  }

  /** @param {BatchRow[]} rows all of the batch */
  show(rows) {
    this.#rows = rows;
    const calls = rows.map(({ call }) => call);
    followCalls(find(this, ".problem"), calls);
    const ticked = rows.filter((row) => row.ticked);
    const deny = ticked.filter((row) => row.asks).map(({ call }) => call);
    const approve = deny.filter(({ level, connect }) => level !== "deny" && !connect);
    this.#chosen = { approve, deny, withdraw: ticked.filter((row) => row.isSent).map(({ call }) => call) };
    const subject = ticked.map(({ call }) => call.id + call.awaited).join();
    if (subject !== this.#subject) {
      this.#leaveButton(); // it now decides something else
      this.#subject = subject;
      this.dataset.about = String(++this.#subjects);
    }
    this.#draw();
  }

  get #key() {
    return keyOf("decision", ...this.#ids);
  }

  get #reason() {
    return find(this, ".denying input", HTMLInputElement);
  }

  get #context() {
    return find(this, "signer-context", SignerContext);
  }

  #leaveButton() {
    const card = this.closest("call-batch");
    if (this.querySelector("footer button:focus") && card instanceof HTMLElement) card.focus({ preventScroll: true });
  }

  #draw() {
    const { approve, deny, withdraw } = this.#chosen;
    const asking = this.#rows.filter((row) => row.asks).map(({ call }) => call);
    const [asks, isSent] = [asking.length > 0, this.#rows.some((row) => row.isSent)];
    const isDenying = this.#denying && asks;
    const toSend = this.#signing ? [] : asking.filter(({ awaited, level }) => awaited.length && level !== "deny");
    this.#context.show(toSend, keyOf("note", ...this.#ids));
    find(this, "footer").toggleAttribute("hidden", !asks && !isSent);
    find(this, ".choices").toggleAttribute("hidden", isDenying);
    find(this, ".denying").toggleAttribute("hidden", !isDenying);
    this.#drawButton(".approve", asks, approve, withSums(this.#approvalWords(approve), approve));
    this.#drawButton(".deny", asks, deny, gettext("Deny %(count)s…", countOf(deny)));
    this.#drawButton(".denying .danger", asks, deny, withSums(gettext("Deny %(count)s", countOf(deny)), deny));
    this.#drawButton(
      ".withdraw",
      isSent,
      withdraw,
      withSums(gettext("Withdraw %(count)s", countOf(withdraw)), withdraw),
    );
    find(this, ".add-passkey").toggleAttribute("hidden", !(this.#signing && lacksPasskey(asking)));
    showText(find(this, ".hint"), this.#hint(asking));
  }

  /**
   * @param {string} selector
   * @param {boolean} isOffered
   * @param {Call[]} calls that it would decide
   * @param {string} label
   */
  #drawButton(selector, isOffered, calls, label) {
    const button = find(this, selector);
    setText(button, label);
    button.toggleAttribute("hidden", !isOffered);
    button.toggleAttribute("disabled", this.#busy || calls.length === 0);
  }

  /** @param {Call[]} calls */
  #approvalWords(calls) {
    if (this.#signing) {
      return calls.some(needsPasskey)
        ? gettext("Countersign %(count)s with a passkey", countOf(calls))
        : gettext("Countersign %(count)s", countOf(calls));
    }
    const sent = calls.filter(({ awaited }) => awaited.length);
    const groups = listOf(new Set(sent.flatMap(({ awaited }) => awaited)));
    const values = { ...countOf(calls), sent: countOf(sent).count, groups };
    if (!sent.length) return gettext("Approve %(count)s", values);
    return sent.length === calls.length
      ? gettext("Approve %(count)s and send to %(groups)s", values)
      : gettext("Approve %(count)s and send %(sent)s to %(groups)s", values);
  }

  /** @param {Call[]} asking */
  #hint(asking) {
    const { approve, deny, withdraw } = this.#chosen;
    const [doubtful, left] = [approve.filter(isDoubtful).length, asking.length - deny.length];
    if (!asking.length) return withdraw.length ? "" : gettext("Tick the rows to withdraw.");
    const hints = [
      doubtful && ngettext("%(count)s ticked row has a warning.", "%(count)s ticked rows have a warning.", doubtful),
      left &&
        ngettext("%(count)s row is not ticked, and will wait.", "%(count)s rows are not ticked, and will wait.", left),
    ];
    return hints.filter(Boolean).join(" ");
  }

  /** @param {boolean} denying */
  #showDenying(denying) {
    this.#denying = denying;
    if (!denying) this.#forgetReason();
    this.#draw();
    (denying ? this.#reason : find(this, ".deny")).focus();
  }

  #forgetReason() {
    forget(this.#key);
    this.#reason.value = "";
  }

  /** @param {Call[]} calls */
  async #approve(calls) {
    const send = (/** @type {object} */ more) =>
      api("POST", "/decisions", { decision: "approve", calls: calls.map(asSeen), ...more });
    if (this.#signing) return countersign(calls, send);
    if (!calls.some(({ awaited }) => awaited.length)) return send({});
    await send(this.#context.chosen);
    this.#context.clear();
  }

  /** @param {Call[]} calls */
  async #deny(calls) {
    await api("POST", "/decisions", { decision: "deny", calls: calls.map(asSeen), reason: this.#reason.value });
    this.#denying = false;
    this.#forgetReason();
  }

  /**
   * @param {"approve" | "deny" | "withdraw"} choice
   * @param {(calls: Call[]) => Promise<unknown>} action
   */
  async #attempt(choice, action) {
    const calls = this.#chosen[choice];
    if (this.#busy || !calls.length) return;
    const card = this.closest("call-batch");
    if (card instanceof HTMLElement) card.focus({ preventScroll: true }); // a disabled button drops the focus
    this.#busy = true;
    showText(find(this, ".problem"), null);
    this.#draw();
    try {
      await action(calls);
      fire(this, "decided", calls);
    } catch (error) {
      const words = sentence(error);
      const isRefusal = (statusOf(error) ?? 0) >= REFUSALS && (statusOf(error) ?? 0) < SERVER_FAULTS;
      const said = isRefusal ? `${gettext("No row was decided.")} ${words}` : words;
      showFailure(find(this, ".problem"), said, error, calls);
    }
    this.#busy = false;
    this.#draw();
  }
}

/** @param {Call[]} calls */
function countOf(calls) {
  return { count: calls.length.toLocaleString(locale) };
}

/**
 * @param {string} words
 * @param {Call[]} calls
 */
function withSums(words, calls) {
  return [words, howMuch(calls)].filter(Boolean).join(" · ");
}

customElements.define("batch-choices", BatchChoices);
