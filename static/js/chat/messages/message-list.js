import { api, report } from "../../api.js";
import { find, fire, setChildren } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { CallBatch } from "../batches/call-batch.js";
import { isWatched } from "../calls/call-words.js";
import { ToolCall } from "../calls/tool-call.js";
import { AssistantMessage } from "./assistant-message.js";
import { TrimMark } from "./trim-mark.js";
import { UserMessage } from "./user-message.js";

/** @import { Call, Delta, Heading, Message, Progress, Snapshot, Trim, Update } from "../shapes.js" */

const NEAR_BOTTOM_PX = 40;
const NEAR_TOP_PX = 600;
const EARLIER = 30;

/**
 * The open conversation's branch. It follows new content only while the reader is at the bottom. It can also preview
 * another branch, to which the conversation is not switched. It fires "outdated" when it needs a new snapshot.
 */
export class MessageList extends HTMLElement {
  /** @type {Map<string, {message: Message, element: UserMessage | AssistantMessage}>} */
  #known = new Map();
  /** @type {Heading | null} */
  #heading = null;
  /** @type {string | null} the last message of the branch that is previewed, if one is */
  #preview = null;
  #first = "";
  #mark = TrimMark.create();
  /** @type {Trim | null} the one that the mark shows */
  #trim = null;
  #following = true;
  #lastTop = 0;
  /** @type {Promise<void> | null} */
  #loading = null;
  /** @type {Map<string, string>} the digest of each call that a screen reader has been told of */
  #told = new Map();
  /** @type {Set<string>} and their cards */
  #toldCards = new Set();

  connectedCallback() {
    const earlier = () => this.#loadEarlier(EARLIER).catch((error) => report(this, error));
    this.addEventListener("scroll", () => {
      // Content that grows also leaves the bottom behind. Only a move upwards is the reader's.
      if (this.#isAtBottom) this.#following = true;
      else if (this.scrollTop < this.#lastTop) this.#following = false;
      this.#lastTop = this.scrollTop;
      find(this, ".jump").hidden = this.#following;
      if (!this.#following && this.scrollTop < NEAR_TOP_PX && !find(this, ".earlier").hidden) earlier();
    });
    this.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("summary, .more, .rewrite, batch-row"))
        this.#following &&= this.#heading?.state === "running";
    });
    const observer = new ResizeObserver(() => this.#following && this.follow());
    observer.observe(this);
    observer.observe(find(this, ".column"));
    find(this, ".earlier").addEventListener("click", earlier);
    this.addEventListener("show-trim", () => this.#showTrim().catch((error) => report(this, error)));
    find(this, ".jump").addEventListener("click", () => {
      this.focus(); // the button is about to go
      this.follow();
    });
  }

  get #isAtBottom() {
    return this.scrollHeight - this.scrollTop - this.clientHeight < NEAR_BOTTOM_PX;
  }

  follow() {
    this.#following = true;
    this.scrollTop = this.scrollHeight;
    this.#lastTop = this.scrollTop; // the reader can move up before this move's own event comes
  }

  editLast() {
    const last = [...this.querySelectorAll("user-message")].at(-1);
    if (!last) return;
    const begun = last.querySelector("textarea");
    if (begun) begun.focus();
    else find(last, ".rewrite").click();
  }

  get hasImages() {
    return [...this.#known.values()].some(({ message }) => message.files.some((file) => file.is_image));
  }

  /** The calls of the current branch's last reply, which are those that a waiting turn waits for. */
  get lastCalls() {
    return this.#assistant(this.#heading?.leaf ?? "")?.calls ?? [];
  }

  get preview() {
    return this.#preview;
  }

  /**
   * Scrolls to a message and gives its element. If it is on another branch, that one is previewed.
   * @param {string} id
   * @param {{onlyCurrent?: boolean}} options with `onlyCurrent`, a message on another branch is passed over
   */
  async visit(id, { onlyCurrent = false } = {}) {
    if (!this.#known.has(id)) {
      /** @type {Snapshot} */
      const page = await api("GET", `/conversations/${this.#heading?.id}?html=true&branch=${id}&limit=${EARLIER}`);
      const last = page.messages.at(-1)?.id ?? null;
      const preview = last === page.leaf ? null : last;
      if (page.id !== this.#heading?.id || (preview && onlyCurrent)) return null;
      if (preview || this.#preview) {
        this.#preview = preview;
        for (const message of page.messages) this.#keep(message);
        this.#draw();
        if (!preview) fire(this, "outdated"); // a reply may be streaming there
      }
    }
    return this.reveal(id);
  }

  /**
   * Scrolls to a message, loading those above as far as it needs. Gives its element, if it is on this branch.
   * @param {string} id
   */
  async reveal(id) {
    const [conversation, earlier] = [this.#heading?.id, find(this, ".earlier")];
    while (conversation === this.#heading?.id && !this.#known.has(id) && !earlier.hidden) await this.#loadEarlier(200);
    const element = this.#known.get(id)?.element;
    if (!element) return null;
    this.#following = false;
    element.scrollIntoView({ block: element.offsetHeight < this.clientHeight ? "center" : "start" });
    return element;
  }

  async #showTrim() {
    if (this.#trim && (await this.reveal(this.#trim.after))) this.#mark.open();
  }

  /** @param {{welcome: boolean}} options */
  clear({ welcome }) {
    this.#known.clear();
    this.#heading = this.#preview = null;
    this.#following = find(this, ".jump").hidden = true;
    this.#draw();
    find(this, ".welcome").hidden = !welcome;
    find(this, ".loading").hidden = welcome;
  }

  /** @param {Snapshot} snapshot */
  showSnapshot(snapshot) {
    // What is above its page stays, unless a new version of it may have been missed.
    const ids = new Set(snapshot.messages.map(({ id }) => id));
    const missed = !this.#preview && snapshot.seq > (this.#heading?.seq ?? 0) + 1;
    for (const id of missed ? this.#known.keys() : []) if (!ids.has(id)) this.#known.delete(id);
    this.showUpdate({ heading: snapshot, messages: snapshot.messages, tool_calls: [] });
  }

  /** @param {Update} update */
  showUpdate({ heading, messages, tool_calls }) {
    const finished = messages.filter(
      ({ id, status }) => status === "done" && this.#known.get(id)?.message.status === "streaming",
    );
    if (this.scrollTop < this.#lastTop && !this.#isAtBottom) this.#following = false; // its event is yet to come
    this.#heading = heading;
    this.dataset.state = heading.state;
    if (heading.leaf === this.#preview) this.#preview = null;
    for (const message of messages) this.#keep(message);
    for (const [id, calls] of Map.groupBy(tool_calls, (call) => call.message))
      this.#assistant(id ?? "")?.showCalls(calls);
    this.#draw();
    find(this, ".welcome").hidden = heading.leaf !== null;
    find(this, ".loading").hidden = true;
    // Whatever shrank on the way has scrolled the list up, and that event would pass for the reader's move.
    if (this.#following) this.follow();
    for (const { id } of finished) fire(this, "announce", this.#assistant(id)?.querySelector(".prose")?.textContent);
    this.#announce([...messages.flatMap((message) => message.tool_calls), ...tool_calls]);
  }

  /**
   * Tells of each card once, however many rows it has, and again when one of its calls has changed.
   * @param {Call[]} calls
   */
  #announce(calls) {
    const titles = new Set();
    for (const call of calls.map((each) => each.undo ?? each)) {
      const { id, batch, name, digest, status, title } = call;
      if (status !== "pending" || isWatched(call)) continue;
      if (!this.#toldCards.has(batch + name) || (this.#told.get(id) ?? digest) !== digest) titles.add(title);
      this.#toldCards.add(batch + name);
      this.#told.set(id, digest);
    }
    for (const tool of titles)
      fire(this, "announce", gettext("“%(tool)s” needs your approval. Control J goes to it.", { tool }));
  }

  /** @param {Delta} delta */
  showDelta(delta) {
    this.#assistant(delta.message)?.extend(delta);
  }

  /**
   * @param {string} id
   * @param {Progress} progress
   */
  showProgress(id, progress) {
    const call = document.getElementById(`call-${id}`);
    if (call instanceof ToolCall) call.showProgress(progress);
    for (const batch of this.querySelectorAll("call-batch"))
      if (batch instanceof CallBatch) batch.showProgress(id, progress);
  }

  /** @param {string} id */
  #assistant(id) {
    const element = this.#known.get(id)?.element;
    return element instanceof AssistantMessage ? element : undefined;
  }

  /** @param {Message} message */
  #keep(message) {
    const element =
      this.#known.get(message.id)?.element ??
      (message.role === "user" ? UserMessage.create(message, this.#heading?.id ?? "") : AssistantMessage.create());
    element.show(message);
    this.#known.set(message.id, { message, element });
  }

  #draw() {
    const branch = [];
    /** @type {number | undefined} */
    let start;
    this.#trim = null;
    let id = this.#preview ?? this.#heading?.leaf ?? null;
    for (let entry = this.#known.get(id ?? ""); id && entry; entry = this.#known.get(id ?? "")) {
      const { message, element } = entry;
      // The latest response that the model gave, or is about to, says how much of the branch it was sent.
      const trim = message.trim?.state === "unfinished" ? null : message.trim;
      if (message.status === "streaming" && trim) start ??= trim.start;
      if (message.first_token_ms !== null) start ??= message.context_start;
      if (trim && trim.start === start) this.#trim ??= trim;
      element.classList.toggle("made-trim", trim !== null && trim === this.#trim);
      branch.push(element, ...(start && message.depth === start ? [this.#mark] : []));
      [this.#first, id] = [id, message.parent];
    }
    this.#mark.show(this.#trim);
    setChildren(find(this, ".messages"), branch.reverse());
    for (const [each, { element }] of this.#known) if (!element.isConnected) this.#known.delete(each);
    find(this, ".earlier").hidden = id === null;
    this.classList.toggle("previewing", this.#preview !== null);
  }

  /** @param {number} limit */
  #loadEarlier(limit) {
    const load = async () => {
      /** @type {Snapshot} */
      const page = await api(
        "GET",
        `/conversations/${this.#heading?.id}?html=true&before=${this.#first}&limit=${limit}`,
      );
      if (page.id !== this.#heading?.id) return;
      const below = this.scrollHeight - this.scrollTop;
      for (const message of page.messages) this.#keep(message);
      this.#draw();
      this.scrollTop = this.scrollHeight - below;
    };
    this.#loading ??= load().finally(() => {
      this.#loading = null;
    });
    return this.#loading;
  }
}

customElements.define("message-list", MessageList);
