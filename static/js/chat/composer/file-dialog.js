import { api, sentence } from "../../api.js";
import { find, inOrder, showLines, textElement } from "../../dom.js";
import { gettext, locale, ngettext } from "../../i18n.js";

/** @import { Attached, FileContent } from "../shapes.js" */

/** Shows what a model gets of an attachment, and what was left out. */
export class FileDialog extends HTMLElement {
  #status = find(this, "[role=status]");
  #asked = 0;

  /** @param {Attached} file */
  async open({ id, name, is_image, is_large, left_out = [] }) {
    const asked = ++this.#asked;
    const [text, pictures] = [find(this, "pre"), find(this, ".pictures")];
    find(this, "bdi").textContent = inOrder(name);
    showLines(find(this, ".left-out"), left_out.map(inOrder));
    text.hidden = pictures.hidden = true;
    this.#status.textContent = gettext("Loading…");
    find(this, "dialog", HTMLDialogElement).showModal();
    try {
      /** @type {FileContent} */
      const content = await api("GET", `/files/${id}/content`);
      if (asked !== this.#asked) return;
      const figures = content.pictures.map((label, index) => figure(`/api/files/${id}/pictures/${index + 1}`, label));
      if (is_image) figures.unshift(figure(`/api/files/${id}?picture=true`, name));
      pictures.replaceChildren(...figures);
      text.textContent = content.text.replaceAll("\f", "\n");
      [text.hidden, pictures.hidden] = [!content.text, figures.length === 0];
      this.#status.textContent = summary(content, figures.length > 0, is_large);
    } catch (error) {
      if (asked === this.#asked) this.#status.textContent = sentence(error);
    }
  }
}

/**
 * @param {FileContent} content
 * @param {boolean} hasPictures
 * @param {boolean} isLarge
 */
function summary({ text, characters }, hasPictures, isLarge) {
  const shown = [...text].length;
  return [
    characters && ngettext("%(count)s character of text.", "%(count)s characters of text.", characters),
    shown < characters && gettext("The first %(count)s are shown here.", { count: shown.toLocaleString(locale) }),
    isLarge &&
      gettext("The model gets the start, and searches the rest. Where it cannot use the tools for that, it gets all."),
    hasPictures &&
      gettext("Only a model that can see images gets the pictures. Any other is told that they are left out."),
  ]
    .filter(Boolean)
    .join(" ");
}

/**
 * @param {string} src
 * @param {string} label
 */
function figure(src, label) {
  const element = document.createElement("figure");
  const image = Object.assign(new Image(), { loading: "lazy", alt: "", src });
  element.append(textElement("figcaption", "", inOrder(label)), image);
  return element;
}

customElements.define("file-dialog", FileDialog);
