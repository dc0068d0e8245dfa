/** Sums of calls' numeric arguments. They are exact: no amount is ever held in a floating-point number. */

import { gettext, locale, ngettext } from "../../i18n.js";

/** @import { Call } from "../shapes.js" */
/** @typedef {{digits: bigint, scale: number}} Decimal its digits, of which the last `scale` follow the point */
/**
 * The sums of those calls that have the same currency or unit.
 * @typedef {object} Sums
 * @property {number} count of the calls
 * @property {Map<string, string>} units the value of each argument that names a currency or a unit
 * @property {Map<string, {label: string, sum: Decimal}>} amounts by the argument's name
 * @property {Set<string>} unread the arguments of which a value is not a number, and so is in no sum
 */

const UNIT = /(^|\s)(currency|ccy|cur|unit|uom|measure|denomination|asset|coin|moeda|unidade)( (code|id|iso|name))?$/;
const CURRENCY = /(^|\s)currency(\s|$)|币种|货币|单位/;
const WHOLE = new Intl.NumberFormat(locale);
const POINT = WHOLE.formatToParts(0.5).find(({ type }) => type === "decimal")?.value ?? ".";
const UNITS_IN_WORDS = 3; // the table's foot has them all

/** @type {Map<string, boolean>} since each row asks about the same few names */
const units = new Map();

/**
 * Whether an argument names the currency or the unit of the others.
 * @param {string} name
 */
export function isUnit(name) {
  if (!units.has(name)) {
    const words = name.replace(/[-_.]|(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
    units.set(name, UNIT.test(words) || (CURRENCY.test(words) && !/amount|total|price|value/.test(words)));
  }
  return Boolean(units.get(name));
}

/**
 * @param {string} amount with a point and no exponent
 * @returns {Decimal}
 */
export function decimalOf(amount) {
  const [whole, fraction = ""] = amount.split(".");
  return { digits: BigInt(whole + fraction), scale: fraction.length };
}

/**
 * @param {Decimal} decimal
 * @param {number} wanted at least its own scale
 */
function digitsAt({ digits, scale }, wanted) {
  return wanted === scale ? digits : digits * 10n ** BigInt(wanted - scale);
}

/**
 * @param {Decimal} one
 * @param {Decimal} other
 */
function add(one, other) {
  const scale = Math.max(one.scale, other.scale);
  return { digits: digitsAt(one, scale) + digitsAt(other, scale), scale };
}

/**
 * In the user's language. A fraction has at least two digits, as money does.
 * @param {Decimal} decimal
 * @param {boolean} [withFraction] whether a whole number gets one too, to line up with others
 */
export function write(decimal, withFraction = false) {
  const scale = decimal.scale || withFraction ? Math.max(decimal.scale, 2) : 0;
  const [digits, one] = [digitsAt(decimal, scale), 10n ** BigInt(scale)];
  const size = digits < 0n ? -digits : digits;
  const fraction = scale ? POINT + String(size % one).padStart(scale, "0") : "";
  return `${digits < 0n ? "-" : ""}${WHOLE.format(size / one)}${fraction}`;
}

/**
 * Adds up each numeric argument, apart for each currency or unit.
 * @param {Call[]} calls
 */
export function sumsOf(calls) {
  /** @type {Map<string, Sums>} */
  const found = new Map();
  for (const { shown } of calls) {
    const named = shown
      .filter(({ name }) => isUnit(name))
      .map(({ name, value }) => /** @type {const} */ ([name, value]));
    const key = named.length ? JSON.stringify(named.toSorted()) : "";
    const sums = found.get(key) ?? { count: 0, units: new Map(named), amounts: new Map(), unread: new Set() };
    found.set(key, sums);
    sums.count++;
    for (const { name, label, amount } of shown) {
      if (amount === null) sums.unread.add(name);
      if (amount === null || isUnit(name)) continue;
      const before = sums.amounts.get(name)?.sum;
      sums.amounts.set(name, { label, sum: before ? add(before, decimalOf(amount)) : decimalOf(amount) });
    }
  }
  return [...found.values()].filter(({ amounts }) => amounts.size);
}

/**
 * An argument's sum as the table's foot has it, with "+ ?" for values that it lacks. Empty if there is none.
 * @param {Sums} sums
 * @param {{name: string, hasFractions: boolean}} column
 */
export function writeSum({ amounts, unread }, { name, hasFractions }) {
  const sum = amounts.get(name)?.sum;
  return sum ? write(sum, hasFractions) + (unread.has(name) ? " + ?" : "") : "";
}

/**
 * How much these calls come to, such as "Amount 1,200.50 EUR + 40 USD". Empty if they have nothing to add up.
 * @param {Call[]} calls
 */
export function howMuch(calls) {
  const all = sumsOf(calls);
  if (all.length > UNITS_IN_WORDS) return gettext("in %(count)s currencies or units", { count: all.length });
  const parts = all.flatMap(({ units, amounts }) =>
    [...amounts].map(([name, { label, sum }]) => ({ name, label, text: [write(sum), ...units.values()].join(" ") })),
  );
  const columns = [...Map.groupBy(parts, ({ name }) => name)].map(([name, own]) => {
    const texts = own.map(({ text }) => text);
    const left = calls.filter(({ shown }) => shown.some((each) => each.name === name && each.amount === null)).length;
    if (left) texts.push(ngettext("%(count)s that is not a number", "%(count)s that are not numbers", left));
    return `${own[0].label} ${texts.join(" + ")}`;
  });
  return columns.join(" · ");
}
