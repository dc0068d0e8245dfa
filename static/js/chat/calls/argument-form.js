import { textElement } from "../../dom.js";
import { gettext } from "../../i18n.js";

/** @import { Field } from "../shapes.js" */
/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */

/** A call's arguments, for editing. The server reads what is typed, so numbers keep their digits and their language. */
export class ArgumentForm extends HTMLElement {
  /** @type {{name: string, control: Control, initial: string}[]} */
  #rows = [];

  /**
   * @param {Field[]} fields
   * @param {Record<string, string>} typed what had been typed into them before
   */
  show(fields, typed) {
    const controls = fields.map(controlFor);
    this.#rows = controls.map((control, at) => ({ name: fields[at].name, control, initial: control.value }));
    this.replaceChildren(
      ...fields.map((field, at) => {
        const row = textElement("label", "", "");
        const help = field.help || (field.kind === "json" ? gettext("As JSON") : "");
        row.append(textElement("span", "", field.label), controls[at], textElement("small", "", help));
        return row;
      }),
    );
    for (const { name, control } of this.#rows) if (Object.hasOwn(typed, name)) control.value = typed[name];
  }

  focusFirst() {
    this.#rows[0]?.control.focus();
  }

  /** The text of each field that has been changed, by its name. */
  get typed() {
    const changed = this.#rows.filter(({ control, initial }) => control.value !== initial);
    return Object.fromEntries(changed.map(({ name, control }) => [name, control.value]));
  }
}

/**
 * @param {Field} field
 * @returns {Control}
 */
function controlFor({ kind, choices, text: value, required }) {
  if (kind === "choice") {
    const select = document.createElement("select");
    const options = choices.map((choice) => new Option(choice.startsWith('"') ? JSON.parse(choice) : choice, choice));
    select.append(...(required ? [] : [new Option(gettext("(not given)"), "")]), ...options);
    return Object.assign(select, { value });
  }
  if (kind !== "number" && (kind === "json" || value.includes("\n") || value.length > 80)) {
    const rows = Math.min(8, value.split("\n").length + 1);
    return Object.assign(document.createElement("textarea"), { value, rows, className: kind, spellcheck: false });
  }
  return Object.assign(document.createElement("input"), { value, inputMode: kind === "number" ? "decimal" : "text" });
}

customElements.define("argument-form", ArgumentForm);
