// Keeps what a signed-in user has typed into a form from being lost. The browser asks before the page is left, and a
// form that could not be taken, since the sign-in had ended, is filled in again afterwards.
import { changedIn, editsOf, identityOf, valuesOf } from "./form-edits.js";
import { refill } from "./refill.js";

/** @import { Edit } from "./form-edits.js" */
/** @typedef {{user: string, page: string, form: string, edits: Edit[], refused?: boolean}} Sent */

const SENT = "sent form";
// The admin's lists tick rows only for the next action, and the grid keeps its own cells.
const WATCHED = "[method=post]:not(#changelist-form, [data-keeps-input])";
const user = document.querySelector(".top-bar")?.getAttribute("data-user");
const page = location.pathname + location.search;

const forms = [...document.forms].filter((form) => user && form.matches(WATCHED));
const loaded = new Map(forms.map((form) => [form, valuesOf(form)]));
/** @type {EventTarget | null} the form that is on its way to the server */
let submitted = null;

/**
 * Whether the server has sent it back unsaved. Any of its values may then be the user's.
 * @param {HTMLFormElement} form
 */
function hasComeBack(form) {
  return form.matches(":has([data-unsaved]), [data-unsaved], [data-unsaved] *");
}

/** @param {HTMLFormElement} form */
function hasUnsavedInput(form) {
  return form !== submitted && changedIn(form, hasComeBack(form) ? {} : (loaded.get(form) ?? {})).length > 0;
}

addEventListener("input", () => {
  submitted = null;
});

addEventListener("submit", ({ target }) => {
  submitted = target;
  const form = forms.find((each) => each === target);
  if (!form) return;
  const changed = hasComeBack(form) ? Object.keys(valuesOf(form)) : changedIn(form, loaded.get(form) ?? {});
  sessionStorage.setItem(SENT, JSON.stringify({ user, page, form: identityOf(form), edits: editsOf(form, changed) }));
});

addEventListener("beforeunload", (event) => {
  if (forms.some(hasUnsavedInput)) event.preventDefault();
});

/** @type {Sent | null} */
const sent = JSON.parse(sessionStorage.getItem(SENT) ?? "null");
if (sent && document.querySelector("[data-unsent]")) {
  sessionStorage.setItem(SENT, JSON.stringify({ ...sent, refused: true }));
} else if (sent && (user || !sent.refused)) {
  sessionStorage.removeItem(SENT);
  if (sent.refused && sent.user === user && sent.page === page) refill(sent.form, sent.edits);
}
