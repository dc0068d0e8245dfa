import { api, sentence } from "../../api.js";
import { find, fire, fromTemplate, on, showText } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { isOpen } from "../calls/call-words.js";
import { InboxRequest, inheritTyped, isForSigner } from "./inbox-request.js";

/** @import { Call, Inbox, Item } from "../shapes.js" */
/** @typedef {"sign" | "own" | "history"} View */

/** @type {Record<View, Record<string, string>>} */
const QUERIES = { sign: {}, own: { own: "true" }, history: { decided: "true", limit: "200" } };
const IDS_A_REQUEST = 100; // which keeps its address within what a proxy takes
const REST_MS = 200; // between two readings, so that a running batch's changes come in bunches
const RETRY_MS = 3000;
const RECHECK_MS = 10_000; // the socket's frames about calls have no numbers, so a lost one would go unnoticed

/**
 * The requests of one view of the Approvals page, under one set of filters. Fires "listed" with the first page.
 * Nothing moves: a new request comes last, and one that is over keeps its place, and says what became of it.
 * Only the history, which has the latest decision first, grows at its top.
 */
export class InboxList extends HTMLElement {
  /** @type {View} */
  #view = "sign";
  /** @type {Record<string, string>} */
  #filters = {};
  /** @type {Map<string, InboxRequest>} by the id of each call that is shown */
  #requests = new Map();
  /** @type {Set<string>} the calls that the list had when it was last read */
  #listed = new Set();
  /** @type {Set<string>} the calls that are to be read again */
  #stale = new Set();
  /** @type {Map<string, Call["comments"]>} by call: those about its whole batch that a row outside the list holds */
  #batchComments = new Map();
  #isListStale = true;
  #isReading = false;
  #pages = 1;
  /** @type {string | null} */
  #next = null;
  #timer = 0;

  /**
   * @param {View} view
   * @param {Record<string, string>} filters
   */
  static create(view, filters) {
    const list = new InboxList();
    [list.#view, list.#filters, list.dataset.view] = [view, filters, view];
    list.append(fromTemplate("inbox-list"));
    find(list, ".clear").addEventListener("click", () => list.#clearOver());
    find(list, ".further").addEventListener("click", () => {
      list.#pages++;
      list.#isListStale = true;
      list.#read();
    });
    for (const name of ["decided", "commented"]) on(list, name, () => list.refresh());
    return list;
  }

  connectedCallback() {
    this.#timer = setInterval(() => this.#recheck(), RECHECK_MS);
    this.#read();
  }

  disconnectedCallback() {
    clearInterval(this.#timer);
  }

  refresh() {
    this.#isListStale = true;
    this.#recheck();
  }

  /** @param {string[]} ids of calls that have changed */
  hear(ids) {
    const changed = new Set(ids);
    this.#isListStale ||= "status" in this.#filters; // a call may have come to that outcome
    for (const { id, undo } of this.#calls) {
      if (!changed.has(id) && !(undo && changed.has(undo.id))) continue;
      this.#stale.add(id);
      this.#isListStale ||= this.#listed.has(id);
    }
    this.#read();
  }

  get #calls() {
    return [...new Set(this.#requests.values())].flatMap(({ calls }) => [...calls.values()]);
  }

  #recheck() {
    for (const call of this.#calls)
      if (isOpen(call.undo ?? call) && !this.#listed.has(call.id)) this.#stale.add(call.id);
    this.#read();
  }

  /** Reads whatever is stale. There is one reading at a time, so an older reply never follows a newer one. */
  async #read() {
    if (this.#isReading) return;
    this.#isReading = true;
    while (this.isConnected && (this.#isListStale || this.#stale.size)) {
      const failed = (this.#isListStale && !(await this.#readList())) || !(await this.#readStale());
      await new Promise((resolve) => setTimeout(resolve, failed ? RETRY_MS : REST_MS));
    }
    this.#isReading = false;
  }

  /** Reads and shows the list. Returns false if that failed. */
  async #readList() {
    const stale = this.#stale;
    [this.#isListStale, this.#stale] = [false, new Set()];
    try {
      const items = await this.#fetchItems();
      const listed = new Set(this.#view === "history" ? [] : items.map(({ id }) => id));
      for (const id of [...stale, ...this.#listed]) if (!listed.has(id)) this.#stale.add(id);
      this.#listed = listed;
      this.#showItems(items);
      this.#showEnd(null);
      return true;
    } catch (error) {
      for (const id of stale) this.#stale.add(id);
      this.#isListStale = true;
      this.#showEnd(sentence(error));
      return false;
    }
  }

  /** Each page that has been asked for. */
  async #fetchItems() {
    /** @type {Item[]} */
    const items = [];
    /** @type {string | null} */
    let cursor = null;
    for (let left = this.#pages; left > 0; left--) {
      const query = new URLSearchParams({ ...QUERIES[this.#view], ...this.#filters, ...(cursor ? { cursor } : {}) });
      /** @type {Inbox} */
      const page = await api("GET", `/approvals?${query}`);
      if (!cursor) fire(this, "listed", page);
      items.push(...page.items);
      cursor = page.next;
      if (!cursor) break;
    }
    this.#next = cursor;
    return items;
  }

  /** Reads and shows the stale calls. Returns false if that failed. */
  async #readStale() {
    const stale = this.#calls.filter(({ id }) => this.#stale.has(id));
    this.#stale.clear();
    try {
      const found = await fetchCalls(stale.map(({ id }) => id));
      const unread =
        this.#view === "sign"
          ? gettext("It no longer waits for a group that you are in.")
          : gettext("You can no longer read this call.");
      this.#showCalls(stale.map((call) => found.get(call.id) ?? { ...call, unread }));
      return true;
    } catch {
      for (const { id } of stale) this.#stale.add(id);
      const unread = gettext("What became of it could not be read. This page keeps trying.");
      const doubtful = stale.filter((call) => isOpen(call) && !this.#listed.has(call.id));
      this.#showCalls(doubtful.map((call) => ({ ...call, unread })));
      return false;
    }
  }

  /** @param {Item[]} items */
  #showItems(items) {
    for (const { id, batch_comments } of items) this.#batchComments.set(id, batch_comments);
    const keyOf = (/** @type {Call} */ { batch, name }) => `${batch} ${name}`;
    const tables = new Map(
      this.#calls.flatMap((call) => {
        const request = this.#requests.get(call.id);
        return request?.takesMore ? [[keyOf(call), request]] : [];
      }),
    );
    // A routine's call can come to one person twice: for their approval and, once another has given that, to be signed.
    const turned = items.filter((item) => this.#requests.get(item.id)?.signing === !isForSigner(item));
    for (const { id, call } of this.#view === "sign" ? turned : []) {
      this.#requests.get(id)?.show([{ ...call, unread: gettext("It is now listed further down.") }]);
      this.#requests.delete(id);
    }
    const added = items.filter(({ id }) => !this.#requests.has(id));
    const made = new Set();
    for (const [key, own] of Map.groupBy(added, ({ call }) => keyOf(call))) {
      let request = tables.get(key);
      if (!request || (this.#view === "sign" && request.signing !== isForSigner(own[0]))) {
        const calls = own.map(({ call }) => this.#asSeenHere(call));
        const isWhole = this.#view === "sign" && !this.#next && Object.keys(this.#filters).length === 0;
        if (isWhole && calls.length === 1) inheritTyped(calls[0]);
        request = new InboxRequest(own[0], calls, this.#view);
        const older = this.#view === "history" ? items.slice(items.indexOf(own[0])) : [];
        const below = older.map(({ id }) => this.#requests.get(id)).find((each) => each && !made.has(each));
        find(this, ".requests").insertBefore(request.element, below?.element ?? null);
        made.add(request);
      }
      for (const { id } of own) this.#requests.set(id, request);
    }
    this.#showCalls(items.filter(({ id }) => !made.has(this.#requests.get(id))).map(({ call }) => call));
  }

  /** @param {Call[]} calls */
  #showCalls(calls) {
    const seen = calls.map((call) => this.#asSeenHere(call));
    for (const [request, own] of Map.groupBy(seen, ({ id }) => this.#requests.get(id))) {
      const changed = own.filter((call) => JSON.stringify(call) !== JSON.stringify(request?.calls.get(call.id)));
      if (changed.length) request?.show(changed);
    }
    find(this, ".clear").toggleAttribute("hidden", this.#over.length === 0);
  }

  /** @param {Call} call */
  #asSeenHere(call) {
    const isListed = this.#view === "sign" && this.#listed.has(call.id);
    const shown = new Set(call.comments.map(({ at }) => at));
    const comments = [...call.comments, ...(this.#batchComments.get(call.id) ?? []).filter(({ at }) => !shown.has(at))];
    return { ...call, comments, signable: isListed && call.status === "awaiting_countersign" && !call.unread };
  }

  /** @param {string | null} problem */
  #showEnd(problem) {
    const empty = {
      sign: gettext("Nothing is waiting for your signature."),
      own: gettext("None of your calls is waiting."),
      history: gettext("You have not decided any call yet."),
    };
    const words = Object.keys(this.#filters).length ? gettext("Nothing matches these filters.") : empty[this.#view];
    const isEmpty = (this.#view === "history" ? this.#requests : this.#listed).size === 0;
    showText(find(this, ".empty"), problem ?? (isEmpty ? words : null));
    find(this, ".further").hidden = this.#next === null;
  }

  /** The requests that have left the list. */
  get #over() {
    const requests = this.#view === "history" ? [] : [...new Set(this.#requests.values())];
    return requests.filter(({ calls }) => ![...calls.keys()].some((id) => this.#listed.has(id)));
  }

  #clearOver() {
    for (const { element, calls } of this.#over) {
      element.remove();
      for (const id of calls.keys()) this.#requests.delete(id);
    }
    find(this, ".requests").focus({ preventScroll: true }); // the button is about to go
    find(this, ".clear").hidden = true;
    this.querySelector("article")?.scrollIntoView({ block: "nearest" });
  }
}

/** @param {string[]} ids */
async function fetchCalls(ids) {
  /** @type {Map<string, Call>} */
  const found = new Map();
  for (let at = 0; at < ids.length; at += IDS_A_REQUEST) {
    const query = new URLSearchParams(ids.slice(at, at + IDS_A_REQUEST).map((id) => ["id", id]));
    for (const call of (await api("GET", `/tool-calls?${query}`)).items) found.set(call.id, call);
  }
  return found;
}

customElements.define("inbox-list", InboxList);
