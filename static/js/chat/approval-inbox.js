import { api, sentence, statusOf } from "../api.js";
import { find, fromTemplate, textElement } from "../dom.js";
import { gettext, locale } from "../i18n.js";
import { ApprovalCard } from "./approval-card.js";

/** @import { Call, Inbox, SignatureRequest } from "./shapes.js" */

const NOT_FOUND = 404;
const FOLLOW_MS = 5000;
const UNDECIDED = ["pending", "awaiting_countersign", "approved"];

/**
 * The calls that wait for this user's countersignature, and their count in the sidebar.
 * No row moves: a new one comes last, and one that is over keeps its place, and says what became of it.
 */
export class ApprovalInbox extends HTMLElement {
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map();
  /** @type {Map<string, object>} for each row that is over, a token of the one loop that follows its call */
  #followers = new Map();
  #asked = 0;

  /** @param {number} count */
  showCount(count) {
    Object.assign(find(document, ".count"), { textContent: String(count), hidden: count === 0 });
    this.refresh();
  }

  connectedCallback() {
    this.append(fromTemplate("inbox-end"));
    find(this, ".clear").addEventListener("click", () => {
      this.#clearOver();
      this.querySelector("approval-card")?.scrollIntoView({ block: "nearest" });
    });
  }

  async refresh() {
    if (this.hidden) return this.#clearOver();
    const asked = ++this.#asked;
    try {
      /** @type {Inbox} */
      const { items, own } = await api("GET", "/approvals");
      if (asked !== this.#asked) return;
      this.#showOwn(own);
      const waiting = new Set(items.map(({ call }) => call.id));
      for (const item of items) this.#show(item);
      for (const [id, row] of this.#rows) if (!waiting.has(id) && !row.matches(".is-over")) this.#showOver(id, row);
      find(this, ".empty").textContent = items.length ? "" : gettext("Nothing is waiting for your signature.");
    } catch (error) {
      if (asked === this.#asked) find(this, ".empty").textContent = sentence(error);
    }
  }

  /** @param {Call[]} calls those that are in no conversation, and so have no other way to them */
  #showOwn(calls) {
    const items = calls.map(({ id, title, shown }) => {
      const link = textElement("a", "", [title, shown[0]?.value.slice(0, 60)].filter(Boolean).join(" · "));
      const item = textElement("li", "", "");
      item.append(Object.assign(link, { href: `/calls/${id}` }));
      return item;
    });
    find(this, ".own ul").replaceChildren(...items);
    find(this, ".own").hidden = calls.length === 0;
  }

  /** @param {SignatureRequest} item */
  #show({ user, name, message, call }) {
    let row = this.#rows.get(call.id);
    if (!row) {
      row = find(this, ".requests").appendChild(find(fromTemplate("signature-request"), "article"));
      row.append(ApprovalCard.create({ signing: true }));
      this.#rows.set(call.id, row);
    }
    row.classList.remove("is-over");
    this.#followers.delete(call.id);
    find(row, ".asker").textContent = gettext("%(user)s asks, after writing:", {
      user: name ? `${name} (${user})` : user,
    });
    find(row, ".bubble").textContent = message;
    find(row, "approval-card", ApprovalCard).show(call);
  }

  /**
   * @param {string} id
   * @param {HTMLElement} row
   */
  #showOver(id, row) {
    const card = find(row, "approval-card", ApprovalCard);
    card.style.minHeight = `${card.getBoundingClientRect().height}px`;
    row.classList.add("is-over");
    card.showOver("");
    this.#follow(id, card);
  }

  /**
   * Asks what became of a call until it is decided. The socket tells only of those that wait for this user.
   * @param {string} id
   * @param {ApprovalCard} card
   */
  async #follow(id, card) {
    const token = {};
    this.#followers.set(id, token);
    let shown = "";
    while (this.#followers.get(id) === token) {
      const { words, isFinal } = await fetchOutcome(id);
      if (this.#followers.get(id) !== token) return;
      if (words !== shown) card.showOver(words);
      if (isFinal) return;
      shown = words;
      await new Promise((resolve) => setTimeout(resolve, FOLLOW_MS));
    }
  }

  #clearOver() {
    for (const [id, row] of this.#rows) {
      if (!row.matches(".is-over")) continue;
      row.remove();
      this.#rows.delete(id);
      this.#followers.delete(id);
    }
  }
}

/** @param {string} id */
async function fetchOutcome(id) {
  try {
    const call = await api("GET", `/tool-calls/${id}`);
    return { words: outcomeOf(call), isFinal: !UNDECIDED.includes(call.status) };
  } catch (error) {
    return statusOf(error) === NOT_FOUND
      ? { words: gettext("It no longer waits for a group that you are in."), isFinal: true }
      : { words: gettext("What became of it could not be read. This page keeps trying."), isFinal: false };
  }
}

/** @param {Call} call */
function outcomeOf({ status, level, reason, notice, decisions, awaited, started_at }) {
  const list = new Intl.ListFormat(locale);
  const signers = new Set(decisions.filter(({ stage }) => stage !== "user").map(({ user }) => user));
  const signed = signers.size ? gettext("Countersigned by %(users)s.", { users: list.format(signers) }) : "";
  if (status === "denied") return gettext("Denied by %(user)s.", { user: decisions.at(-1)?.user ?? "" });
  if (started_at || status === "approved") return signed;
  if (status === "pending") return gettext("It has gone back to its user.");
  if (status !== "awaiting_countersign") return notice ?? "";
  if (level === "deny") return reason ?? "";
  return `${signed} ${gettext("It now waits for %(groups)s.", { groups: list.format(awaited) })}`.trim();
}

customElements.define("approval-inbox", ApprovalInbox);
