import { find, inOrder, on, redraw } from "../../dom.js";
import { FailureNotice } from "./failure-notice.js";
import { countQuestions, showCounts } from "./inbox-counts.js";
import { InboxList } from "./inbox-list.js";

/** @import { View } from "./inbox-list.js" */
/** @import { Counts, Inbox } from "../shapes.js" */

/** @type {Record<View, string[]>} */
const FILTERS = { sign: ["user", "tool", "q"], own: ["tool", "q"], history: ["user", "tool", "status", "q"] };
const PAUSE_MS = 300;

/** The Approvals page: what waits for this user's signature, their own waiting calls, and what they have decided. */
export class ApprovalInbox extends HTMLElement {
  /** @type {InboxList | null} */
  #list = null;
  #failed = 0;
  #timer = 0;

  connectedCallback() {
    const form = find(this, "form");
    form.addEventListener("input", ({ target }) => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#filter(), target instanceof HTMLSelectElement ? 0 : PAUSE_MS);
    });
    form.addEventListener("submit", (event) => event.preventDefault());
    on(this, "listed", (/** @type {Inbox} */ { users, tools }) => {
      this.#offer("user", new Map(users.map((user) => [user, user])));
      this.#offer("tool", new Map(tools.map(({ name, title }) => [name, title])));
    });
  }

  /**
   * The view and the filters are in the page's address, so they survive a reload.
   * @param {boolean} shown
   */
  open(shown) {
    clearTimeout(this.#timer);
    this.hidden = !shown;
    find(document, ".inbox").ariaCurrent = shown ? "page" : null;
    find(document, ".to-chat").ariaCurrent = shown ? null : "page";
    this.#list?.remove();
    this.#list = null;
    if (!shown) return;
    const [view, query] = [viewInAddress(), new URLSearchParams(location.search)];
    for (const link of this.querySelectorAll("[data-view]"))
      link.ariaCurrent = link.getAttribute("data-view") === view ? "page" : null;
    for (const name of FILTERS.history) {
      const [control, value] = [this.#control(name), query.get(name) ?? ""];
      control.hidden = !FILTERS[view].includes(name);
      if (name === "user" || name === "tool") this.#offer(name, new Map(), value);
      control.value = value;
    }
    this.#filter();
    this.#notice.refresh(this.#failed);
  }

  refresh() {
    this.#list?.refresh();
  }

  /** @param {Counts} counts */
  showCounts(counts) {
    showCounts(counts);
    this.#failed = counts.failed;
    if (!this.hidden) this.#notice.refresh(counts.failed);
    this.refresh();
  }

  /** @param {string[]} ids of calls that have changed */
  hear(ids) {
    this.#list?.hear(ids);
    countQuestions();
  }

  get #notice() {
    return find(this, "failure-notice", FailureNotice);
  }

  /** @param {string} name */
  #control(name) {
    const control = find(this, `form [name=${name}]`);
    return control instanceof HTMLSelectElement ? control : find(this, `form [name=${name}]`, HTMLInputElement);
  }

  /**
   * Gives a filter its options. The one that is chosen stays, also when nothing has it any more.
   * @param {string} name
   * @param {Map<string, string>} labels by value
   * @param {string} chosen
   */
  #offer(name, labels, chosen = this.#control(name).value) {
    const select = this.#control(name);
    if (chosen && !labels.has(chosen)) labels.set(chosen, inOrder(chosen));
    const any = find(select, "option");
    redraw(select, [...labels], () => [any, ...[...labels].map(([value, label]) => new Option(label, value))]);
    select.value = chosen;
  }

  #filter() {
    const view = viewInAddress();
    const entries = FILTERS[view].map((name) => [name, this.#control(name).value.trim()]);
    const filters = Object.fromEntries(entries.filter(([, value]) => value));
    const query = new URLSearchParams({ ...(view === "sign" ? {} : { view }), ...filters });
    history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
    this.#list?.remove();
    this.#list = find(this, ".listing").appendChild(InboxList.create(view, filters));
  }
}

/** @returns {View} */
function viewInAddress() {
  const view = new URLSearchParams(location.search).get("view");
  return view === "own" || view === "history" ? view : "sign";
}

customElements.define("approval-inbox", ApprovalInbox);
