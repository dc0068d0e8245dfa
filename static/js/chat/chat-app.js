import { api, isLeaving, report } from "../api.js";
import { find, on, showText, textElement } from "../dom.js";
import { gettext } from "../i18n.js";
import { announce, focusWaitingCard, showTitle } from "./attention.js";
import { LoneCall } from "./calls/lone-call.js";
import { MessageComposer } from "./composer/message-composer.js";
import { forgetErrors } from "./composer/problem-note.js";
import { TurnOptions } from "./composer/turn-options.js";
import { Conversation } from "./conversation.js";
import { AppSidebar } from "./conversations/app-sidebar.js";
import { RunBar } from "./conversations/run-bar.js";
import { ShareDialog } from "./conversations/share-dialog.js";
import { Feed } from "./feed.js";
import { totalsOf } from "./figures.js";
import { ApprovalInbox } from "./inbox/approval-inbox.js";
import { idsUnder, keyOf } from "./kept.js";
import { BranchSwitch } from "./messages/branch-switch.js";
import { MessageList } from "./messages/message-list.js";
import { UserMessage } from "./messages/user-message.js";
import { mayWithdraw } from "./messages/withdrawing.js";
import { listenForShortcuts } from "./shortcuts.js";

/** @import { Heading, State } from "./shapes.js" */

const CONFLICT = 409;
const SERVER_FAULTS = 500;
/** @type {Record<State, string>} why the conversation cannot go on from another branch */
const HINDRANCES = {
  idle: "",
  running: gettext("The current branch is being answered. To go on from here, wait, or go back and stop it."),
  waiting: gettext(
    "A call waits on the current branch. To go on from here, go back and decide the call, or withdraw it.",
  ),
};

/** The page: it knows which conversation is open, and hands the socket's events to the parts that show them. */
class ChatApp extends HTMLElement {
  #conversation = new Conversation(null);
  /** @type {Heading | null} null until the conversation's snapshot has come */
  #heading = null;
  #sidebar = find(this, "app-sidebar", AppSidebar);
  #messages = find(this, "message-list", MessageList);
  #composer = find(this, "message-composer", MessageComposer);
  #inbox = find(this, "approval-inbox", ApprovalInbox);
  #call = find(this, "lone-call", LoneCall);
  #options = find(this, "turn-options", TurnOptions);
  #feed = new Feed(
    (event) => this.#receive(event),
    (online) => this.#showConnection(online),
  );

  connectedCallback() {
    const failed = (/** @type {unknown} */ error) => report(this, error);
    const send = (/** @type {object} */ body) =>
      this.#send(body).catch((error) => {
        this.#resync();
        throw error;
      });
    this.#composer.onSend = send;
    this.addEventListener("click", (event) => this.#followLink(event));
    on(this, "stop", () => this.#command("stop"));
    on(this, "retry", (message) => this.#command("regenerate", { message }));
    on(this, "continue", () => this.#command("messages", { text: gettext("Continue where you stopped.") }));
    on(this, "rewrite", ({ body, resolve, reject }) => send(body).then(() => resolve(this.#composer.focus()), reject));
    on(this, "edit-last", () => this.#messages.editLast());
    on(this, "branch", (version) => this.#showVersion(version).catch(failed));
    find(this, ".preview-bar .adopt").addEventListener("click", () => this.#adoptPreview().catch(failed));
    find(this, ".preview-bar .back").addEventListener("click", () => this.#endPreview());
    find(this, ".heading .sharing").addEventListener(
      "click",
      () => this.#heading && find(this, "share-dialog", ShareDialog).open(this.#heading),
    );
    on(this, "outdated", () => (this.#id ? this.#feed.watch(this.#id) : this.#call.refresh()));
    on(this, "starter", (question) => this.#composer.suggest(question));
    on(this, "choose", (fields) => this.#choose(fields));
    on(this, "attached", () => this.#noteImages());
    on(this, "problem", (error) => this.#composer.showError(error));
    on(this, "demanded", () => forgetErrors());
    on(this, "announce", announce);
    on(this, "deleted", (id) => id === this.#id && this.#go("/"));
    on(this, "restored", (id) => this.#go(`/c/${id}`));
    listenForShortcuts({
      "shift escape": () => this.#composer.focus(),
      "ctrl u": () =>
        this.#isReadOnly ||
        find(document.activeElement?.closest("message-editor") ?? this.#composer, ".attach").click(),
      "ctrl .": () => this.#id && !this.#isReadOnly && this.#command("stop"),
      "ctrl j": focusWaitingCard,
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

  /** Whether the conversation is someone else's. */
  get #isReadOnly() {
    return Boolean(this.#heading?.shared_by);
  }

  /** Those that the turn waits for. Others can wait in any state: an undo, and a call that has outlived its turn. */
  get #awaitedCalls() {
    return this.#heading?.state === "waiting" ? this.#messages.lastCalls : [];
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
    this.#call.refresh();
    this.#sidebar.list.refreshShared();
  }

  /** @param {MouseEvent} event */
  #followLink(event) {
    const link = event.target instanceof Element && event.target.closest("a[data-route]");
    if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    this.#go(link.pathname + link.search + link.hash);
  }

  /** @param {string} path */
  #go(path) {
    if (path !== location.pathname + location.search) history.pushState(null, "", path);
    this.#open();
  }

  #open() {
    const [, kind, id] = location.pathname.split("/");
    this.#conversation = new Conversation(kind === "c" ? id : null);
    this.#call.open(kind === "calls" ? id : null);
    this.#watch();
    this.#inbox.open(kind === "approvals");
    this.#sidebar.showDrawer(false);
    this.#options.open(this.#id);
    this.#messages.clear({ welcome: !this.#id });
    this.#composer.open(this.#id);
    this.#showHeading(null);
  }

  #watch() {
    this.#feed.watch(this.#id);
    this.#sidebar.list.select(this.#id);
  }

  /** @param {object} body */
  async #send(body) {
    // Read before any wait, during which another conversation can be opened.
    const [conversation, demands] = [this.#conversation, this.#options.demands()];
    if ("replaces" in body && !(await mayWithdraw(this.#awaitedCalls, "abandon"))) throw new Error(); // the draft stays
    if (!conversation.id) await this.#create(conversation);
    if (conversation === this.#conversation) demands.model = this.#options.model; // it can be changed during a wait
    await conversation.command("messages", { ...body, ...demands });
    if (conversation !== this.#conversation) return;
    this.#options.sent();
    this.#beganTurn();
  }

  /** @param {Conversation} conversation */
  async #create(conversation) {
    await conversation.create(this.#options.forNewConversation());
    if (conversation !== this.#conversation || !conversation.id) return;
    history.pushState(null, "", `/c/${conversation.id}`);
    this.#watch();
    this.#composer.created(conversation.id);
    this.#options.created(conversation.id);
  }

  /** A turn takes its conversation out of the archive, so the list must be the one that has it. */
  #beganTurn() {
    this.#messages.follow();
    this.#sidebar.showView("own");
  }

  /** After a refusal, puts the controls back to what holds. No event tells of a change to a model or a tool. */
  #resync() {
    this.#feed.watch(this.#id);
    this.#options.refresh();
  }

  /** @param {unknown} error */
  #refused(error) {
    report(this, error);
    this.#resync();
  }

  /** @param {object} fields */
  #choose(fields) {
    this.#conversation.choose(fields).catch((error) => this.#refused(error));
  }

  /** @param {string} name */
  #command(name, body = {}) {
    this.#composer.offerFocus(); // the button that asked is about to go
    if (name !== "stop") this.#beganTurn();
    const expected = name === "stop" ? {} : { model: this.#options.model };
    this.#conversation.command(name, { ...body, ...expected }).catch((error) => this.#refused(error));
  }

  /**
   * Gives the message's element, unless another conversation has been opened meanwhile.
   * @param {string} message
   */
  async #switchBranch(message) {
    const id = this.#id;
    const { seq } = await api("PATCH", `/conversations/${id}`, { leaf: message });
    if (id === this.#id) await this.#feed.reached(seq);
    return id === this.#id ? this.#messages.reveal(message) : null;
  }

  /**
   * During a preview, and in someone else's conversation, the arrows only preview.
   * @param {{id: string, side: number}} version
   */
  async #showVersion({ id, side }) {
    const previews = this.#messages.preview || this.#isReadOnly;
    const message = await (previews ? this.#messages.visit(id) : this.#switchBranch(id));
    if (message) find(message, "branch-switch", BranchSwitch).focusArrow(side);
  }

  async #adoptPreview() {
    const [conversation, leaf] = [this.#conversation, this.#messages.preview];
    if (leaf) await this.#switchBranch(leaf);
    if (conversation !== this.#conversation) return;
    if (this.#messages.preview) this.#endPreview(); // another tab had gone on from there already
    this.#composer.offerFocus();
  }

  #endPreview() {
    this.#messages.clear({ welcome: false });
    this.#feed.watch(this.#id);
    this.#composer.offerFocus();
  }

  /** At the message that a search result's link names, or else at an edit that was left unsent. */
  async #openAtMessage() {
    const [found, [edited]] = [location.hash.match(/^#message-(.+)/)?.[1], idsUnder(keyOf("edit", this.#id))];
    if (found) {
      history.replaceState(null, "", location.pathname);
      const message = await this.#messages.visit(found);
      if (message instanceof UserMessage) message.expand();
      message?.classList.add("found");
      if (this.#messages.preview) find(this, ".preview-bar").focus(); // the message box, which had it, has gone
    } else if (edited) {
      await this.#messages.visit(edited, { onlyCurrent: true });
    }
  }

  /** @param {any} event */
  #receive(event) {
    if (event.type === "snapshot") {
      const isFirst = !this.#heading;
      this.#messages.showSnapshot(event.conversation);
      this.#showHeading(event.conversation);
      if (isFirst && this.#isReadOnly) this.#sidebar.showView("shared");
      if (!this.#isReadOnly && !this.#options.knows(event.conversation)) this.#options.refresh();
      if (isFirst) this.#openAtMessage().catch((error) => report(this, error));
    } else if (event.type === "update") {
      const onlyCalls = event.tool_calls.length > 0 && event.heading.state === this.#heading?.state;
      if (event.heading.state !== "running" && !onlyCalls) this.#options.refresh(); // for what is left of the budget
      this.#messages.showUpdate(event);
      this.#showHeading(event.heading);
    } else if (event.type === "delta") {
      this.#messages.showDelta(event);
    } else if (event.type === "progress") {
      this.#messages.showProgress(event.call, event);
    } else if (event.type === "listed") {
      this.#sidebar.list.update(event.item);
    } else if (event.type === "shared") {
      this.#sidebar.list.refreshShared();
    } else if (event.type === "call") {
      this.#call.showProgress(event.id, event.progress);
    } else if (event.type === "calls") {
      this.#call.hear(event.ids);
      this.#inbox.hear(event.ids);
    } else if (event.type === "approvals") {
      this.#inbox.showCounts(event);
    } else if (event.type === "error") {
      history.replaceState(null, "", "/");
      this.#open();
      this.#composer.showError(event.detail);
      this.#sidebar.list.refreshShared();
    } else if (event.type === "signed_out") {
      this.#refresh(); // its refusal leads to the page that says why
    }
  }

  /** @param {Heading | null} heading */
  #showHeading(heading) {
    if (heading && this.#heading && heading.state !== this.#heading.state)
      forgetErrors((status) => status === CONFLICT);
    this.#heading = heading;
    const other = this.#call.hidden ? gettext("Approvals") : gettext("Tool call");
    const untitled = this.#inbox.hidden && this.#call.hidden ? gettext("New conversation") : other;
    find(this, "h1").textContent = heading?.title || (this.#id && !heading ? gettext("Loading…") : untitled);
    showText(find(this, ".heading .assistant"), heading?.assistant);
    const [tokens, cost] = heading ? totalsOf(heading) : ["", ""];
    find(this, ".total").replaceChildren(textElement("span", "", tokens), cost);
    if (heading) this.#options.show(heading);
    this.#showSharing(heading);
    showTitle(heading?.title ?? "");
    const state = heading?.state ?? "idle";
    this.#composer.showState(state, this.#awaitedCalls);
    showText(find(this, ".preview-bar .hindrance"), HINDRANCES[state]);
    find(this, ".preview-bar .adopt", HTMLButtonElement).disabled = state !== "idle";
    this.#noteImages();
  }

  /** @param {Heading | null} heading */
  #showSharing(heading) {
    const [button, user] = [find(this, ".heading .sharing"), heading?.shared_by];
    this.classList.toggle("read-only", Boolean(user));
    button.classList.toggle("is-shared", Boolean(heading?.shared));
    showText(button, heading && !user ? (heading.shared ? gettext("Shared") : gettext("Share…")) : null);
    const isRun = find(this, "run-bar", RunBar).show(heading, this.#awaitedCalls);
    const words =
      user && !isRun && gettext("%(user)s has shared this with you. You can read it, and change nothing.", { user });
    showText(find(this, ".shared-bar"), words || null);
  }

  #noteImages() {
    this.#options.showImages(this.#composer.hasImages || this.#messages.hasImages);
  }

  /** @param {boolean} online */
  #showConnection(online) {
    const banner = find(this, ".offline");
    // A refused socket does not say why. If the sign-in has ended, this request leads to the sign-in page.
    if (!online || !banner.hidden) this.#refresh();
    if (online) {
      this.#sidebar.list.refresh();
      forgetErrors((status) => status !== null && (status === 0 || status >= SERVER_FAULTS));
    }
    banner.hidden = online || isLeaving();
  }
}

customElements.define("chat-app", ChatApp);
