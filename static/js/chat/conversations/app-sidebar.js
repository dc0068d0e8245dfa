import { find, on } from "../../dom.js";
import { offerNotifications } from "../attention.js";
import { listenForShortcuts } from "../shortcuts.js";
import { ConversationList } from "./conversation-list.js";
import { ConversationMenu } from "./conversation-menu.js";
import { DeletedDialog } from "./deleted-dialog.js";
import { SearchDialog } from "./search-dialog.js";

/** @import { View } from "./conversation-list.js" */

/** @type {View[]} those that have a button */
const VIEWS = ["shared", "archived"];

/** The column on the left, which is a drawer on a phone. */
export class AppSidebar extends HTMLElement {
  list = find(this, "conversation-list", ConversationList);

  connectedCallback() {
    const search = () => find(document, "search-dialog", SearchDialog).open();
    const keys = () => find(document, "dialog.shortcuts", HTMLDialogElement).showModal();
    find(this, ".search").addEventListener("click", search);
    find(this, ".keys").addEventListener("click", keys);
    for (const view of VIEWS)
      find(this, `.${view}`).addEventListener("click", () => this.showView(this.list.view === view ? "own" : view));
    find(this, ".deleted").addEventListener("click", () => find(document, "deleted-dialog", DeletedDialog).open());
    on(this, "menu", (opener) => find(document, "conversation-menu", ConversationMenu).open(opener));
    this.addEventListener("keydown", (event) => event.key === "Escape" && this.#close());
    find(document, ".menu").addEventListener("click", () => this.showDrawer(true));
    find(document, ".scrim").addEventListener("click", () => this.#close());
    offerNotifications(find(this, ".notify"));
    listenForShortcuts({
      "ctrl k": search,
      "ctrl /": keys,
      "ctrl shift o": () => find(this, ".new").click(),
      "alt arrowup": () => this.list.openNeighbour(-1),
      "alt arrowdown": () => this.list.openNeighbour(1),
    });
  }

  /** @param {View} view which conversations to list */
  showView(view) {
    if (view === this.list.view) return;
    for (const each of VIEWS) find(this, `.${each}`).ariaPressed = String(each === view);
    this.list.showView(view);
  }

  /** @param {boolean} open */
  showDrawer(open) {
    this.classList.toggle("open", open);
    find(document, ".menu").ariaExpanded = String(open);
    if (open) find(this, ".new").focus();
  }

  #close() {
    this.showDrawer(false);
    find(document, ".menu").focus();
  }
}

customElements.define("app-sidebar", AppSidebar);
