// A table above a tool's JSON Schema. Each edits the other, and what the table cannot show is kept.
import { find, fromTemplate } from "./dom.js";

const STRINGS = /"[^"\\]*(?:\\.[^"\\]*)*"/g;
const KINDS = ["string", "number", "integer", "boolean"];

/** @type {WeakMap<Element, Record<string, unknown>>} */
const schemas = new WeakMap();

/**
 * @param {string} name
 * @param {Record<string, unknown>} schema
 * @param {boolean} required
 */
function row(name, schema, required) {
  const made = find(fromTemplate("parameter"), "tr");
  schemas.set(made, schema);
  find(made, ".key", HTMLInputElement).value = name;
  find(made, "select", HTMLSelectElement).value = KINDS.find((kind) => kind === schema.type) ?? "";
  find(made, ".words", HTMLInputElement).defaultValue = String(schema.description ?? "");
  find(made, "[type=checkbox]", HTMLInputElement).checked = required;
  return made;
}

/** @param {string} text */
function parse(text) {
  try {
    const schema = JSON.parse(text);
    const parts = Object.values(schema.properties ?? {});
    if (/\d{16}/.test(text.replace(STRINGS, ""))) return null; // a browser would round that number
    return Array.isArray(schema.required ?? []) && parts.every((part) => part instanceof Object) ? schema : null;
  } catch {
    return null; // the server says what is wrong with it
  }
}

/** @param {HTMLTextAreaElement} json */
function attach(json) {
  const editor = find(fromTemplate("parameter-editor"), ".parameters");
  const rows = find(editor, "tbody");
  json.before(editor);
  editor.append(json);

  function read() {
    const schema = parse(json.value);
    find(editor, "table").hidden = find(editor, "p").hidden = !schema;
    const parts = Object.entries(schema?.properties ?? {});
    rows.replaceChildren(...parts.map(([name, part]) => row(name, part, schema.required?.includes(name))));
  }

  function write() {
    const properties = new Map();
    const before = parse(json.value);
    /** @type {string[]} */
    const required = (before.required ?? []).filter(
      (/** @type {string} */ name) => !(name in (before.properties ?? {})),
    );
    for (const each of rows.children) {
      const key = find(each, ".key", HTMLInputElement);
      const name = key.value.trim();
      const words = find(each, ".words", HTMLInputElement);
      // A row that cannot be written keeps the form from being saved, and the browser then points at it.
      key.setCustomValidity(properties.has(name) ? (key.dataset.twice ?? "") : "");
      key.required = words.value !== "" || Object.keys(schemas.get(each) ?? {}).length > 1;
      if (!name || !key.validity.valid) continue;
      const type = find(each, "select", HTMLSelectElement).value || schemas.get(each)?.type;
      const untouched = words.value === words.defaultValue.replace(/[\r\n]/g, ""); // an input drops line ends
      const description = (untouched ? words.defaultValue : words.value) || undefined;
      properties.set(name, { ...schemas.get(each), type, description });
      if (find(each, "[type=checkbox]", HTMLInputElement).checked) required.push(name);
    }
    json.value = JSON.stringify({ ...before, properties: Object.fromEntries(properties), required }, null, 2);
  }

  json.addEventListener("input", read);
  rows.addEventListener("input", write);
  rows.addEventListener("click", ({ target }) => {
    if (!(target instanceof Element) || !target.matches(".remove")) return;
    target.closest("tr")?.remove();
    write();
  });
  find(editor, ".add").addEventListener("click", () => {
    find(rows.appendChild(row("", { type: "string" }, true)), ".key").focus();
  });
  read();
}

for (const json of document.querySelectorAll("[data-parameters]"))
  if (json instanceof HTMLTextAreaElement) attach(json);
