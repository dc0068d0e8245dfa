// Puts a user's edits into a new copy of their form: each into the form and the row that it was made in, or nowhere.
import { find, fromTemplate, textElement } from "./dom.js";
import { controlsOf, hiddenInput, identityOf, isTickable } from "./form-edits.js";

/** @import { Control, Edit } from "./form-edits.js" */

/**
 * The page then shows those that have no place any more.
 * @param {string} identity of the form
 * @param {Edit[]} edits
 */
export function refill(identity, edits) {
  const form = [...document.forms].find((each) => identityOf(each) === identity);
  const lost = [];
  for (const edit of edits) {
    const prefix = form ? prefixFor(form, edit) : null;
    if (!form || prefix === null || !fits(form, prefix, edit)) lost.push(edit.words);
    else if (edit.formset && !edit.row) addRow(form, edit);
    else fillIn(form, prefix, edit);
  }
  if (lost.some(Boolean)) showLost(lost.filter(Boolean));
}

/**
 * What the names of its controls now begin with, or null if its row has gone. An added row gets the pattern's.
 * @param {HTMLFormElement} form
 * @param {Edit} edit
 */
function prefixFor(form, { formset, row }) {
  if (!formset) return "";
  if (!row) return `${formset}-__prefix__-`;
  const id = form.querySelector(`[name^="${formset}-"][name$="-id"][value="${CSS.escape(row)}"]`);
  return id?.getAttribute("name")?.replace(/id$/, "") ?? null;
}

/**
 * Whether each control and each choice is still there. A permission without its group would be everyone's.
 * @param {HTMLFormElement} form
 * @param {string} prefix
 * @param {Edit} edit
 */
function fits(form, prefix, { values }) {
  return Object.entries(values).every(([name, given]) => {
    const control = form.elements.namedItem(prefix + name);
    if (!(control instanceof HTMLSelectElement) || control.multiple) return control !== null;
    return [...control.options].some(({ value }) => value === (given[0] ?? ""));
  });
}

/**
 * The old `seen` goes back too, so that the server notices what someone has changed since the edit was made.
 * @param {HTMLFormElement} form
 * @param {string} prefix
 * @param {Edit} edit
 */
function fillIn(form, prefix, { values, seen }) {
  const [controls, seenInput] = [controlsOf(form), hiddenInput(form, `${prefix}seen`)];
  if (seenInput && seen) seenInput.value = seen;
  for (const [name, given] of Object.entries(values))
    for (const control of controls.get(prefix + name) ?? []) setValue(control, given);
}

/**
 * @param {Control} control
 * @param {string[]} given
 */
function setValue(control, given) {
  if (control instanceof HTMLSelectElement && control.multiple) {
    for (const option of control.options) option.selected = given.includes(option.value);
  } else if (isTickable(control)) control.checked = given.includes(control.value);
  else control.value = given[0] ?? "";
  control.closest("details")?.setAttribute("open", "");
  control.dispatchEvent(new Event("input", { bubbles: true }));
}

/**
 * By the admin's own link, which is there once its jQuery is ready.
 * @param {HTMLFormElement} form
 * @param {Edit} edit
 */
function addRow(form, edit) {
  /** @type {any} */ (window).django.jQuery(() => {
    const prefix = `${edit.formset}-${hiddenInput(form, `${edit.formset}-TOTAL_FORMS`)?.value}-`;
    find(form, `#${edit.formset}-group .add-row a`).click();
    fillIn(form, prefix, edit);
  });
}

/** @param {string[]} lines */
function showLost(lines) {
  const note = fromTemplate("not-refilled");
  find(note, "ul").append(...lines.map((line) => Object.assign(textElement("li", "", line), { dir: "auto" })));
  find(document, "#content, main:not(:has(#content))").prepend(note);
}
