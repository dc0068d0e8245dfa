import { gettext, locale } from "../i18n.js";

/** @import { Budget, Message, Totals } from "./shapes.js" */

/** @type {Record<string, string>} */
export const EFFORTS = {
  off: gettext("off"),
  low: gettext("low"),
  medium: gettext("medium"),
  high: gettext("high"),
  max: gettext("max"),
};

/** @param {number} count */
export function tokens(count) {
  return gettext("%(count)s tokens", { count: count.toLocaleString(locale) });
}

/** @param {number} ms */
export function duration(ms) {
  const maximumFractionDigits = ms < 10_000 ? 1 : 0;
  return gettext("%(seconds)s s", { seconds: (ms / 1000).toLocaleString(locale, { maximumFractionDigits }) });
}

/**
 * A small amount keeps two digits that are not zero, so that only what is free shows as free.
 * @param {number | null} cost
 */
export function dollars(cost) {
  if (cost === null) return gettext("cost unknown");
  const digits = cost > 0 && cost < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return cost.toLocaleString(locale, { style: "currency", currency: "USD", ...digits });
}

/**
 * @param {Totals} totals
 * @returns {[tokens: string, cost: string]}
 */
export function totalsOf({ usage, cost, known_cost }) {
  const total = usage.input + usage.output;
  if (!total && cost !== null) return ["", ""];
  const share = (usage.cached / usage.input).toLocaleString(locale, { style: "percent" });
  const parts = [total ? tokens(total) : "", usage.cached ? gettext("%(share)s cached", { share }) : ""];
  const partly = cost === null && known_cost > 0;
  return [
    parts.map((part) => part && `${part} · `).join(""),
    partly ? gettext("%(known)s + unknown", { known: dollars(known_cost) }) : dollars(cost),
  ];
}

/**
 * @param {Message} message
 * @returns {{summary: string, rows: string[][]}}
 */
export function usageOf({ model, effort, usage, cost, first_token_ms, duration_ms }) {
  const rows = [
    [gettext("Effort"), EFFORTS[effort] ?? ""],
    [gettext("Input"), usage ? tokens(usage.input) : ""],
    [gettext("of which cached"), usage ? tokens(usage.cached) : ""],
    [gettext("Output"), usage ? tokens(usage.output) : ""],
    [gettext("of which reasoning"), usage?.reasoning ? tokens(usage.reasoning) : ""],
    [gettext("First token after"), duration(first_token_ms ?? 0)],
    [gettext("Duration"), duration(duration_ms ?? 0)],
  ];
  const summary = [model, usage && tokens(usage.input + usage.output), dollars(cost)].filter(Boolean).join(" · ");
  return { summary, rows: rows.filter(([, value]) => value) };
}

/** @param {Budget} budget */
export function budgetOf({ unit, limit, spent }) {
  const left = Math.max(0, limit - spent);
  const count = left.toLocaleString(locale, { notation: "compact" });
  return unit === "dollars"
    ? gettext("%(left)s left", { left: dollars(left) })
    : gettext("%(count)s tokens left", { count });
}
