import { find, fire, textElement } from "../../dom.js";
import { gettext } from "../../i18n.js";

/** @import { Assistant } from "../shapes.js" */

/** An empty conversation. Fires "assistant" with the picked one's name, or null, and "starter" with a question. */
export class WelcomePanel extends HTMLElement {
  #drawn = "";

  /**
   * @param {Assistant[]} assistants
   * @param {string | null} name of the one that is picked
   * @param {boolean} pickable false once the conversation exists, since it keeps its assistant
   */
  show(assistants, name, pickable) {
    find(this, ".assistants").hidden = !pickable;
    if (this.#drawn === JSON.stringify([assistants, name])) return;
    this.#drawn = JSON.stringify([assistants, name]);
    const picked = assistants.find((each) => each.name === name);
    find(this, "h2").textContent = picked?.name ?? gettext("What do you need done?");
    find(this, ".description").textContent = picked?.description ?? "";
    const pills = assistants.map((each, at) =>
      Object.assign(textElement("button", each === picked ? "pill set" : "pill", each.name), {
        ariaPressed: String(each === picked),
        title: each.description,
        onclick: () => {
          fire(this, "assistant", each === picked ? null : each.name);
          find(this, ".assistants").querySelectorAll("button")[at].focus();
        },
      }),
    );
    const starters = (picked?.starters ?? []).map((question) =>
      Object.assign(textElement("button", "button", question), { onclick: () => fire(this, "starter", question) }),
    );
    find(this, ".assistants").replaceChildren(...pills);
    find(this, ".starters").replaceChildren(...starters);
  }
}

customElements.define("welcome-panel", WelcomePanel);
