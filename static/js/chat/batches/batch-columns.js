/** The columns of a batch's table. Their widths are set here, so that no row's layout depends on another's. */

import { gettext } from "../../i18n.js";
import { decimalOf, isUnit, sumsOf, write, writeSum } from "./amounts.js";

/** @import { Call } from "../shapes.js" */
/**
 * @typedef {object} Column
 * @property {string} name of an argument, or the label of a preview's field
 * @property {string} label
 * @property {boolean} isPreview
 * @property {boolean} isNumeric
 * @property {boolean} hasFractions
 * @property {number} length of its longest text
 */

const MOST_PREVIEW_COLUMNS = 4; // with more fields, each row has them on a line of their own
const NUMBER = /^-?\d+([.,]\d+)?$/;
const NEVER_CUT = 14; // characters of a text. A number is never cut at all.
const SQUEEZED = 9; // what a longer text keeps in a narrow table
const LONGEST = 40;
const LONGEST_CELL = 200; // the opened row has the rest
const LONGEST_HEADING = 10; // a longer one wraps
const PADDING = 3;

/**
 * @param {Call[]} calls
 * @returns {Column[]}
 */
export function columnsOf(calls) {
  const [shown, fields] = [calls.flatMap((call) => call.shown), calls.flatMap(fieldsOf)];
  const sums = sumsOf(calls);
  const columns = [...Map.groupBy(shown, ({ name }) => name)].map(([name, cells]) => {
    const isNumeric = !isUnit(name) && cells.some(({ amount }) => amount !== null);
    const hasFractions = cells.some(({ amount }) => amount?.includes("."));
    const column = { name, label: cells[0].label, isPreview: false, isNumeric, hasFractions };
    const totals = sums.map((each) => writeSum(each, column));
    const texts = cells.map((cell) => ({ value: textOf(cell, column), was: cell.was }));
    return { ...column, length: Math.max(longestOf(texts), ...totals.map(({ length }) => length)) };
  });
  const previews = [...Map.groupBy(fields, ({ label }) => label)].map(([name, cells]) => {
    const isNumeric = cells.every(({ amount }) => amount !== null);
    const hasFractions = isNumeric && cells.some(({ amount }) => amount?.includes("."));
    const column = { name, label: name || gettext("Result"), isPreview: true, isNumeric, hasFractions };
    return { ...column, length: longestOf(cells.map((cell) => ({ value: textOf(cell, column), was: cell.was }))) };
  });
  return previews.length > MOST_PREVIEW_COLUMNS ? columns : [...columns, ...previews];
}

/** @param {{value: string, was: string | null}[]} cells */
function longestOf(cells) {
  return cells.reduce((most, { value, was }) => Math.max(most, value.length + (was === null ? 0 : was.length + 3)), 0);
}

/**
 * The fields of a call's preview. One has an `amount` if the preview's JSON has it as a number, and not as a text.
 * @param {Call} call
 */
export function fieldsOf({ preview }) {
  return (preview?.fields ?? []).map((field) => {
    const { value } = field;
    if (!NUMBER.test(value)) return { ...field, amount: null };
    // A whole result such as 1,234 is no JSON, so its comma is the tool's own and may well group thousands.
    const isText = preview?.result?.includes(`"${value}"`) || (value === preview?.result && value.includes(","));
    return { ...field, amount: isText ? null : value.replace(",", ".") };
  });
}

/**
 * An argument, or a preview's field, as its cell shows it. A preview's whole numbers stay as they are: they may be ids.
 * @param {{value: string, amount: string | null, readable?: {text: string} | null}} cell
 * @param {Pick<Column, "isPreview" | "isNumeric" | "hasFractions">} column
 */
export function textOf({ value, amount, readable }, { isPreview, isNumeric, hasFractions }) {
  if (amount !== null && (isPreview ? hasFractions : isNumeric)) return write(decimalOf(amount), hasFractions);
  const text = readable?.text ?? value;
  return text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL)}…` : text;
}

/**
 * Its track in the rows' grid, and the least width of that, in characters.
 * @param {Column} column
 */
export function trackOf({ label, isNumeric, length }) {
  const content = isNumeric || length <= NEVER_CUT ? length : SQUEEZED;
  const least = Math.max(content, Math.min(label.length, LONGEST_HEADING) - 1) + PADDING;
  return { least, track: `minmax(${least}ch, ${Math.max(least, Math.min(length, LONGEST))}fr)` };
}
