import { find, fire, fromTemplate } from "../../dom.js";

/** @import { Message } from "../shapes.js" */

/** Steps between a message's versions. Fires "branch" with the wanted one's `id`, and the `side` it is on. */
export class BranchSwitch extends HTMLElement {
  /** @param {Message} message */
  show({ id, siblings }) {
    this.hidden = siblings.length < 2;
    if (this.hidden || this.dataset.among === String(siblings)) return;
    this.dataset.among = String(siblings);
    this.replaceChildren(fromTemplate("branch-switch"));
    const at = siblings.indexOf(id);
    find(this, "span").textContent = `${at + 1} / ${siblings.length}`;
    [siblings[at - 1], siblings[at + 1]].forEach((other, side) => {
      const button = this.querySelectorAll("button")[side];
      button.disabled = !other;
      button.addEventListener("click", () => fire(this, "branch", { id: other, side }));
    });
  }

  /**
   * Puts the focus on one arrow, so that the same key goes on stepping. At the end of the row, on the other arrow.
   * @param {number} side 0 for the previous version, 1 for the next
   */
  focusArrow(side) {
    const buttons = this.querySelectorAll("button");
    (buttons[side]?.disabled ? buttons[1 - side] : buttons[side])?.focus();
  }
}

customElements.define("branch-switch", BranchSwitch);
