// Reads what a user has changed in a form, in a shape that can be stored and put into a later copy of the page.

/**
 * @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control
 * @typedef {Record<string, string[]>} Values by the control's name
 */

/**
 * The changes to a form's own controls, or to one row of a form set in it.
 * @typedef {object} Edit
 * @property {string} formset the form set's prefix; empty for the form's own controls
 * @property {string} row the id of the stored row; empty for one that the user has added
 * @property {string | undefined} seen what the page said was stored
 * @property {Values} values by their names within the row
 * @property {string} words the same, for its user to read
 */

const CONTROLS = ":is(input, textarea, select)[name]:not([type=hidden], [type=submit], [type=button], :disabled)";
// The admin's pattern for a new row, and the list on the left of its two.
const HELPERS = "[name*=__prefix__], .selector-available *";
const SECRETS = "[type=password], [type=file], [data-secret]";

/**
 * What tells this form from the others on its page: its target, its hidden inputs and its buttons.
 * @param {HTMLFormElement} form
 */
export function identityOf(form) {
  const guards = "[name=csrfmiddlewaretoken], [name$=seen], [name=kept]";
  const marks = form.querySelectorAll(`[type=hidden][name]:not([id], ${guards}), button[name]`);
  const named = [...marks].map((each) => [each.getAttribute("name"), each.getAttribute("value")]);
  return JSON.stringify([form.getAttribute("action"), form.getAttribute("id"), form.className, named]);
}

/**
 * @param {HTMLFormElement} form
 * @param {string} name
 */
export function hiddenInput(form, name) {
  const found = form.elements.namedItem(name);
  return found instanceof HTMLInputElement ? found : undefined;
}

/**
 * The controls by name. Several checkboxes can share one.
 * @param {HTMLFormElement} form
 * @param {{secrets?: boolean}} options
 * @returns {Map<string, Control[]>}
 */
export function controlsOf(form, { secrets = false } = {}) {
  const named = new Map();
  for (const control of form.querySelectorAll(`${CONTROLS}:not(${HELPERS})`)) {
    const name = control.getAttribute("name");
    if (secrets || !control.matches(SECRETS)) named.set(name, [...(named.get(name) ?? []), control]);
  }
  return named;
}

/**
 * @param {Control} control
 * @returns {control is HTMLInputElement & {type: "checkbox" | "radio"}}
 */
export function isTickable(control) {
  return control.matches("[type=checkbox], [type=radio]");
}

/**
 * The admin's list of chosen items selects its options only as its form is sent.
 * @param {HTMLSelectElement} select
 */
function chosenIn(select) {
  return [...(select.matches(".selector-chosen *") ? select.options : select.selectedOptions)];
}

/** @param {Control[]} controls of one name */
function valuesIn(controls) {
  const values = controls.flatMap((control) => {
    if (control instanceof HTMLSelectElement) return chosenIn(control).map(({ value }) => value);
    return isTickable(control) && !control.checked ? [] : [control.value];
  });
  return values.filter(Boolean).sort();
}

/**
 * With its secrets, so this must not be stored.
 * @param {HTMLFormElement} form
 * @returns {Values}
 */
export function valuesOf(form) {
  return Object.fromEntries([...controlsOf(form, { secrets: true })].map(([name, all]) => [name, valuesIn(all)]));
}

/**
 * The names of the controls that have other values now.
 * @param {HTMLFormElement} form
 * @param {Values} before
 */
export function changedIn(form, before) {
  const changed = Object.entries(valuesOf(form)).filter(([name, now]) => String(now) !== String(before[name] ?? []));
  return changed.map(([name]) => name);
}

/** @param {Control[]} controls of one name */
function describe(controls) {
  return controls.flatMap((control) => {
    if (!valuesIn([control]).length) return [];
    const label = control.labels?.[0]?.firstChild?.textContent?.trim().replace(/[:：.]$/, "") ?? control.name;
    if (isTickable(control)) return [label];
    const shown = control instanceof HTMLSelectElement ? chosenIn(control).map(({ text }) => text) : [control.value];
    return [`${label}: ${shown.join(", ")}`];
  });
}

/**
 * Such as "permission_set-0-". It is empty for a control that is in no form set.
 * @param {HTMLFormElement} form
 * @param {string} name
 */
function rowPrefixOf(form, name) {
  const [prefix = "", formset] = name.match(/^(\w+)-\d+-/) ?? [];
  return prefix && hiddenInput(form, `${formset}-TOTAL_FORMS`) ? prefix : "";
}

/**
 * @param {HTMLFormElement} form
 * @param {string[]} changed the names of the controls
 * @returns {Edit[]} without secrets
 */
export function editsOf(form, changed) {
  const controls = [...controlsOf(form)];
  return [...new Set(changed.map((name) => rowPrefixOf(form, name)))].map((prefix) => {
    const all = controls.filter(([name]) => rowPrefixOf(form, name) === prefix);
    const row = (prefix && hiddenInput(form, `${prefix}id`)?.value) || "";
    const isAdded = prefix && !row;
    const edited = all.filter(([name]) => isAdded || changed.includes(name));
    return {
      formset: prefix.split("-")[0],
      row,
      seen: hiddenInput(form, `${prefix}seen`)?.value,
      values: Object.fromEntries(edited.map(([name, each]) => [name.slice(prefix.length), valuesIn(each)])),
      // Only its other values say which row it was.
      words: (prefix ? all : edited).flatMap(([, each]) => describe(each)).join("; "),
    };
  });
}
