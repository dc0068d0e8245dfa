import { find, fire, on, redraw, textElement } from "../../dom.js";
import { gettext, ngettext } from "../../i18n.js";
import { isWaiting } from "../calls/call-words.js";
import { forget, keep, kept, keyOf } from "../kept.js";
import { sumsOf, writeSum } from "./amounts.js";
import { columnsOf, trackOf } from "./batch-columns.js";
import { BatchRow, cellIn, isDoubtful, valuesOf } from "./batch-row.js";

/** @import { Column } from "./batch-columns.js" */
/** @import { Call } from "../shapes.js" */

const ROWS_A_GROUP = 50; // the browser lays out only the groups that are in view: see batches.css
/** @type {Record<string, number>} */
const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

/**
 * A batch's rows, their ticks and their sums. No row ever changes its place. Tab stops at one row, and the arrow keys
 * go to the others. Fires "ticked", and "ask" with the id of a row.
 */
export class BatchTable extends HTMLElement {
  /** @type {BatchRow[]} in the order shown */
  rows = [];
  /** @type {Map<string, BatchRow>} */
  #byId = new Map();
  /** @type {Column[]} */
  #columns = [];
  #signing = false;
  #key = "";
  /** @type {BatchRow | undefined} at which Tab stops */
  #current;
  /** @type {BatchRow | undefined} from which a range is ticked */
  #anchor;

  /**
   * Shows the first rows. Those that ask are ticked, unless they are doubtful or their reader had unticked them.
   * @param {Call[]} calls
   * @param {boolean} signing
   */
  begin(calls, signing) {
    [this.#signing, this.#key] = [signing, keyOf("unticked", calls[0].batch, calls[0].name)];
    const unticked = new Set(kept(this.#key));
    this.#take(calls);
    for (const row of this.rows) {
      const { id, undo } = row.call;
      row.ticked = row.asks && !isDoubtful(row.call) && !unticked.has(id);
      if (kept(keyOf("decision", id)) || (undo && isWaiting(undo))) row.setOpen(true);
    }
    this.#makeCurrent(this.rows[0]);
    this.#showAll();
    this.addEventListener("click", (event) => this.#onClick(event));
    this.addEventListener("keydown", (event) => this.#onKey(event));
    this.addEventListener("focusin", ({ target }) => this.#makeCurrent(rowOf(target)));
    on(this, "editing", () => this.#ticksChanged());
  }

  /** @param {Call[]} calls that have changed, or that come last and unticked */
  show(calls) {
    const asked = this.#take(calls);
    if (asked) this.#keepTicks();
    this.#showAll();
  }

  /** @param {string} id */
  rowWith(id) {
    return this.#byId.get(id);
  }

  /**
   * @param {BatchRow[]} rows
   * @param {boolean} ticked
   */
  tick(rows, ticked) {
    for (const row of rows) row.ticked = ticked;
    this.#ticksChanged();
  }

  /**
   * Adds or updates these calls' rows. Returns whether any of them waits for the reader's decision, or did until now.
   * @param {Call[]} calls
   */
  #take(calls) {
    const added = calls.filter(({ id }) => !this.#byId.has(id)).sort(byUrgency);
    const isReshaped = calls.some((call) => {
      const row = this.#byId.get(call.id);
      return !row || valuesOf(row.call) !== valuesOf(call);
    });
    const hadAsked = calls.some(({ id }) => this.#byId.get(id)?.asks);
    for (const call of added) this.#add(new BatchRow(call, this.#signing));
    const rows = calls.flatMap((call) => this.#byId.get(call.id) ?? []);
    rows.forEach((row, at) => {
      row.take(calls[at]);
    });
    if (isReshaped) this.#shape();
    for (const row of isReshaped ? this.rows : rows) row.draw(this.#columns);
    return hadAsked || rows.some((row) => row.asks);
  }

  /** @param {BatchRow} row */
  #add(row) {
    const foot = find(this, ".sums");
    if (this.rows.length % ROWS_A_GROUP === 0)
      foot.before(Object.assign(textElement("div", "rows", ""), { role: "rowgroup" }));
    foot.previousElementSibling?.append(row);
    this.rows.push(row);
    this.#byId.set(row.call.id, row);
  }

  /** Works out the columns, and draws their headings and sums. */
  #shape() {
    const calls = [...this.#byId.values()].map(({ call }) => call).sort((one, other) => one.position - other.position);
    const columns = columnsOf(calls);
    const tracks = columns.map(trackOf);
    this.#columns = columns;
    this.style.setProperty("--columns", tracks.map(({ track }) => track).join(" ") || "1fr");
    this.style.setProperty("--least", `${tracks.reduce((sum, { least }) => sum + least, 0)}ch`);
    redraw(find(this, ".headings .cells"), columns, () =>
      columns.map((column) => {
        const heading = cellIn(column, "columnheader");
        heading.append(column.isPreview ? textElement("small", "", gettext("Preview")) : "", " ", column.label);
        return heading;
      }),
    );
    const sums = sumsOf(calls).map((own) => {
      const { count, units } = own;
      const cells = columns.map((column) => {
        const text = writeSum(own, column) || units.get(column.name);
        return Object.assign(cellIn(column), { textContent: column.isPreview ? "" : (text ?? "") });
      });
      const label = textElement("div", "state", ngettext("Sum of %(count)s row", "Sum of %(count)s rows", count));
      const row = Object.assign(textElement("div", "sum", ""), { role: "row" });
      row.append(Object.assign(textElement("div", "tick", ""), { role: "cell" }), ...cells);
      row.append(Object.assign(label, { role: "rowheader" }));
      return row;
    });
    find(this, ".sums").replaceChildren(...sums);
    find(this, ".sums").hidden = sums.length === 0;
  }

  /** @param {MouseEvent} event */
  #onClick({ target, shiftKey }) {
    if (!(target instanceof Element)) return;
    const row = rowOf(target);
    if (target === this.#all) this.tick(this.rows, this.#all.checked);
    else if (!row) return;
    else if (target === row.box) this.#tickFromAnchor(row, row.ticked, shiftKey);
    else if (target.matches(".ask")) fire(this, "ask", row.call.id);
    else if (target === row.opener || (!target.closest(".tick, .details") && getSelection()?.isCollapsed))
      row.setOpen(!row.isOpen);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const row = rowOf(event.target);
    const isOnBox = event.target === row?.box;
    if (!row || !(isOnBox || event.target === row.opener) || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter" && isOnBox) return row.setOpen(!row.isOpen);
    if (!Object.hasOwn(STEPS, event.key)) return;
    event.preventDefault();
    const next = this.rows[Math.max(0, Math.min(this.rows.length - 1, this.rows.indexOf(row) + STEPS[event.key]))];
    if (event.shiftKey && isOnBox) {
      this.#anchor = row;
      this.#tickFromAnchor(next, row.ticked, true);
    }
    (next.isTickable && (isOnBox || !row.isTickable) ? next.box : next.opener).focus();
  }

  /**
   * @param {BatchRow} row
   * @param {boolean} ticked
   * @param {boolean} isRange whether the rows between it and the one that was last ticked go with it
   */
  #tickFromAnchor(row, ticked, isRange) {
    const ends = [row, (isRange && this.#anchor) || row].map((end) => this.rows.indexOf(end));
    this.#anchor = row;
    this.tick(this.rows.slice(Math.min(...ends), Math.max(...ends) + 1), ticked);
  }

  /** @param {BatchRow | null} row */
  #makeCurrent(row) {
    if (!row) return;
    if (this.#current) this.#current.box.tabIndex = this.#current.opener.tabIndex = -1;
    row.box.tabIndex = row.opener.tabIndex = 0;
    this.#current = row;
  }

  get #all() {
    return find(this, ".headings input", HTMLInputElement);
  }

  #ticksChanged() {
    this.#keepTicks();
    this.#showAll();
    fire(this, "ticked");
  }

  /** So that a reload does not tick again what its reader has left out. */
  #keepTicks() {
    /** @type {string[]} */
    const before = kept(this.#key) ?? [];
    const unticked = [
      ...before.filter((id) => !this.#byId.has(id)), // a filter hides these
      ...this.rows.filter((row) => row.asks && !row.ticked).map(({ call }) => call.id),
    ];
    if (unticked.length) keep(this.#key, unticked);
    else forget(this.#key);
  }

  #showAll() {
    const tickable = this.rows.filter((row) => row.isTickable);
    const ticked = tickable.filter((row) => row.ticked).length;
    const [checked, indeterminate] = [ticked > 0 && ticked === tickable.length, ticked > 0 && ticked < tickable.length];
    Object.assign(this.#all, { checked, indeterminate, disabled: tickable.length === 0 });
  }
}

/** @param {EventTarget | null} target */
function rowOf(target) {
  const row = target instanceof Element && target.closest("batch-row");
  return row instanceof BatchRow ? row : null;
}

/**
 * The doubtful ones first, then those with a stricter verdict, and otherwise in the model's order.
 * @param {Call} one
 * @param {Call} other
 */
function byUrgency(one, other) {
  const strictness = (/** @type {Call} */ { level, needs }) =>
    needs.reduce((sum, { signatures, passkey }) => sum + 2 * signatures + Number(passkey), level === "allow" ? 0 : 1);
  return (
    Number(isDoubtful(other)) - Number(isDoubtful(one)) ||
    strictness(other) - strictness(one) ||
    one.position - other.position
  );
}

customElements.define("batch-table", BatchTable);
