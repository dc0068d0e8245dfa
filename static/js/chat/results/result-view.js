import { find, inOrder, textElement } from "../../dom.js";
import { gettext } from "../../i18n.js";

const BATCH = 100;
const MAX_COLUMNS = 12;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const QUOTED = /"[^"]*"/g;
const OBJECTS = /^(\{.*\}\r?\n){2}|\n\}\n\{\n/; // one on each line, or indented, as MCP servers give a list
const NAMES = /^(columns|fields|headers)$/; // of the columns, beside the rows

/** A tool's result: JSON as a table or a tree, with the text that the model got one click away. */
export class ResultView extends HTMLElement {
  /** @type {string | undefined} */
  #text;

  /** @param {string} text */
  show(text) {
    if (text === this.#text) return;
    this.#text = text;
    const [value, toggle] = [parsed(text), find(this, "button")];
    const showRaw = (/** @type {boolean} */ raw) => {
      toggle.ariaPressed = String(raw);
      find(this, "pre").hidden = !raw;
      find(this, ".readable").hidden = raw;
    };
    toggle.onclick = () => showRaw(toggle.ariaPressed !== "true");
    toggle.hidden = !isBranch(value);
    find(this, "pre").textContent = inOrder(text);
    find(this, ".readable").replaceChildren(isBranch(value) ? contents(value, 0) : "");
    showRaw(!isBranch(value));
  }
}

/**
 * Whether it is worth asking the server for the result as a table.
 * @param {string} text
 * @param {boolean} isWhole and not only the start of the result
 */
export function mayBeTable(text, isWhole) {
  if (/^\s*[[{]/.test(text)) return !isWhole || countTables(parsed(text), 0) === 1 || OBJECTS.test(text);
  const lines = text
    .slice(0, 20_000)
    .replace(QUOTED, "")
    .trim()
    .split(/\r?\n/, 6)
    .slice(0, isWhole ? 6 : -1);
  return [..."\t;,"].some((separator) => {
    const widths = new Set(lines.map((line) => line.split(separator).length));
    return lines.length > 2 && widths.size === 1 && !widths.has(1);
  });
}

/**
 * @param {unknown} value
 * @param {number} depth
 * @returns {number} how many arrays of several rows it is or wraps
 */
function countTables(value, depth) {
  if (Array.isArray(value)) return Number(value.length > 1 && value.every(isBranch));
  if (!isBranch(value) || depth > 3) return 0;
  return Object.entries(value).reduce(
    (sum, [key, each]) => sum + (NAMES.test(key) ? 0 : countTables(each, depth + 1)),
    0,
  );
}

/**
 * Numbers become text first, since a long one would lose digits.
 * @param {string} text
 * @returns {unknown}
 */
function parsed(text) {
  try {
    JSON.parse(text);
    return JSON.parse(text.replace(STRING_OR_NUMBER, (token) => (token[0] === '"' ? token : `"${token}"`)));
  } catch {
    return null;
  }
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
function isBranch(value) {
  return typeof value === "object" && value !== null && Object.keys(value).length > 0;
}

/**
 * Only the first levels are built before they are opened.
 * @param {unknown} value
 * @param {number} depth
 * @returns {Node | string}
 */
function node(value, depth) {
  if (!isBranch(value)) return typeof value === "string" ? value : JSON.stringify(value);
  if (depth < 2) return contents(value, depth);
  const details = document.createElement("details");
  details.append(textElement("summary", "", gettext("Entries: %(count)s", { count: Object.keys(value).length })));
  details.addEventListener("toggle", () => details.append(contents(value, depth)), { once: true });
  return details;
}

/**
 * @param {Record<string, any>} value
 * @param {number} depth
 */
function contents(value, depth) {
  const records = Array.isArray(value) && value.every((each) => isBranch(each) && !Array.isArray(each));
  const columns = records ? [...new Set(value.flatMap(Object.keys))] : [];
  if (records && columns.length <= MAX_COLUMNS) {
    const [table, body] = [
      wrap("table", wrap("thead", wrap("tr", ...columns.map((name) => wrap("th", name))))),
      wrap("tbody"),
    ];
    const cell = (/** @type {any} */ row, /** @type {string} */ name) =>
      Object.hasOwn(row, name) ? node(row[name], 2) : "";
    table.append(body);
    return batched(table, body, value, (row) => [wrap("tr", ...columns.map((name) => wrap("td", cell(row, name))))]);
  }
  const list = wrap(Array.isArray(value) ? "ul" : "dl");
  return batched(list, list, Object.entries(value), ([name, each]) =>
    Array.isArray(value) ? [wrap("li", node(each, depth + 1))] : [wrap("dt", name), wrap("dd", node(each, depth + 1))],
  );
}

/**
 * @template T
 * @param {HTMLElement} whole
 * @param {HTMLElement} parent
 * @param {T[]} items
 * @param {(item: T) => HTMLElement[]} build
 */
function batched(whole, parent, items, build) {
  const more = textElement("button", "button", gettext("Show more"));
  let shown = 0;
  more.onclick = () => {
    parent.append(...items.slice(shown, shown + BATCH).flatMap(build));
    shown += BATCH;
    if (shown >= items.length) more.remove();
  };
  const frame = wrap("div", whole, more);
  more.click();
  return frame;
}

/**
 * @param {string} tag
 * @param {(Node | string)[]} children
 */
function wrap(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

customElements.define("result-view", ResultView);
