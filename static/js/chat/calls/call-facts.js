import { find, fromTemplate, inOrder, redraw, showLines, showText, textElement } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { approvalsOf, isWaiting, previewProblemOf, repeatOf, sendingOf, timeOf } from "./call-words.js";
import { showProposingCode } from "./proposing-code.js";

/** @import { Call, ShownArgument } from "../shapes.js" */

/** All that a decision on a call rests on: its arguments, its preview, its verdict and its signatures. */
export class CallFacts extends HTMLElement {
  /** @param {Call} call */
  show(call) {
    if (!this.firstElementChild) this.append(fromTemplate("call-facts"));
    // These are the server's texts. Parsed here, a long number would lose digits.
    redraw(find(this, ".arguments"), call.shown, () => call.shown.flatMap(argumentItems));
    this.#showClient(call);
    this.#showPreview(call);
    const asks = isWaiting(call) || this.closest("approval-card") !== null;
    const [reason, warns] = [inOrder(call.reason ?? ""), asks && (call.warning || call.level === "deny")];
    showText(find(this, ".destination"), call.destination);
    showText(find(this, ".reason"), warns ? null : reason);
    showText(find(this, ".warning"), warns ? [reason, repeatOf(call)].filter(Boolean).join(" ") : null);
    showText(find(this, ".repeat"), warns ? null : repeatOf(call));
    const time = call.status === "awaiting_countersign" && call.expires_at && timeOf(call.expires_at);
    showText(find(this, ".expiry"), time ? gettext("It expires on %(time)s.", { time }) : null);
    showLines(find(this, ".signatures"), approvalsOf(call));
    showSendings(find(this, ".sendings"), [call]);
    showProposingCode(find(this, ".proposing-code"), [call]);
  }

  /** @param {Call} call */
  #showClient({ client }) {
    const name = inOrder(client?.name ?? "");
    showText(find(this, ".client"), client && gettext("From another client, named “%(name)s”", { name }));
    find(this, ".client-note").hidden = !client?.note;
    showText(find(this, ".client-note blockquote"), client?.note ?? null);
  }

  /** @param {Call} call */
  #showPreview(call) {
    const { fields = [], changed = false } = call.preview ?? {};
    find(this, ".preview").hidden = fields.length === 0;
    find(this, ".preview .changed").hidden = !changed;
    redraw(find(this, ".preview dl"), fields, () =>
      fields.flatMap(({ label, value, was }) => {
        const now = textElement("dd", "", "");
        now.append(...marked(value, was));
        return [textElement("dt", "", label || gettext("Result")), now];
      }),
    );
    showText(find(this, ".no-preview"), previewProblemOf(call));
  }
}

/**
 * A value, after the one that it has replaced.
 * @param {string} value
 * @param {string | null} was
 */
export function marked(value, was) {
  return was === null ? [value] : [textElement("del", "", was), "→ ", textElement("ins", "", value)];
}

/** @param {ShownArgument} argument */
function argumentItems({ name, label, value, is_text, was, readable, source }) {
  const now = textElement("dd", is_text ? "" : "json", "");
  if (readable) now.append(...(was === null ? [] : [textElement("del", "", was), "→ "]), readableView(readable, value));
  else now.append(...marked(value, was));
  if (source) now.append(textElement("small", "source", sourceOf(source)));
  return [Object.assign(textElement("dt", "", label), { title: name }), now];
}

/** @param {string} source */
export function sourceOf(source) {
  return gettext("From untrusted content: %(source)s", { source });
}

/**
 * @param {NonNullable<ShownArgument["readable"]>} readable
 * @param {string} raw
 */
function readableView({ kind, text }, raw) {
  const view = find(fromTemplate("readable-argument"), "div");
  const [toggle, body, caption] = [find(view, "button"), find(view, ".text"), find(view, "small")];
  const captions = { text: "", sql: gettext("SQL, laid out"), base64: gettext("Decoded from base64") };
  const showRaw = (/** @type {boolean} */ isRaw) => {
    toggle.ariaPressed = String(isRaw);
    body.textContent = isRaw ? raw : text;
    body.classList.toggle("json", isRaw || kind === "sql");
    caption.textContent = isRaw ? gettext("Exactly as it is sent") : captions[kind];
  };
  toggle.onclick = () => showRaw(toggle.ariaPressed !== "true");
  showRaw(false);
  return view;
}

/**
 * Shows the notes and the files that went to the signers with these calls, each once.
 * @param {HTMLElement} place
 * @param {Call[]} calls
 */
export function showSendings(place, calls) {
  const sent = calls.flatMap((call) => {
    const { user = "", reason = "", files = [] } = (call.status !== "pending" && sendingOf(call)) || {};
    return reason || files.length
      ? [{ key: reason + files.map(({ id }) => id), call: call.id, user, reason, files }]
      : [];
  });
  const distinct = [...Map.groupBy(sent, ({ key }) => key).values()].map(([first]) => first);
  place.toggleAttribute("hidden", distinct.length === 0);
  redraw(place, distinct, () =>
    distinct.map(({ call, user, reason, files }) => {
      const sending = textElement("p", "", "");
      const links = files.map(({ id, name }) =>
        Object.assign(textElement("a", "", inOrder(name)), {
          href: `/api/tool-calls/${call}/files/${id}`,
          download: "",
        }),
      );
      const from = textElement("span", "quiet", gettext("From %(user)s, for the signers:", { user }));
      sending.append(from, textElement("bdi", "", inOrder(reason)), ...links);
      return sending;
    }),
  );
}

customElements.define("call-facts", CallFacts);
