import { find, fire, fromTemplate, inOrder, on, redraw, setText, showLines, textElement } from "../../dom.js";
import { gettext, locale, ngettext } from "../../i18n.js";
import { showSendings } from "../calls/call-facts.js";
import {
  approvalsOf,
  askingOf,
  isOpen,
  isWaiting,
  isWatched,
  listOf,
  STATUSES,
  timeOf,
  waitingOf,
} from "../calls/call-words.js";
import { CommentThread } from "../calls/comment-thread.js";
import { showProposingCode } from "../calls/proposing-code.js";
import { keyOf } from "../kept.js";
import { howMuch } from "./amounts.js";
import { BatchChoices } from "./batch-choices.js";
import { BatchTable } from "./batch-table.js";

/** @import { Call, Progress } from "../shapes.js" */

const TALLY_MS = 250; // how long the tally may lag behind rows that run. The buttons never lag.
const MOST_LINES = 3; // of reasons, and of signatures. Each row has its own.

/** Calls of one tool that were asked for together, as one card: their table, their tally and one decision. */
export class CallBatch extends HTMLElement {
  #signing = false;
  #wasOpen = false;
  #timer = 0;

  /**
   * @param {Call[]} calls
   * @param {{signing: boolean}} options
   */
  static create(calls, { signing }) {
    const card = new CallBatch();
    card.#signing = signing;
    card.role = "group";
    card.tabIndex = -1;
    card.append(fromTemplate("call-batch"));
    card.#table.begin(calls, signing);
    card.#choices.begin(calls[0], signing);
    on(card, "ticked", () => card.#choices.show(card.#table.rows));
    on(card, "ask", (id) => card.#thread.askAbout(id));
    on(card.#choices, "decided", (/** @type {Call[]} */ decided) => {
      card.#table.tick(
        decided.flatMap(({ id }) => card.#table.rowWith(id) ?? []),
        false,
      );
    });
    card.#table.addEventListener("click", () => card.style.removeProperty("--card-height"));
    card.#draw();
    return card;
  }

  get #table() {
    return find(this, "batch-table", BatchTable);
  }

  /**
   * What is below the table, whose opened rows have parts of the same names.
   * @returns {HTMLElement}
   */
  get #body() {
    return find(this, ":scope > .call-body");
  }

  get #choices() {
    return find(this.#body, "batch-choices", BatchChoices);
  }

  get #thread() {
    return find(this.#body, "comment-thread", CommentThread);
  }

  /** @param {Call[]} calls that are new or have changed */
  show(calls) {
    const before = calls.flatMap(({ id }) => this.#table.rowWith(id)?.call ?? []);
    const isProgress = before.length === calls.length && before.every(isUnderWay) && !calls.some(isWaiting);
    if (!isProgress) this.#noteHeight();
    this.#table.show(calls);
    if (isProgress) this.#timer ||= setTimeout(() => this.#draw(), TALLY_MS);
    else this.#draw();
  }

  /** It keeps this height where others would slide under the pointer: see batches.css. */
  #noteHeight() {
    if (this.dataset.part !== "over")
      this.style.setProperty("--card-height", `${this.getBoundingClientRect().height}px`);
  }

  /**
   * @param {string} id
   * @param {Progress} progress
   */
  showProgress(id, progress) {
    const call = this.#table.rowWith(id)?.call;
    if (call?.status === "running") this.#table.show([{ ...call, progress }]);
  }

  #draw() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    const { rows } = this.#table;
    const calls = rows.map(({ call }) => call);
    const [{ title, batch, name }] = calls;
    const part = rows.some((row) => row.asks) ? "choices" : rows.some((row) => row.isSent) ? "waiting" : "over";
    this.dataset.part = part;
    this.ariaLabel = `${title} · ${ngettext("%(count)s call", "%(count)s calls", calls.length)}`;
    setText(find(this, "h2"), this.ariaLabel);
    setText(find(this, ".effect"), part === "choices" ? askingOf(calls[0], this.#signing) : headingOf(calls));
    this.#drawTally(calls);
    const asked = calls.filter((call) => isWaiting(call) && !call.warning && call.level !== "deny");
    const reasons = commonLines(asked, ({ reason }) => [inOrder(reason ?? "")], calls.length);
    showLines(find(this.#body, ".why"), [...reasons, ...expiryOf(calls)]);
    const pursued = calls.filter((call) => isOpen(call) || call.started_at);
    showLines(find(this.#body, ".signatures"), commonLines(pursued, cachedApprovalsOf, calls.length));
    showSendings(find(this.#body, ".sendings"), calls);
    showProposingCode(find(this.#body, ".proposing-code"), calls);
    this.#choices.show(rows);
    this.#thread.show(calls, keyOf("thread", batch, name));
  }

  /** @param {Call[]} calls */
  #drawTally(calls) {
    const byStatus = Map.groupBy(calls, ({ status, undone }) => (undone ? "undone" : status));
    const tally = Object.entries(STATUSES).flatMap(([status, words]) => {
      const own = byStatus.get(status);
      if (!own) return [];
      const count = gettext("%(count)s %(status)s", { count: own.length.toLocaleString(locale), status: words });
      return [{ status, count, sums: own.length < calls.length && !own.some(isUnderWay) ? howMuch(own) : "" }];
    });
    const list = find(this.#body, ".tally");
    list.toggleAttribute("hidden", byStatus.size === 1 && this.dataset.part === "choices");
    redraw(list, tally, () =>
      tally.map(({ status, count, sums }) => {
        const item = textElement("li", "", "");
        item.dataset.status = status;
        item.append(textElement("strong", "", count), sums && ` · ${sums}`);
        return item;
      }),
    );
    const open = calls.filter(isOpen).length;
    const bar = find(this, ":scope > progress", HTMLProgressElement);
    bar.value = calls.some(isUnderWay) ? 1 - open / calls.length : 0;
    if (this.#wasOpen && !open) fire(this, "announce", `${this.ariaLabel}: ${listOf(tally.map(({ count }) => count))}`);
    this.#wasOpen = open > 0;
  }
}

/** @type {WeakMap<Call, string[]>} since most rows are the same from one drawing to the next */
const approvals = new WeakMap();

/** @param {Call} call */
function cachedApprovalsOf(call) {
  const lines = approvals.get(call) ?? approvalsOf(call);
  approvals.set(call, lines);
  return lines;
}

/** @param {Call} call */
function isUnderWay(call) {
  return isOpen(call) && !isWaiting(call);
}

/**
 * Of a card that does not ask its reader.
 * @param {Call[]} calls
 */
function headingOf(calls) {
  if (calls.some((call) => isWatched(call) && isWaiting(call))) return waitingOf(calls);
  const groups = new Set(calls.flatMap(({ status, awaited }) => (status === "awaiting_countersign" ? awaited : [])));
  if (groups.size) return gettext("Waiting for %(groups)s", { groups: listOf(groups) });
  if (calls.some(isUnderWay)) return gettext("Running");
  if (calls.some(isWaiting)) return gettext("No longer waiting for you");
  const failed = calls.filter(({ status }) => status === "failed" || status === "unknown").length;
  return failed ? ngettext("%(count)s did not succeed", "%(count)s did not succeed", failed) : gettext("Finished");
}

/**
 * The lines that the most calls have, each with their number unless all do.
 * @param {Call[]} calls
 * @param {(call: Call) => string[]} linesOf
 * @param {number} all how many rows the card has
 */
function commonLines(calls, linesOf, all) {
  const counted = [...Map.groupBy(calls.flatMap(linesOf), (line) => line).values()];
  const lines = counted
    .sort((one, other) => other.length - one.length)
    .slice(0, MOST_LINES)
    .map(({ 0: line, length }) =>
      length === all ? line : `${ngettext("%(count)s row", "%(count)s rows", length)} · ${line}`,
    );
  return counted.length > MOST_LINES ? [...lines, gettext("The other rows differ. Open one to read its own.")] : lines;
}

/** @param {Call[]} calls */
function expiryOf(calls) {
  const times = calls.flatMap(({ status, expires_at }) => (status === "awaiting_countersign" && expires_at) || []);
  return times.length ? [gettext("The first expires on %(time)s.", { time: timeOf(times.sort()[0]) })] : [];
}

customElements.define("call-batch", CallBatch);
