import { find, fire, fromTemplate } from "../../dom.js";
import "../../filter-rows.js";
import { gettext } from "../../i18n.js";
import { tokens } from "../figures.js";

/** @import { Tool } from "../shapes.js" */

const FILTER_FROM = 8;

/**
 * Picks a conversation's tools, and whether the next message must use one. Fires "picked" or "dismissed" as it closes,
 * and "forced" when `forced` has changed.
 */
export class ToolMenu extends HTMLElement {
  /** @type {Tool[]} */
  #tools = [];
  /** @type {Set<string>} */
  #picked = new Set();
  #changed = false;
  /** The value that the user gave the `choice` list. Its tool may not have been loaded yet. */
  forced = "auto";
  #dialog = find(this, "dialog", HTMLDialogElement);
  #choice = find(this, "select", HTMLSelectElement);

  connectedCallback() {
    find(this, ".opener").addEventListener("click", () => this.#showDialog());
    find(this, ".all").addEventListener("click", () => this.#tickShown(true));
    find(this, ".none").addEventListener("click", () => this.#tickShown(false));
    find(this, "ul").addEventListener("change", () => this.#readTicks());
    this.#choice.addEventListener("change", () => this.force(this.#choice.value));
    this.#dialog.addEventListener("close", () => {
      // With all of them picked, a tool that is permitted later is offered too.
      const tools = this.#picked.size === this.#tools.length ? null : [...this.#picked];
      fire(this, this.#changed ? "picked" : "dismissed", tools);
    });
  }

  get open() {
    return this.#dialog.open;
  }

  /** The `tool_choice` for the next message. */
  get choice() {
    const { value } = this.#choice;
    return value.startsWith("=") ? { name: value.slice(1) } : value;
  }

  /** The browser's Back works under an open dialog, whose ticks are not meant for the conversation that it opens. */
  dismiss() {
    this.#changed = false;
    this.#dialog.close();
  }

  /** @param {string} value */
  force(value) {
    this.forced = value;
    this.#showSum();
    fire(this, "forced");
  }

  /**
   * @param {Tool[]} tools those that the model could be sent
   * @param {string[] | null} picked
   */
  show(tools, picked) {
    if (this.open) return;
    const names = new Set(picked ?? tools.map(({ name }) => name));
    this.#tools = tools;
    this.#picked = new Set(tools.map(({ name }) => name).filter((name) => names.has(name)));
    find(this, ".opener").hidden = tools.length === 0;
    this.#showSum();
  }

  #showDialog() {
    const rows = this.#tools.map((tool) => {
      const row = find(fromTemplate("tool-option"), "li");
      Object.assign(find(row, "input"), { value: tool.name, checked: this.#picked.has(tool.name) });
      find(row, "strong").textContent = titleOf(tool);
      find(row, ".tokens").textContent = tokens(tool.tokens);
      find(row, ".purpose").textContent = tool.description.replace(/\n\s*/g, "\n");
      return row;
    });
    find(this, "ul").replaceChildren(...rows);
    Object.assign(find(this, "[type=search]"), { value: "", hidden: rows.length < FILTER_FROM });
    this.#changed = false;
    this.#dialog.showModal();
  }

  /** @param {boolean} checked */
  #tickShown(checked) {
    for (const box of this.querySelectorAll("li:not([hidden]) input")) Object.assign(box, { checked });
    this.#readTicks();
  }

  #readTicks() {
    const boxes = [...find(this, "ul").querySelectorAll("input")];
    this.#picked = new Set(boxes.filter((box) => box.checked).map((box) => box.value));
    this.#changed = true;
    this.#showSum();
    this.force(this.#choice.value);
  }

  #showSum() {
    const picked = this.#tools.filter(({ name }) => this.#picked.has(name));
    find(this, "optgroup").replaceChildren(...picked.map((tool) => new Option(titleOf(tool), `=${tool.name}`)));
    this.#choice.value = picked.length ? this.forced : "auto";
    this.#choice.value ||= "auto"; // the chosen tool is no longer picked
    const sum = tokens(picked.reduce((total, tool) => total + tool.tokens, 0));
    find(this, ".sum").textContent = gettext(
      "Together they add about %(sum)s to each request. If they are too many, the model loads only those that it needs.",
      { sum },
    );
    const forced = this.#choice.value !== "auto";
    const opener = find(this, ".opener");
    opener.classList.toggle("set", forced);
    opener.textContent = forced
      ? this.#choice.selectedOptions[0].text
      : gettext("Tools %(count)s", { count: picked.length });
  }
}

/** @param {Tool} tool two systems can each have a "Search" */
function titleOf({ title, toolset }) {
  return toolset ? `${title} · ${toolset}` : title;
}

customElements.define("tool-menu", ToolMenu);
