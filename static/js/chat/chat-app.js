import { api, report } from "../api.js";
import { find, on, showText, textElement } from "../dom.js";
import { gettext } from "../i18n.js";
import { AppSidebar } from "./app-sidebar.js";
import { ApprovalInbox } from "./approval-inbox.js";
import { announce, showTitle, showWaiting } from "./attention.js";
import { Conversation } from "./conversation.js";
import { Feed } from "./feed.js";
import { totalsOf } from "./figures.js";
import { MessageComposer } from "./message-composer.js";
import { MessageList } from "./message-list.js";
import { listenForShortcuts } from "./shortcuts.js";
import { mayWithdrawWaiting } from "./tool-call.js";
import { TurnOptions } from "./turn-options.js";

/** @import { Heading } from "./shapes.js" */

/** The page: it knows which conversation is open, and hands the socket's events to the parts that show them. */
class ChatApp extends HTMLElement {
  #conversation = new Conversation(null);
  #sidebar = find(this, "app-sidebar", AppSidebar);
  #messages = find(this, "message-list", MessageList);
  #composer = find(this, "message-composer", MessageComposer);
  #inbox = find(this, "approval-inbox", ApprovalInbox);
  #options = find(this, "turn-options", TurnOptions);
  #feed = new Feed(
    (event) => this.#receive(event),
    (online) => this.#showConnection(online),
  );

  connectedCallback() {
    const failed = (/** @type {unknown} */ error) => report(this, error);
    this.#composer.onSend = (body) => this.#send(body);
    this.addEventListener("click", (event) => this.#followLink(event));
    on(this, "stop", () => this.#command("stop"));
    on(this, "retry", (message) => this.#command("regenerate", { message }));
    on(this, "continue", () => this.#command("messages", { text: gettext("Continue where you stopped.") }));
    on(this, "rewrite", ({ body, failed }) => this.#send(body).then(() => this.#composer.focus(), failed));
    on(this, "edit-last", () => this.#messages.editLast());
    on(this, "branch", (id) => this.#showBranch(id).then(focusSwitch, failed));
    on(this, "starter", (question) => this.#composer.suggest(question));
    on(this, "choose", (fields) => this.#choose(fields));
    on(this, "attached", () => this.#noteImages());
    on(this, "problem", (words) => this.#composer.showProblem(words));
    on(this, "announce", announce);
    on(this, "deleted", (id) => id === this.#id && this.#go("/"));
    on(this, "restored", (id) => this.#go(`/c/${id}`));
    listenForShortcuts({
      "shift escape": () => this.#composer.focus(),
      "ctrl u": () => find(this, ".attach").click(),
      "ctrl .": () => this.#id && this.#command("stop"),
      "ctrl j": () =>
        [...this.querySelectorAll("approval-card")]
          .filter((card) => card instanceof HTMLElement)
          .find((card) => card.offsetParent)
          ?.focus(),
    });
    addEventListener("popstate", () => this.#open());
    addEventListener("focus", () => this.#refresh());
    visualViewport?.addEventListener("resize", () => this.#fitKeyboard());
    this.#open();
    this.#refresh();
  }

  get #id() {
    return this.#conversation.id;
  }

  /** Safari on a phone lays its keyboard over the page, where other browsers shrink the page. */
  #fitKeyboard() {
    if (visualViewport?.scale !== 1) return;
    this.style.setProperty("--height", `${visualViewport.height}px`);
    scrollTo(0, 0);
  }

  #refresh() {
    this.#options.refresh();
    this.#inbox.refresh();
  }

  /** @param {MouseEvent} event */
  #followLink(event) {
    const link = event.target instanceof Element && event.target.closest("a[data-route]");
    if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    this.#go(link.pathname + link.hash);
  }

  /** @param {string} path */
  #go(path) {
    if (path !== location.pathname) history.pushState(null, "", path);
    this.#open();
  }

  #open() {
    this.#conversation = new Conversation(location.pathname.split("/")[2] ?? null);
    this.#watch();
    this.#inbox.hidden = location.pathname !== "/approvals";
    find(this, ".inbox").ariaCurrent = this.#inbox.hidden ? null : "page";
    this.#inbox.refresh();
    this.#sidebar.showDrawer(false);
    this.#options.reset();
    this.#messages.clear({ welcome: !this.#id });
    this.#composer.open(this.#draftKey());
    this.#showHeading(null);
  }

  #watch() {
    this.#feed.watch(this.#id);
    this.#sidebar.list.select(this.#id);
  }

  #draftKey() {
    return `draft:${this.dataset.user}:${this.#id}`;
  }

  /** @param {object} body */
  async #send(body) {
    // Read before any wait, during which another conversation can be opened.
    const [conversation, demands] = [this.#conversation, this.#options.demands()];
    if (!(await mayWithdrawWaiting())) throw new Error(); // the draft stays
    if (!conversation.id) await this.#create(conversation);
    await conversation.command("messages", { ...body, ...demands });
    if (conversation !== this.#conversation) return;
    this.#options.sent();
    this.#messages.follow();
  }

  /** @param {Conversation} conversation */
  async #create(conversation) {
    await conversation.create(this.#options.chosen);
    if (conversation !== this.#conversation) return;
    history.pushState(null, "", `/c/${conversation.id}`);
    this.#watch();
    this.#composer.moveDraft(this.#draftKey());
  }

  /** @param {object} fields */
  #choose(fields) {
    this.#conversation.choose(fields).catch((error) => {
      report(this, error);
      this.#feed.watch(this.#id); // puts the controls back to what holds
      this.#options.refresh();
    });
  }

  /** @param {string} name */
  #command(name, body = {}) {
    this.#composer.offerFocus(); // the button that asked is about to go
    if (name !== "stop") this.#messages.follow();
    this.#composer.showProblem(null);
    this.#conversation.command(name, body).catch((error) => report(this, error));
  }

  /** @param {string} message */
  async #showBranch(message) {
    const id = this.#id;
    const { seq } = await api("PATCH", `/conversations/${id}`, { leaf: message });
    if (id === this.#id) await this.#feed.reached(seq);
    return id === this.#id ? this.#messages.reveal(message) : null;
  }

  /** A search result's link names its message. */
  async #openAtMessage() {
    const message = location.hash.match(/^#message-(.+)/)?.[1];
    if (!message) return;
    history.replaceState(null, "", location.pathname);
    (await this.#showBranch(message))?.classList.add("found");
  }

  /** @param {any} event */
  #receive(event) {
    if (event.type === "snapshot") {
      this.#messages.showSnapshot(event.conversation);
      this.#showHeading(event.conversation);
      this.#openAtMessage().catch((error) => report(this, error));
    } else if (event.type === "update") {
      if (event.heading.state !== "running") this.#options.refresh(); // for what is left of the budget
      this.#messages.showUpdate(event);
      this.#showHeading(event.heading);
    } else if (event.type === "delta") {
      this.#messages.showDelta(event);
    } else if (event.type === "progress") {
      this.#messages.showProgress(event.call, event);
    } else if (event.type === "listed") {
      this.#sidebar.list.update(event.item);
    } else if (event.type === "approvals") {
      this.#inbox.showCount(event.count);
      showWaiting(event.count + event.own);
    } else if (event.type === "error") {
      history.replaceState(null, "", "/");
      this.#open();
      this.#composer.showProblem(event.detail);
    }
  }

  /** @param {Heading | null} heading */
  #showHeading(heading) {
    const untitled = this.#inbox.hidden ? gettext("New conversation") : gettext("Approvals");
    find(this, "h1").textContent = heading?.title || (this.#id && !heading ? gettext("Loading…") : untitled);
    showText(find(this, ".heading .assistant"), heading?.assistant);
    const [tokens, cost] = heading ? totalsOf(heading) : ["", ""];
    find(this, ".total").replaceChildren(textElement("span", "", tokens), cost);
    if (heading) this.#options.show(heading);
    showTitle(heading?.title ?? "");
    this.#composer.showState(heading?.state ?? "idle");
    this.#noteImages();
  }

  #noteImages() {
    this.#options.showImages(this.#composer.hasImages || this.#messages.hasImages);
  }

  /** @param {boolean} online */
  #showConnection(online) {
    const banner = find(this, ".offline");
    // A refused socket does not say why. If the sign-in has ended, this request leads to the sign-in page.
    if (!online || !banner.hidden) this.#refresh();
    if (online) this.#sidebar.list.refresh();
    banner.hidden = online;
  }
}

/** @param {HTMLElement | null} message */
function focusSwitch(message) {
  if (message) find(message, "branch-switch :enabled").focus();
}

customElements.define("chat-app", ChatApp);
