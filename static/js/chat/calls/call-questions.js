import { api, sentence } from "../../api.js";
import { find, fire, fromTemplate, inOrder, setText, showText, textElement } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { forget, keep, kept, keyOf } from "../kept.js";
import { isWatched, listOf, nameOf, timeOf } from "./call-words.js";

/** @import { Call } from "../shapes.js" */
/** @typedef {Call["questions"][number]} Question */
/** @typedef {Question["fields"][number]} Field */

/** @type {Record<string, string>} by a text's format */
const INPUT_TYPES = { email: "email", uri: "url", date: "date", "date-time": "datetime-local" };
const MINUTE_MS = 60_000;

/** What a running tool has asked its user: a form or a link while it waits, and then a line with the answer. */
export class CallQuestions extends HTMLElement {
  /** @param {Call} call */
  show(call) {
    for (const question of call.questions) {
      const [shown, isOpen] = [this.children[question.number], question.action === null && !isWatched(call)];
      if (isOpen && shown instanceof HTMLFormElement) continue; // what has been typed stays
      if (question.action !== null) forget(keyFor(call, question));
      const element = isOpen ? formFor(call, question) : lineFor(call, question);
      const hadFocus = shown?.contains(document.activeElement);
      if (shown) shown.replaceWith(element);
      else this.append(element);
      if (hadFocus) element.focus({ preventScroll: true });
      if (isOpen) fire(this, "announce", `${element.ariaLabel}: ${question.message}`);
    }
  }
}

/**
 * @param {Call} call
 * @param {Question} question
 */
function formFor(call, question) {
  const form = find(fromTemplate("call-question"), "form", HTMLFormElement);
  form.ariaLabel = gettext("A question from: %(call)s", { call: inOrder(nameOf(call)) });
  setText(find(form, "h2"), form.ariaLabel);
  setText(find(form, ".destination"), call.destination ?? "");
  setText(find(form, ".message"), question.message);
  find(form, ".fields").append(...question.fields.map(rowFor));
  keepEntered(form, keyFor(call, question));
  find(form, ".no-secrets").hidden = !question.fields.some(({ kind }) => kind === "text");
  if (question.url) showLink(form, question);
  /** @param {object} body */
  const send = async (body) => {
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      await api("POST", `/tool-calls/${call.id}/answer`, { question: question.number, ...body });
    } catch (error) {
      showText(find(form, ".unsent"), sentence(error));
      find(form, ".unsent").scrollIntoView({ block: "nearest" }); // on a phone, it can be below the screen's edge
      form.ariaBusy = null;
    }
  };
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const data = new FormData(form);
    const content = Object.fromEntries(
      question.fields.map((field, at) => [field.name, enteredIn(field, data.getAll(`${at}`))]),
    );
    send({ action: "accept", content });
  });
  find(form, ".decline").addEventListener("click", () => send({ action: "decline" }));
  return form;
}

/**
 * @param {Call} call
 * @param {Question} question
 */
function keyFor({ id }, { number }) {
  return keyOf("answer", id, `${number}`);
}

/**
 * Fills a form with what was last entered under this key, and keeps what is entered from now on.
 * @param {HTMLFormElement} form
 * @param {string} key
 */
function keepEntered(form, key) {
  const controls = [...form.querySelectorAll("select"), ...form.querySelectorAll("input")];
  const entered = kept(key) ?? [];
  for (const [at, state] of entered.entries()) Object.assign(controls[at], state);
  const stateOf = (/** @type {HTMLInputElement | HTMLSelectElement} */ control) =>
    control.type === "checkbox" ? { checked: control.matches(":checked") } : { value: control.value };
  form.addEventListener("input", () => keep(key, controls.map(stateOf)));
}

/**
 * The whole address is shown, and nothing opens it but the user.
 * @param {HTMLFormElement} form
 * @param {Question} question
 */
function showLink(form, { url, host }) {
  const link = find(form, ".open", HTMLAnchorElement);
  showText(find(form, ".address"), url);
  showText(link, host && gettext("Open %(host)s", { host }));
  if (host && url) link.href = url;
  find(form, ".no-link").hidden = Boolean(host);
  setText(find(form, ".accept"), gettext("I have done that"));
}

/**
 * Its controls are named by its place, since the tool's own names could hide the form's properties.
 * @param {Field} field
 * @param {number} place
 */
function rowFor(field, place) {
  const { kind, options, required, default: initial } = field;
  const [name, label] = [`${place}`, required ? field.label : gettext("%(label)s (optional)", { label: field.label })];
  const help = textElement("small", "", field.help);
  if (kind === "boolean") return labelled(box(name, "true", initial === true), field.label, help);
  if (kind === "choices") {
    const group = document.createElement("fieldset");
    const isChosen = (/** @type {unknown} */ value) => Array.isArray(initial) && initial.includes(value);
    const boxes = options.map((each, at) => labelled(box(name, `${at}`, isChosen(each.value)), each.label));
    group.append(textElement("legend", "", label), ...boxes, help);
    return group;
  }
  const control = kind === "choice" ? selectFor(field) : inputFor(field);
  return labelled(label, Object.assign(control, { name, required }), help);
}

/** @param {Field} field */
function selectFor({ options, default: initial }) {
  const select = document.createElement("select");
  select.append(
    new Option("", ""),
    ...options.map((each, at) => new Option(each.label, `${at}`, false, each.value === initial)),
  );
  return select;
}

/** @param {Field} field */
function inputFor({ kind, format, default: initial }) {
  const value = format === "date-time" ? localTime(String(initial)) : (initial ?? "");
  const input = Object.assign(document.createElement("input"), { value, autocomplete: "off" });
  return Object.assign(input, kind === "number" ? { inputMode: "decimal" } : { type: INPUT_TYPES[format] ?? "text" });
}

/**
 * A time as its input takes it: to the minute, in the browser's zone. Empty if it is no time.
 * @param {string} iso
 */
function localTime(iso) {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * MINUTE_MS).toJSON()?.slice(0, 16) ?? "";
}

/**
 * @param {string} name
 * @param {string} value
 * @param {boolean} checked
 */
function box(name, value, checked) {
  return Object.assign(document.createElement("input"), { type: "checkbox", name, value, checked });
}

/** @param {(Node | string)[]} parts */
function labelled(...parts) {
  const label = document.createElement("label");
  label.append(...parts);
  return label;
}

/**
 * @param {Field} field
 * @param {FormDataEntryValue[]} entered
 */
function enteredIn({ kind, format, options }, entered) {
  if (kind === "boolean") return entered.length > 0;
  if (kind === "text" && format === "date-time") return new Date(String(entered[0])).toJSON(); // null if it is empty
  if (kind === "text" || kind === "number") return entered[0];
  const chosen = entered.filter(Boolean).map((at) => options[Number(at)].value);
  return kind === "choices" ? chosen : (chosen[0] ?? null);
}

/**
 * @param {Call} call
 * @param {Question} question
 */
function lineFor(call, question) {
  const line = Object.assign(textElement("p", "answered", ""), { tabIndex: -1 });
  line.append(textElement("bdi", "", question.message), " ", textElement("strong", "", answerOf(call, question)));
  return line;
}

/**
 * @param {Call} call
 * @param {Question} question
 */
function answerOf({ shared_by, deciders }, { action, content, fields }) {
  const user = deciders || shared_by;
  if (action === null) return gettext("Waiting for %(user)s to answer", { user: user ?? "" });
  if (action !== "accept") return action === "decline" ? gettext("Declined") : gettext("Not answered");
  const given = fields.flatMap((field) =>
    content && field.name in content ? [`${field.label}: ${inWords(field, content[field.name]) || "—"}`] : [],
  );
  return inOrder(given.join(" · ")) || gettext("Agreed");
}

/**
 * @param {Field} field
 * @param {unknown} value
 */
function inWords({ kind, format, options, number_given }, value) {
  if (kind === "boolean") return value ? gettext("yes") : gettext("no");
  if (kind === "text" && format === "date-time" && Date.parse(String(value))) return timeOf(String(value));
  const chosen = options.filter((each) => [value].flat().includes(each.value));
  return options.length ? listOf(chosen.map(({ label }) => label)) : (number_given ?? String(value));
}

customElements.define("call-questions", CallQuestions);
