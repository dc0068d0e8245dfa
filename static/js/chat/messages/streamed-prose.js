import { find, fromTemplate, setChildren, textElement } from "../../dom.js";
import { copy } from "../clipboard.js";
import { keepingSelection } from "./selection.js";

/** @import { Delta } from "../shapes.js" */

const HOLDS_TEXT = "p, ul, ol, li, blockquote, .code, pre, pre > code, table, tbody, tr, td, h1, h2, h3, h4, h5, h6";

/** A reply's text. This is the only place where the page takes in HTML, all of it from the server's sanitiser. */
export class StreamedProse extends HTMLElement {
  /** @type {Element[]} the blocks that may still change */
  #open = [];

  constructor() {
    super();
    this.addEventListener("click", ({ target }) => {
      const button = target instanceof Element && target.closest(".code button");
      if (!(button instanceof HTMLElement && button.nextElementSibling)) return;
      copy(button.nextElementSibling.textContent.replace(/\n$/, ""), button, button.nextElementSibling);
    });
  }

  /**
   * Blocks that are already there as they should be are left alone.
   * @param {string} closed
   * @param {string} open
   */
  show(closed, open) {
    keepingSelection(this, () => this.#replace(closed, open));
  }

  /**
   * @param {string} closed
   * @param {string} open
   */
  #replace(closed, open) {
    const shown = [...this.children];
    this.normalize();
    this.#open = blocksOf(open);
    const kept = blocksOf(closed).map((block, index) => (block.isEqualNode(shown[index]) ? shown[index] : block));
    setChildren(this, [...kept, ...this.#open]);
  }

  /** @param {Delta} delta */
  extend({ html, open_html, append, unrendered }) {
    if (open_html !== undefined) {
      keepingSelection(this, () => {
        for (const block of this.#open) block.remove();
        this.#open = blocksOf(open_html);
        this.append(...blocksOf(html ?? ""), ...this.#open);
      });
    }
    if (unrendered) {
      if (!this.#open.at(-1)?.matches(".unrendered"))
        this.#open.push(this.appendChild(textElement("p", "unrendered", "")));
      this.#end()?.append(unrendered);
    }
    if (append) this.#end()?.append(append);
  }

  /** The innermost block in which the text ends. */
  #end() {
    let block = this.#open.at(-1);
    while (block?.lastElementChild?.matches(HOLDS_TEXT)) block = block.lastElementChild;
    return block;
  }
}

/** @param {string} html */
function blocksOf(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  for (const pre of template.content.querySelectorAll("pre")) {
    const frame = find(fromTemplate("code-frame"), ".code");
    pre.replaceWith(frame);
    frame.append(pre);
  }
  return [...template.content.children];
}

customElements.define("streamed-prose", StreamedProse);
