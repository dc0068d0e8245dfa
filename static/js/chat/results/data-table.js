import { api, sentence, statusOf } from "../../api.js";
import { find, fromTemplate, inOrder, showText, textElement } from "../../dom.js";
import { gettext, locale, ngettext } from "../../i18n.js";

/** @import { Table } from "../shapes.js" */
/** @typedef {Table["rows"][number][number]} Value */

const PAGE_ROWS = 10;
const SAMPLE_ROWS = 200; // that tell how a column is shown
const MAX_CHARACTERS = 300; // of a cell. The downloads have it whole
const NOT_A_TABLE = 422;
const DECIMAL = /^-?\d{1,15}(\.\d+)?$/;

/** A result or a file as a table that sorts and pages. Its rows are loaded once it is open and in view. */
export class DataTable extends HTMLElement {
  #path = "";
  /** @type {Table["rows"]} as they came */
  #rows = [];
  /** @type {Table["rows"]} */
  #sorted = [];
  /** @type {(Intl.NumberFormat | null)[]} for each column of numbers */
  #formats = [];
  #start = 0;
  #requests = 0;

  /**
   * @param {string} name
   * @param {string} path of the result's call, or of the file, in the API
   * @param {string} download the path of the original
   * @param {boolean} open
   */
  static create(name, path, download, open) {
    const table = new DataTable();
    table.#path = path;
    table.append(fromTemplate("data-table"));
    find(table, "summary bdi").textContent = find(table, ".wide").ariaLabel = inOrder(name);
    find(table, ".original", HTMLAnchorElement).href = `/api${download}`;
    find(table, ".spreadsheet").hidden = /\.xlsx$/i.test(name);
    find(table, ".earlier").onclick = () => table.#showPage(table.#start - PAGE_ROWS);
    find(table, ".later").onclick = () => table.#showPage(table.#start + PAGE_ROWS);
    const [details, sheets] = [find(table, "details", HTMLDetailsElement), find(table, "select", HTMLSelectElement)];
    sheets.onchange = () => table.#load(`?sheet=${sheets.selectedIndex}`);
    details.open = open;
    const observer = new IntersectionObserver((entries) => {
      if (!details.open || !entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      table.#load("", open);
    });
    details.ontoggle = () => {
      observer.disconnect();
      if (details.open && find(table, ".wide").hidden) observer.observe(table);
    };
    return table;
  }

  /**
   * @param {string} query
   * @param {boolean} [isUnasked] then what turns out to be no table just goes
   */
  async #load(query, isUnasked = false) {
    const request = ++this.#requests;
    showText(find(this, ".unread"), null);
    find(this, ".loading").hidden = false;
    find(this, ".wide").hidden = find(this, "footer").hidden = true;
    try {
      const table = await api("GET", `${this.#path}/table${query}`);
      if (request !== this.#requests) return;
      find(this, ".spreadsheet", HTMLAnchorElement).href = `/api${this.#path}/table.xlsx${query}`;
      this.#show(table);
    } catch (error) {
      if (request !== this.#requests) return;
      if (isUnasked && statusOf(error) === NOT_A_TABLE) this.remove();
      showText(find(this, ".unread"), sentence(error));
    }
    find(this, ".loading").hidden = true;
  }

  /** @param {Table} table */
  #show({ columns, rows, sheets, sheet, hidden }) {
    this.#rows = this.#sorted = rows;
    this.#formats = columns.map((_, at) => formatOf(rows.slice(0, SAMPLE_ROWS).map((row) => row[at])));
    const select = find(this, "select");
    select.replaceChildren(...sheets.map((name, at) => new Option(inOrder(name), "", false, at === sheet)));
    select.hidden = sheets.length < 2;
    find(this, ".row-count").textContent = ngettext("%(count)s row", "%(count)s rows", rows.length);
    const leftOut = ngettext("%(count)s hidden row is left out.", "%(count)s hidden rows are left out.", hidden);
    showText(find(this, ".left-out"), hidden ? leftOut : null);
    find(this, "thead tr").replaceChildren(...columns.map((name, at) => this.#heading(name, at)));
    find(this, ".wide").hidden = find(this, "footer").hidden = false;
    find(this, ".pages").hidden = rows.length <= PAGE_ROWS;
    this.#showPage(0);
  }

  /**
   * A click sorts upwards, the next downwards, and the third gives the rows as they came.
   * @param {string} name
   * @param {number} column
   */
  #heading(name, column) {
    const heading = textElement("th", this.#formats[column] ? "number" : "", "");
    heading.appendChild(textElement("button", "", inOrder(name))).onclick = () => {
      const next = !heading.ariaSort ? "ascending" : heading.ariaSort === "ascending" ? "descending" : null;
      for (const each of this.querySelectorAll("th")) each.ariaSort = each === heading ? next : null;
      this.#sorted = next ? sorted(this.#rows, column, next === "ascending" ? 1 : -1) : this.#rows;
      this.#showPage(0);
    };
    return heading;
  }

  /** @param {number} start */
  #showPage(start) {
    const count = this.#sorted.length;
    if (start < 0 || (start > 0 && start >= count)) return;
    this.#start = start;
    const lines = this.#sorted.slice(start, start + PAGE_ROWS).map((row) => {
      const line = document.createElement("tr");
      line.append(...row.map((value, at) => cell(value, this.#formats[at])));
      return line;
    });
    find(this, "tbody").replaceChildren(...lines);
    const [first, last, all] = [start + 1, start + lines.length, count].map((each) => each.toLocaleString(locale));
    find(this, ".range").textContent = gettext("%(first)s–%(last)s of %(all)s", { first, last, all });
    find(this, ".earlier").ariaDisabled = String(start === 0); // a disabled button would drop the focus
    find(this, ".later").ariaDisabled = String(start + PAGE_ROWS >= count);
  }
}

/**
 * No number is rounded, and whole ones are not grouped, since they may be years or ids.
 * @param {Value[]} values
 */
function formatOf(values) {
  const numbers = values.filter((value) => typeof value === "number");
  if (!numbers.length) return null;
  const decimals = Math.min(2, Math.max(...numbers.map((each) => String(each).split(".")[1]?.length ?? 0)));
  return new Intl.NumberFormat(locale, {
    useGrouping: decimals > 0,
    minimumFractionDigits: decimals,
    maximumFractionDigits: 20,
  });
}

/**
 * @param {Value} value
 * @param {Intl.NumberFormat | null} format
 */
function cell(value, format) {
  const isPlain = typeof value === "number" && !String(value).includes("e");
  const text = isPlain && format ? format.format(value) : String(value ?? "");
  const shown = inOrder(text.length > MAX_CHARACTERS ? `${text.slice(0, MAX_CHARACTERS)}…` : text);
  return Object.assign(textElement("td", format ? "number" : "", shown), shown.length > 30 && { title: shown });
}

/**
 * Empty cells come last either way, and numbers that are written as text sort as numbers.
 * @param {Table["rows"]} rows
 * @param {number} column
 * @param {number} direction 1 or -1
 */
function sorted(rows, column, direction) {
  const isEmpty = (/** @type {Value[]} */ row) => row[column] === null || row[column] === "";
  const isNumber = (/** @type {Value} */ value) => typeof value === "number" || DECIMAL.test(String(value));
  const { compare } = new Intl.Collator(locale, { numeric: true });
  const distinct = [...new Set(rows.map((row) => row[column]))];
  const order = [
    ...distinct.filter(isNumber).sort((one, other) => Number(one) - Number(other)),
    ...distinct.filter((value) => !isNumber(value)).sort((one, other) => compare(String(one), String(other))),
  ];
  const ranks = new Map(order.map((value, rank) => [value, direction * rank]));
  const ranked = rows.filter((row) => !isEmpty(row)).map((row) => ({ row, rank: ranks.get(row[column]) ?? 0 }));
  return [...ranked.sort((one, other) => one.rank - other.rank).map(({ row }) => row), ...rows.filter(isEmpty)];
}

customElements.define("data-table", DataTable);
