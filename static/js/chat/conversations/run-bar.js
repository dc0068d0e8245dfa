import { api, report } from "../../api.js";
import { find } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { isAsking } from "../calls/call-words.js";

/** @import { Call, Heading } from "../shapes.js" */

/** Says that a conversation is a routine's run, and gives its approvers the ways to act on it. */
export class RunBar extends HTMLElement {
  #id = "";

  connectedCallback() {
    find(this, ".stop").addEventListener("click", () =>
      api("POST", `/conversations/${this.#id}/stop`, {}).catch((error) => report(this, error)),
    );
  }

  /**
   * Shows itself if the conversation is a run, and returns whether it is.
   * @param {Heading | null} heading
   * @param {Call[]} calls that the turn waits for
   */
  show(heading, calls) {
    this.hidden = !heading?.routine;
    if (!heading?.routine) return false;
    const { id, routine, shared_by: user, state } = heading;
    this.#id = id;
    find(this, "p").textContent = user
      ? gettext("A run of the routine “%(routine)s”, as %(user)s.", { routine, user })
      : gettext("A run of the routine “%(routine)s”. Its approvers, if it has any, can read all of this.", { routine });
    find(this, ".decide").hidden =
      !user || !calls.some((call) => call.deciders && (call.status === "pending" || isAsking(call)));
    find(this, ".stop").hidden = !user || state === "idle";
    return true;
  }
}

customElements.define("run-bar", RunBar);
