import { api, report } from "../../api.js";
import { find, fromTemplate, showText } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { CallBatch } from "../batches/call-batch.js";
import { ApprovalCard } from "../calls/approval-card.js";
import { nameOf, sendingOf, timeOf } from "../calls/call-words.js";
import { askerOf } from "../calls/comment-thread.js";
import { showMessages } from "../calls/signer-context.js";
import { showTableQuestions, ToolCall } from "../calls/tool-call.js";
import { forget, keep, kept, keyOf, user as me } from "../kept.js";

/** @import { View } from "./inbox-list.js" */
/** @import { Call, Item } from "../shapes.js" */

/**
 * Whether the reader has this call before them as a countersigner, and not as its user or a routine's approver.
 * @param {Item} item
 */
export function isForSigner({ user, call }) {
  if (user === me || !call.is_approver) return user !== me;
  return call.status === "awaiting_countersign" && sendingOf(call)?.user !== me;
}

/**
 * Gives a batch's last row what was typed on the batch's table, and not yet sent.
 * @param {Call} call
 */
export function inheritTyped({ id, batch, name }) {
  for (const kind of /** @type {const} */ (["decision", "thread", "note"])) {
    const from = keyOf(kind, batch, name);
    const to = keyOf(kind, kept(from)?.about ?? id); // a comment on one row stays with that row
    if (kept(from) && !kept(to) && keep(to, kept(from))) forget(from);
  }
}

/** One entry of the Approvals page: who asked and why, and the card of their call or their batch. */
export class InboxRequest {
  element = find(fromTemplate("inbox-request"), "article");
  /** @type {Map<string, Call>} */
  calls = new Map();
  /** @type {CallBatch | ApprovalCard | ToolCall} */
  #card;
  /** @type {Map<string, HTMLElement>} by call */
  #questions = new Map();

  /**
   * @param {Item} item the first of its calls, as it was listed
   * @param {Call[]} calls
   * @param {View} view
   */
  constructor(item, calls, view) {
    const signing = isForSigner(item);
    this.signing = signing;
    if (calls.length > 1) this.#card = CallBatch.create(calls, { signing });
    else if (view === "sign" && signing) this.#card = ApprovalCard.create({ signing });
    else this.#card = Object.assign(new ToolCall(), { signing });
    this.element.append(this.#card);
    find(this.element, ".when").textContent = timeOf(item.at);
    if (signing || item.call.is_approver) this.#showContext(item, view);
    if (!signing || item.call.is_approver) this.#showOrigin(item.call);
    if (this.#card instanceof CallBatch) this.#note(calls);
    else this.show(calls);
  }

  /** Whether calls of its batch that come later join it. A single card never turns into a table. */
  get takesMore() {
    return this.#card instanceof CallBatch;
  }

  /** @param {Call[]} calls that are new or have changed */
  show(calls) {
    const card = this.#card;
    if (card instanceof CallBatch) card.show(calls);
    else {
      const isEnding = card instanceof ApprovalCard && card.isConnected && !calls[0].signable;
      if (isEnding) card.style.minHeight = `${card.getBoundingClientRect().height}px`; // it keeps its place
      card.show(calls[0]);
    }
    this.#note(calls);
  }

  /** @param {Call[]} calls */
  #note(calls) {
    for (const call of calls) this.calls.set(call.id, call);
    if (this.#card instanceof CallBatch) showTableQuestions(this.#questions, calls);
    this.element.append(...[...this.#questions.values()].filter(({ parentNode }) => !parentNode));
    const user = askerOf([...this.calls.values()]);
    showText(find(this.element, ".question"), user && gettext("%(user)s has written", { user }));
  }

  /**
   * @param {Item} item
   * @param {View} view
   */
  #showContext(item, view) {
    const context = find(this.element, ".context", HTMLDetailsElement);
    const user = item.name ? `${item.name} (${item.user})` : item.user;
    const asks = item.message ? gettext("%(user)s asks, after writing:", { user }) : gettext("%(user)s asks", { user });
    find(context, ".asker").textContent = view === "sign" ? asks : gettext("%(user)s asked", { user });
    if (item.call.routine) {
      const names = { routine: item.call.routine, user };
      const approver = item.call.deciders && sendingOf(item.call)?.user;
      find(context, ".asker").textContent = approver
        ? gettext("The routine “%(routine)s”, as %(user)s, approved by %(approver)s", { ...names, approver })
        : gettext("The routine “%(routine)s”, as %(user)s", names);
    }
    Object.assign(context, { hidden: false, open: view === "sign" });
    showMessages(context, item);
    const whole = find(context, ".whole");
    whole.hidden = !item.cut;
    whole.addEventListener("click", async () => {
      try {
        showMessages(context, await api("GET", `/tool-calls/${item.id}/context`));
        find(context, "summary").focus();
        whole.hidden = true;
      } catch (error) {
        report(this.element, error);
      }
    });
  }

  /** @param {Call} call */
  #showOrigin(call) {
    const link = find(this.element, ".origin", HTMLAnchorElement);
    link.href = call.conversation ? `/c/${call.conversation}#message-${call.message}` : `/calls/${call.id}`;
    showText(link, call.conversation ? gettext("Open the conversation") : nameOf(call));
  }
}
