import { find, fromTemplate, inOrder, showText, textElement } from "../../dom.js";
import { gettext, ngettext } from "../../i18n.js";
import { dollars, tokens } from "../figures.js";

/** @import { ListedCall, Trim } from "../shapes.js" */

/** The place where the model's context begins, with what it is told of all that is above. */
export class TrimMark extends HTMLElement {
  /** @type {Trim | null | undefined} */
  #shown;

  static create() {
    const element = new TrimMark();
    element.append(fromTemplate("trim-mark"));
    return element;
  }

  /** @param {Trim | null} trim null where an earlier release left messages out, with no summary */
  show(trim) {
    if (trim === this.#shown) return; // or a selection in it would be lost
    this.#shown = trim;
    find(this, "details").hidden = !trim;
    if (!trim) return;
    showText(find(this, ".notice"), trim.state === "written" ? null : trim.notice);
    find(this, ".summary").hidden = !trim.summary;
    find(this, ".summary .text").textContent = trim.summary;
    const source = inOrder(trim.untrusted_source);
    const warning = gettext("It draws on untrusted content, such as “%(source)s”.", { source });
    showText(find(this, ".untrusted"), source && warning);
    find(this, ".listed-calls").hidden = !trim.calls.length;
    find(this, ".listed-calls ul").replaceChildren(...trim.calls.map(row));
    const more = trim.more_files ? [ngettext("%(count)s more file", "%(count)s more files", trim.more_files)] : [];
    find(this, ".listed-files").hidden = !trim.files.length;
    find(this, ".listed-files ul").replaceChildren(
      ...[...trim.files, ...more].map((name) => textElement("li", "", inOrder(name))),
    );
    const spent = [trim.tokens && tokens(trim.tokens), trim.cost !== 0 && dollars(trim.cost)];
    showText(find(this, ".spent"), spent.filter(Boolean).join(" · "));
  }

  open() {
    find(this, "details", HTMLDetailsElement).open = true;
    this.scrollIntoView({ block: "start" });
    find(this, "summary").focus({ preventScroll: true });
  }
}

/** @param {ListedCall} call */
function row({ tool, arguments: values, outcome, label, count, in_doubt }) {
  const item = document.createElement("li");
  item.append(textElement("span", `outcome ${in_doubt ? "in-doubt" : outcome}`, label), " ");
  if (tool) item.append(textElement("code", "", inOrder(`${tool} ${values}`.trim())), " ");
  if (count > 1 || !tool) item.append(ngettext("%(count)s more call", "%(count)s more calls", count));
  return item;
}

customElements.define("trim-mark", TrimMark);
