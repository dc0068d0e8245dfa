import { isLeaving } from "../api.js";

/** An element that has the browser ask before the page is left, while it holds text that has not been sent. */
export class TextGuard extends HTMLElement {
  connectedCallback() {
    addEventListener("beforeunload", this.#guard);
  }

  disconnectedCallback() {
    removeEventListener("beforeunload", this.#guard);
  }

  hasUnsentText() {
    return false;
  }

  /** @param {Event} event */
  #guard = (event) => {
    if (!isLeaving() && this.hasUnsentText()) event.preventDefault();
  };
}
