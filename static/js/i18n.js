import { inOrder } from "./dom.js";

/** Django's catalogue, which translations.js has put on the window. */
const { django } = /** @type {any} */ (window);

export const locale = document.documentElement.lang;

/**
 * @param {string} message
 * @param {Record<string, string | number>} [values] for its `%(name)s` places
 * @returns {string}
 */
export function gettext(message, values) {
  const translated = django.gettext(message);
  return values ? inOrder(django.interpolate(translated, values, true)) : translated;
}

/**
 * @param {string} singular
 * @param {string} plural
 * @param {number} count which also fills the place `%(count)s`
 * @returns {string}
 */
export function ngettext(singular, plural, count) {
  const translated = django.ngettext(singular, plural, count);
  return inOrder(django.interpolate(translated, { count: count.toLocaleString(locale) }, true));
}
