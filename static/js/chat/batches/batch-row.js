import { find, fromTemplate, inOrder, on, redraw, setText, showText, textElement } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { marked, sourceOf } from "../calls/call-facts.js";
import {
  isAsking,
  isWaiting,
  isWatched,
  listOf,
  nameOf,
  noticeOf,
  previewProblemOf,
  repeatOf,
  STATUSES,
} from "../calls/call-words.js";
import { hasThread } from "../calls/comment-thread.js";
import { ToolCall } from "../calls/tool-call.js";
import { fieldsOf, textOf } from "./batch-columns.js";

/** @import { Column } from "./batch-columns.js" */
/** @import { Call } from "../shapes.js" */

const PREVIEW = gettext("Preview");

/** One call in a batch's table. Opened, it shows the same as a single call does. */
export class BatchRow extends HTMLElement {
  /** @type {ToolCall | undefined} made when the row is first opened */
  #details;
  #editing = false;
  /** @type {{columns?: Column[], values?: string}} */
  #drawn = {};

  /**
   * @param {Call} call
   * @param {boolean} signing whether its reader is a signer
   */
  constructor(call, signing) {
    super();
    this.call = call;
    this.signing = signing;
    this.role = "row";
    this.append(fromTemplate("batch-row"));
    this.box = find(this, "input", HTMLInputElement);
    this.opener = find(this, ".opener");
    on(this, "editing", (editing) => {
      this.#editing = editing;
      this.#drawState();
    });
  }

  get #isDecidable() {
    return !this.call.unread && !isWatched(this.call);
  }

  /** Whether it waits for its reader's decision. */
  get asks() {
    return this.#isDecidable && (this.signing ? Boolean(this.call.signable) : this.call.status === "pending");
  }

  /** Whether its reader can withdraw it. */
  get isSent() {
    return this.#isDecidable && !this.signing && this.call.status === "awaiting_countersign";
  }

  /** Not while it is being edited: the batch's button would pay the old amount. */
  get isTickable() {
    return (this.asks || this.isSent) && !this.#editing;
  }

  get ticked() {
    return this.box.checked;
  }

  set ticked(wanted) {
    this.box.checked = wanted && this.isTickable;
  }

  get isOpen() {
    return this.opener.ariaExpanded === "true";
  }

  /**
   * A tick was given to what the row showed then, so a row that now asks about something else loses it.
   * @param {Call} call
   */
  take(call) {
    if (subjectOf(call) !== subjectOf(this.call)) this.ticked = false;
    this.call = call;
  }

  /** @param {boolean} open */
  setOpen(open) {
    this.opener.ariaExpanded = String(open);
    find(this, ".details").hidden = !open;
    if (!open || this.#details) return;
    this.#details = Object.assign(new ToolCall(), { signing: this.signing, expanded: true });
    find(this, ".details").prepend(this.#details);
    this.#details.show(this.call);
  }

  /** @param {Column[]} columns */
  draw(columns) {
    const { call } = this;
    if (columns !== this.#drawn.columns || valuesOf(call) !== this.#drawn.values) this.#drawValues(columns);
    showText(find(this, ".remark"), remarkOf(call));
    find(this, ".ask").toggleAttribute("hidden", !hasThread(call) || Boolean(call.shared_by));
    if (!isWaiting(call)) this.#editing = false;
    this.#drawState();
    this.#details?.show(call);
  }

  /**
   * Its arguments and its preview.
   * @param {Column[]} columns
   */
  #drawValues(columns) {
    const { call } = this;
    this.#drawn = { columns, values: valuesOf(call) };
    const kinds = columns.map(({ name, isNumeric, hasFractions }) => [name, isNumeric, hasFractions]);
    redraw(find(this, ".cells"), [kinds, valuesOf(call)], () => columns.map((column) => cellOf(call, column)));
    this.box.ariaLabel = nameOf(call);
    this.opener.ariaLabel = gettext("Details of %(call)s", { call: nameOf(call) });
    const fields = columns.some(({ isPreview }) => isPreview) ? [] : (call.preview?.fields ?? []);
    const line = find(this, ".fields");
    redraw(line, fields, () => [
      textElement("span", "quiet", `${PREVIEW}:`),
      ...fields.flatMap(({ label, value, was }) => fieldOf(label, value, was)),
    ]);
    line.toggleAttribute("hidden", fields.length === 0);
  }

  #drawState() {
    const { call } = this;
    if (!this.isTickable) {
      if (this.box === document.activeElement) this.opener.focus({ preventScroll: true });
      this.ticked = false;
    }
    this.box.disabled = !this.isTickable;
    this.dataset.status = call.undone ? "undone" : call.status;
    this.toggleAttribute("data-doubtful", isWaiting(call) && isDoubtful(call));
    const state = find(this, ".state");
    setText(state, this.#stateWords());
    state.title = state.textContent ?? "";
  }

  #stateWords() {
    const { status, undo, undone, level, needs, awaited, progress, unread } = this.call;
    if (unread) return gettext("not known");
    if (this.#editing) return gettext("being edited");
    if (undone) return STATUSES.undone;
    if (undo && isWaiting(undo)) return gettext("undo waits");
    if (isAsking(this.call)) return gettext("has a question");
    if (!isWaiting(this.call)) return inOrder(progress?.text ?? "") || STATUSES[status];
    if (level === "deny") return gettext("forbidden");
    const groups = listOf(awaited);
    if (status === "pending" && isWatched(this.call) && this.call.deciders) return gettext("with the approvers");
    if (status === "pending" && this.call.shared_by) return gettext("with its user");
    if (status === "pending" && this.signing) return gettext("back with its user");
    if (status === "pending") return groups ? gettext("needs %(groups)s", { groups }) : gettext("to approve");
    const signed = needs.reduce((sum, need) => sum + need.signed, 0);
    const signatures = needs.reduce((sum, need) => sum + need.signatures, 0);
    if (signatures > 1) return gettext("%(signed)s of %(signatures)s signed", { signed, signatures });
    if (!this.asks) return gettext("with %(groups)s", { groups });
    return needs.some(({ passkey }) => passkey) ? gettext("to sign, passkey") : gettext("to sign");
  }
}

/**
 * Whether it needs a look of its own before it is ticked.
 * @param {Call} call
 */
export function isDoubtful(call) {
  return call.warning || call.level === "deny" || call.connect !== null || previewProblemOf(call) !== null;
}

/**
 * Stands for a call's arguments and preview. The digest covers both, but a preview is withheld while it is taken anew.
 * @param {Call} call
 */
export function valuesOf({ digest, preview }) {
  return `${digest} ${preview !== null}`;
}

/** @param {Call} call */
function subjectOf({ digest, status, signable, warning, reason, level }) {
  return JSON.stringify([digest, status, signable, warning && reason, level === "deny"]);
}

/**
 * What must be read about a row without opening it.
 * @param {Call} call
 */
function remarkOf(call) {
  if (call.unread) return call.unread;
  const notice = isWaiting(call) ? "" : noticeOf(call);
  if (notice) return notice;
  const remarks = [
    (call.warning || call.level === "deny") && inOrder(call.reason ?? ""),
    call.warning && repeatOf(call),
    previewProblemOf(call),
    call.connect && gettext("This tool acts as you. Connect your own account first."),
    call.redefined && gettext("An administrator has changed this tool since the model made the call."),
  ];
  return remarks.filter(Boolean).join(" ");
}

/**
 * @param {Call} call
 * @param {Column} column
 */
function cellOf(call, column) {
  const cell = cellIn(column);
  if (column.isPreview) {
    const field = fieldsOf(call).find(({ label }) => label === column.name);
    if (field) cell.append(...marked(textOf(field, column), field.was));
    return cell;
  }
  const argument = call.shown.find(({ name }) => name === column.name);
  if (argument) cell.append(...marked(textOf(argument, column), argument.was));
  if (argument?.source) {
    cell.classList.add("traced");
    cell.title = sourceOf(argument.source);
  }
  return cell;
}

/**
 * An empty cell. On a phone, where the table has no heading, it shows its column's label.
 * @param {Column} column
 * @param {string} [role]
 */
export function cellIn({ label, isNumeric, isPreview }, role = "cell") {
  const cell = textElement("div", `cell${isNumeric ? " numeric" : ""}${isPreview ? " previewed" : ""}`, "");
  cell.dataset.label = label;
  if (isPreview) cell.dataset.heading = PREVIEW;
  cell.role = role;
  return cell;
}

/**
 * @param {string} label
 * @param {string} value
 * @param {string | null} was
 */
function fieldOf(label, value, was) {
  const field = textElement("span", "", "");
  field.append(textElement("span", "quiet", label), " ", ...marked(value, was));
  return [field, " "];
}

customElements.define("batch-row", BatchRow);
