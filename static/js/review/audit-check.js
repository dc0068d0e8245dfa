import { find, showText } from "../dom.js";
import { gettext } from "../i18n.js";

const MAX_BYTES = 128 * 1024; // of a checkpoint

/** @typedef {{share?: number, intact?: boolean, detail?: string, entry?: number | null, conversation?: string | null}} Line */

/** Has the server verify the record, and shows how far it is. */
class AuditCheck extends HTMLElement {
  connectedCallback() {
    find(this, "form").addEventListener("submit", (event) => {
      event.preventDefault();
      if (find(this, "progress").hidden) this.verify();
    });
  }

  async verify() {
    const [bar, status] = [find(this, "progress", HTMLProgressElement), find(this, "[role=status]")];
    Object.assign(bar, { hidden: false, value: 0 });
    showText(status, "");
    this.linkTo({});
    /** @type {Line} */
    let last = {};
    try {
      for await (last of this.lines()) bar.value = last.share ?? 0;
    } catch {
      last = {};
    }
    bar.hidden = true;
    status.classList.toggle("bad", !last.intact);
    showText(status, last.detail ?? gettext("The check was cut off. Try again."));
    this.linkTo(last);
  }

  /**
   * Shows a link to where the fault is, if the line names a place.
   * @param {Line} line
   */
  linkTo({ entry, conversation }) {
    const link = find(this, "a.fault", HTMLAnchorElement);
    link.href = entry ? `?entry=${entry}` : `/review/${conversation}`;
    if (entry) showText(link, gettext("Show entry %(number)s", { number: entry }));
    else showText(link, conversation && gettext("Show its conversation"));
  }

  /** @returns {AsyncGenerator<Line>} */
  async *lines() {
    const response = await fetch("/api/review/audit/verification", {
      method: "POST",
      headers: { "X-CSRFToken": find(this, "[name=csrfmiddlewaretoken]", HTMLInputElement).value },
      body: await find(this, "[type=file]", HTMLInputElement)
        .files?.[0]?.slice(0, MAX_BYTES)
        .arrayBuffer()
        .then(notEmpty),
    });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
      const lines = (rest + piece.value).split("\n");
      rest = lines.pop() ?? "";
      yield* lines.map((line) => JSON.parse(line));
    }
    if (rest) yield JSON.parse(rest); // a refusal
  }
}

/**
 * No body means no head, and an empty file must be refused instead.
 * @param {ArrayBuffer} bytes
 */
function notEmpty(bytes) {
  return bytes.byteLength ? bytes : " ";
}

customElements.define("audit-check", AuditCheck);
