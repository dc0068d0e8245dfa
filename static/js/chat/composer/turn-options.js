import { api, report } from "../../api.js";
import { find, fire, on, showText } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { WelcomePanel } from "../conversations/welcome-panel.js";
import { budgetOf, EFFORTS } from "../figures.js";
import { forget, keep, kept, keyOf } from "../kept.js";
import { ToolMenu } from "./tool-menu.js";

/** @import { Assistant, Budget, Chosen, Model, Tool } from "../shapes.js" */

/** @type {Chosen} */
const DEFAULTS = { assistant: null, model: null, effort: null, tools: null };

/**
 * The choice of model, effort, tools and answer schema. Fires "choose" with the fields that the user has changed,
 * "demanded" when the schema or the forced tool changes, and "outdated" when models or tools have come or gone.
 */
export class TurnOptions extends HTMLElement {
  /** @type {string | null} */
  #conversation = null;
  /** @type {Chosen | null} what the server has for the conversation, once it has said */
  #stored = null;
  /** @type {Partial<Chosen>} what the user has changed for a conversation that does not exist yet */
  #picks = {};
  /** @type {{assistants: Assistant[], models: Model[], tools: Tool[], budgets: Budget[]}} */
  #choices = { assistants: [], models: [], tools: [], budgets: [] };
  #drawn = "";
  #images = false;
  #asked = 0;
  #answered = 0;
  #welcome = find(document, "welcome-panel", WelcomePanel);
  #model = find(document, "select.model", HTMLSelectElement);
  #effort = find(this, ".effort", HTMLSelectElement);
  #schema = find(this, "#schema", HTMLTextAreaElement);
  #menu = find(this, "tool-menu", ToolMenu);

  connectedCallback() {
    this.#model.addEventListener("change", () => this.#choose({ model: this.#model.value }));
    this.#effort.addEventListener("change", () => this.#choose({ effort: this.#effort.value }));
    on(this.#menu, "picked", (tools) => this.#choose({ tools }));
    on(this.#menu, "dismissed", () => this.#draw());
    on(this.#menu, "forced", () => this.#keep());
    on(this.#welcome, "assistant", (assistant) => {
      this.#picks = assistant ? { assistant } : {};
      this.#keep();
      this.#draw();
    });
    find(this, ".json").addEventListener("click", () => find(this, ".schema", HTMLDialogElement).showModal());
    this.#schema.addEventListener("input", () => {
      fire(this, "demanded");
      this.#checkSchema();
      this.#keep();
    });
    find(this.#menu, "select").addEventListener("change", () => fire(this, "demanded"));
  }

  /** Quiet when it fails: the page already says that it is offline. */
  async refresh() {
    const asked = ++this.#asked;
    const choices = await api("GET", "/choices").catch(() => null);
    if (!choices || asked < this.#answered) return;
    const outdated = this.#answered > 0 && namesIn(choices) !== namesIn(this.#choices);
    [this.#choices, this.#answered] = [choices, asked];
    find(document, ".budget").textContent = this.#choices.budgets.slice(0, 1).map(budgetOf).join("");
    this.#draw();
    if (outdated) fire(this, "outdated");
  }

  /** @param {string | null} conversation */
  open(conversation) {
    const { schema = "", forced = "auto", picks = {} } = kept(keyOf("options", conversation)) ?? {};
    [this.#conversation, this.#stored, this.#picks] = [conversation, null, picks];
    this.#schema.value = schema;
    this.#checkSchema();
    find(this, ".schema", HTMLDialogElement).close();
    this.#menu.dismiss();
    this.#menu.force(forced);
    this.#draw();
  }

  /** @param {string} conversation the id that the new one has been given */
  created(conversation) {
    forget(keyOf("options", null));
    [this.#stored, this.#conversation, this.#picks] = [this.#chosen, conversation, {}];
    this.#keep();
  }

  /** @param {Chosen} chosen */
  show({ assistant, model, effort, tools }) {
    this.#stored = { assistant, model, effort, tools };
    this.#draw();
  }

  /**
   * Whether the choices at hand have each model and tool that a conversation names. If not, they may be out of date.
   * @param {Chosen} chosen
   */
  knows({ model, tools }) {
    const known = new Set(this.#choices.tools.map(({ name }) => name));
    const hasModel = !model || this.#choices.models.some(({ name }) => name === model);
    return !this.#answered || (hasModel && (tools ?? []).every((name) => known.has(name)));
  }

  /** @param {boolean} images whether the conversation or the draft has any */
  showImages(images) {
    this.#images = images;
    this.#draw();
  }

  /** The name of the model that is shown, or null while that is not known. */
  get model() {
    const chosen = this.#chosen;
    return chosen && (chosen.model ?? this.#choices.models.at(0)?.name ?? null);
  }

  /** The fields with which a new conversation is created, so that it is as shown. */
  forNewConversation() {
    const chosen = this.#chosen;
    if (!chosen || !this.#answered) return this.#picks;
    const known = new Set(this.#choices.tools.map(({ name }) => name));
    return { ...chosen, model: this.model, tools: chosen.tools?.filter((name) => known.has(name)) ?? null };
  }

  /** What the next message carries besides its text. */
  demands() {
    if (!this.#schema.validity.valid) throw new Error(this.#schema.validationMessage);
    return {
      model: this.model,
      tool_choice: this.#menu.choice,
      schema: JSON.parse(this.#schema.value.trim() || "null"),
    };
  }

  sent() {
    this.#menu.force("auto");
  }

  /** @returns {Chosen | null} */
  get #chosen() {
    if (this.#conversation) return this.#stored;
    const assistant = this.#choices.assistants.find(({ name }) => name === this.#picks.assistant);
    const { model, effort, tools } = { ...DEFAULTS, ...assistant, ...this.#picks };
    return { assistant: assistant?.name ?? null, model, effort, tools };
  }

  /** @param {Partial<Chosen>} fields */
  #choose(fields) {
    if (this.#stored) Object.assign(this.#stored, fields);
    if (!this.#conversation) Object.assign(this.#picks, fields);
    this.#keep();
    this.#draw();
    fire(this, "choose", fields);
  }

  #keep() {
    const key = keyOf("options", this.#conversation);
    const options = { schema: this.#schema.value, forced: this.#menu.forced, picks: this.#picks };
    if (!options.schema && options.forced === "auto" && !Object.keys(options.picks).length) forget(key);
    else if (!keep(key, options)) report(this, gettext("The schema is too long to survive a reload. Shorten it."));
  }

  #checkSchema() {
    const text = this.#schema.value;
    find(this, ".json").classList.toggle("set", text.trim() !== "");
    this.#schema.setCustomValidity(text.trim() ? faultIn(text) : "");
  }

  #draw() {
    const [chosen, { assistants, models, tools }] = [this.#chosen, this.#choices];
    this.#welcome.show(assistants, chosen?.assistant ?? null, !this.#conversation);
    // Each event of a turn brings the same choices again, and drawing them would close an open list.
    const state = JSON.stringify([this.#answered > 0, models, tools, chosen, this.#images]);
    if (state === this.#drawn) return;
    this.#drawn = this.#menu.open ? "" : state; // an open menu takes nothing in, so it is drawn again later
    const name = this.#answered ? this.model : null;
    const model = models.find((each) => each.name === name);
    this.#drawModels(name, Boolean(model));
    this.#drawEfforts(model ?? (chosen ? undefined : models.at(0)), chosen?.effort);
    this.#menu.show(model?.max_tools === 0 ? [] : tools, chosen?.tools ?? null);
    const blind = model && this.#images && !model.vision;
    const caveats = [
      name && !model && withdrawn(name, models.length > 0),
      model?.max_tools === 0 &&
        gettext("%(model)s cannot use tools. It reads earlier calls as text.", { model: model.name }),
      blind && gettext("%(model)s cannot see images. It is told only their names.", { model: model.name }),
    ];
    showText(find(document, ".caveat"), caveats.filter(Boolean).join("\n"));
  }

  /**
   * @param {string | null} chosen
   * @param {boolean} usable if not, none is shown as chosen, so that each can be
   */
  #drawModels(chosen, usable) {
    const { models } = this.#choices;
    const prompt = Object.assign(new Option(gettext("Choose a model"), "", false, true), { disabled: true });
    const options = models.map(({ name }) => new Option(name, name, false, name === chosen));
    this.#model.replaceChildren(...(usable ? [] : [prompt]), ...options);
    this.#model.classList.toggle("unset", !usable);
    this.#model.hidden = !chosen || !models.length;
  }

  /**
   * @param {Model | undefined} model
   * @param {string | null | undefined} effort
   */
  #drawEfforts(model, effort) {
    const levels = [...new Set(Object.values(model?.efforts ?? {}))];
    const words = (/** @type {string} */ level) => gettext("Thinking: %(level)s", { level: EFFORTS[level] });
    this.#effort.replaceChildren(...levels.map((level) => new Option(words(level), level)));
    this.#effort.value = model?.efforts[effort ?? model.effort] ?? "";
    this.#effort.hidden = levels.length < 2;
  }
}

/** @param {{models: Model[], tools: Tool[]}} choices */
function namesIn({ models, tools }) {
  return JSON.stringify([models, tools].map((list) => list.map(({ name }) => name)));
}

/**
 * Why a text is no JSON, or "" if it is. The browser's own words are English, so only the place is taken from them.
 * @param {string} text
 */
function faultIn(text) {
  try {
    JSON.parse(text);
    return "";
  } catch (error) {
    const line = String(error).match(/line (\d+) column/)?.[1];
    return line
      ? gettext("The answer's schema is not valid JSON, in line %(line)s. Correct it, or remove it.", { line })
      : gettext("The answer's schema is not valid JSON. Correct it, or remove it.");
  }
}

/**
 * @param {string} model one that the user may no longer use
 * @param {boolean} othersLeft
 */
function withdrawn(model, othersLeft) {
  return othersLeft
    ? gettext("You may no longer use %(model)s. Choose another model.", { model })
    : gettext("You may no longer use %(model)s, and no other is set up for you. Ask an administrator.", { model });
}

customElements.define("turn-options", TurnOptions);
