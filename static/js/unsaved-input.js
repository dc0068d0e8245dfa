// Keeps what a signed-in user has typed into a form from being lost. The browser asks before the page is left, and a
// form that could not be taken, since the sign-in had ended, is filled in again afterwards.

/**
 * @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control
 * @typedef {{user: string, page: string, form: number, values: Record<string, string[]>, refused?: boolean}} Sent
 */

const SENT = "sent form";
const user = document.querySelector(".top-bar")?.getAttribute("data-user");
const page = location.pathname + location.search;

/** @type {Map<HTMLFormElement, Set<string>>} the names of the controls that the user has touched */
const touched = new Map();
/** @type {Map<HTMLFormElement, FormData>} */
const loaded = new Map([...document.forms].map((form) => [form, new FormData(form)]));

/** @param {HTMLFormElement} form */
function changesIn(form) {
  const [before, now] = [loaded.get(form), new FormData(form)];
  const text = (/** @type {FormData | undefined} */ data, /** @type {string} */ name) =>
    (data?.getAll(name) ?? []).map((value) => (typeof value === "string" ? value : value.name));
  const names = [...(touched.get(form) ?? [])].filter((name) => String(text(before, name)) !== String(text(now, name)));
  return Object.fromEntries(names.map((name) => [name, text(now, name)]));
}

/**
 * @param {HTMLFormElement} form
 * @returns {Control[]} those that may be stored in the browser
 */
function storable(form) {
  const secret = "[type=password], [type=file], [type=hidden], [data-secret]";
  return /** @type {Control[]} */ ([...form.querySelectorAll(`:is(input, textarea, select):not(${secret})`)]);
}

/** @param {Sent} sent */
function fillIn({ form, values }) {
  for (const control of document.forms[form] ? storable(document.forms[form]) : []) {
    const given = values[control.name];
    if (!given) continue;
    if (control instanceof HTMLInputElement && ["checkbox", "radio"].includes(control.type)) {
      control.checked = given.includes(control.value);
    } else control.value = given[0] ?? "";
    control.closest("details")?.setAttribute("open", "");
    control.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

addEventListener("input", ({ target }) => {
  const { form, name } = /** @type {Control} */ (target);
  // The admin's lists tick rows only for the next action, and the grid keeps its own cells.
  if (!user || !name || !form?.matches("[method=post]:not(#changelist-form, [data-keeps-input])")) return;
  touched.set(form, (touched.get(form) ?? new Set()).add(name));
});

addEventListener("submit", ({ target: form }) => {
  if (!user || !(form instanceof HTMLFormElement)) return;
  const names = storable(form).map(({ name }) => name);
  const values = Object.fromEntries(Object.entries(changesIn(form)).filter(([name]) => names.includes(name)));
  sessionStorage.setItem(SENT, JSON.stringify({ user, page, form: [...document.forms].indexOf(form), values }));
  touched.delete(form);
});

addEventListener("beforeunload", (event) => {
  if ([...touched.keys()].some((form) => Object.keys(changesIn(form)).length)) event.preventDefault();
});

/** @type {Sent | null} */
const sent = JSON.parse(sessionStorage.getItem(SENT) ?? "null");
if (sent && document.querySelector("[data-unsent]")) {
  sessionStorage.setItem(SENT, JSON.stringify({ ...sent, refused: true }));
} else if (sent && (user || !sent.refused)) {
  sessionStorage.removeItem(SENT);
  if (sent.refused && sent.user === user && sent.page === page) fillIn(sent);
}

export {};
