// Shows what the server makes of the rule builder's fields, or of a condition that is typed. It writes no CEL itself.
import { find, showText } from "./dom.js";

/**
 * @typedef {object} Answer
 * @property {string} when
 * @property {string} sentence
 * @property {string[]} used the fields of this kind of condition
 * @property {Record<string, string>} errors
 * @property {Record<string, [string, string][]>} choices
 * @property {Record<string, string | string[] | null>} values what a typed condition was built from
 */

const PAUSE_MS = 250; // in typing
const COVERAGE = ["tool", "toolset", "only"];
const form = find(document, "#rule_form", HTMLFormElement);
const builder = find(form, ".builder");
const sentence = find(builder, ".sentence");
const when = find(form, "[name=when]", HTMLTextAreaElement);
const kind = find(builder, "[name=build-kind]", HTMLSelectElement);
// While the condition is what this holds, the server takes the builder's fields as the truth.
const written = find(builder, "[name=build-written]", HTMLInputElement);

let asked = 0;
let timer = 0;

/** @param {number} delay */
function askAfter(delay) {
  clearTimeout(timer);
  timer = setTimeout(ask, delay, ++asked);
}

/** @param {number} number of the question. Only the latest one's answer is shown. */
async function ask(number) {
  const isTyped = when.value !== written.value;
  const query = new URLSearchParams(isTyped ? { when: when.value } : {});
  for (const [name, value] of new FormData(form))
    if (COVERAGE.includes(name) || (!isTyped && name.startsWith("build-"))) query.append(name, String(value));
  try {
    const answer = await (await fetch(`${builder.dataset.url}?${query}`)).json();
    if (number === asked) show(answer, isTyped);
  } catch {
    if (number === asked && kind.value) sentence.textContent = sentence.dataset.failed ?? "";
  }
}

/**
 * @param {Answer} answer
 * @param {boolean} isTyped
 */
function show({ when: source, sentence: words, used, errors, choices, values }, isTyped) {
  for (const [name, options] of Object.entries(choices)) offer(name, options);
  for (const [name, value] of Object.entries(values)) fillIn(name, [value ?? ""].flat());
  if (source && !isTyped) when.value = source;
  if (source) written.value = when.value;
  for (const row of builder.querySelectorAll("[data-field]")) {
    const name = row.getAttribute("data-field") ?? "";
    row.toggleAttribute("hidden", name !== "kind" && !used.includes(name));
    showText(find(row, ".fault"), errors[name]);
    row.querySelector("input, select")?.setAttribute("aria-invalid", String(name in errors));
  }
  sentence.textContent = words || (kind.value && sentence.dataset.unfinished) || "";
}

/**
 * @param {string} name
 * @param {[string, string][]} options
 */
function offer(name, options) {
  const menu = find(builder, `[name=build-${name}]`, HTMLSelectElement);
  if (String([...menu.options].map(({ value, text }) => [value, text])) === String(options)) return; // it may be open
  const chosen = menu.value;
  menu.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, value === chosen)));
}

/**
 * @param {string} name
 * @param {string[]} values
 */
function fillIn(name, values) {
  for (const control of builder.querySelectorAll(`[name=build-${name}]`)) {
    if (control instanceof HTMLInputElement && control.type === "checkbox")
      control.checked = values.includes(control.value);
    else Object.assign(control, { value: values[0] });
  }
}

form.addEventListener("input", ({ target }) => {
  if (target === when) kind.value = "";
  else if (target instanceof Element && builder.contains(target)) written.value = when.value;
  else if (!(target instanceof HTMLSelectElement && COVERAGE.includes(target.name))) return;
  askAfter(target instanceof HTMLSelectElement ? 0 : PAUSE_MS);
});
if (!kind.selectedOptions[0].defaultSelected) askAfter(0); // it was chosen before this script had loaded
