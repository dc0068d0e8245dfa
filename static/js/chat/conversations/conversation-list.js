import { api, report } from "../../api.js";
import { find, fire, fromTemplate, setChildren, showText, textElement } from "../../dom.js";
import { gettext, locale } from "../../i18n.js";

/** @import { Listed } from "../shapes.js" */
/** @typedef {"own" | "archived" | "shared"} View */

const DAY_MS = 86_400_000;
const MONTH = new Intl.DateTimeFormat(locale, { month: "long", year: "numeric" });
/** @type {Record<View, string>} */
const EMPTY = {
  own: gettext("Your conversations will be listed here."),
  archived: gettext("Nothing is archived."),
  shared: gettext("Nothing is shared with you."),
};

/** The sidebar's conversations, by day. It loads more as it is scrolled. Fires "menu" for a row's menu. */
export class ConversationList extends HTMLElement {
  /** @type {Map<string, {item: Listed, row: HTMLElement, heard: number}>} */
  #entries = new Map();
  /** @type {Map<string, HTMLElement>} */
  #sections = new Map();
  /** @type {string | null} */
  #selected = null;
  /** @type {string | null} */
  #next = null;
  /** @type {View} */
  #view = "own";
  #loads = 0;
  #older = find(this, ".older");
  #nearEnd = new IntersectionObserver((seen) => seen.at(-1)?.isIntersecting && this.#loadOlder(), {
    root: this,
    rootMargin: "300px",
  });

  connectedCallback() {
    this.#older.addEventListener("click", () => this.#loadOlder());
  }

  /** Quiet when it fails: the page already says that it is offline. */
  refresh() {
    this.#load("").catch(() => {});
  }

  /** For a change to other people's conversations, of which the socket tells no details. */
  refreshShared() {
    if (this.#view === "shared") this.refresh();
  }

  get view() {
    return this.#view;
  }

  /** @param {View} view */
  showView(view) {
    this.#view = view;
    this.#next = null;
    this.refresh();
  }

  /** @param {string | null} id */
  select(id) {
    this.#selected = id;
    for (const [each, { row }] of this.#entries) find(row, "a").ariaCurrent = each === id ? "page" : null;
  }

  /** @param {Listed} item */
  update(item) {
    this.#keep(item);
    this.#draw();
  }

  /** @param {number} step 1 for the one below the open conversation, -1 for the one above */
  openNeighbour(step) {
    const links = [...this.querySelectorAll("li a")];
    const link = links[links.findIndex((each) => each.ariaCurrent) + step];
    if (link instanceof HTMLElement) link.click();
    link?.scrollIntoView({ block: "nearest" });
  }

  #loadOlder() {
    if (this.#next) this.#load(this.#next).catch((error) => report(this, error));
  }

  /** @param {string} cursor empty for the first page, which an older one must not displace */
  async #load(cursor) {
    const load = cursor ? this.#loads : ++this.#loads;
    const query = this.#view === "shared" ? "shared=true" : `archived=${this.#view === "archived"}`;
    /** @type {{items: Listed[], next: string | null}} */
    const page = await api("GET", `/conversations?${query}&cursor=${cursor}`);
    if (load !== this.#loads || (cursor && cursor !== this.#next)) return;
    for (const item of page.items) this.#keep(item);
    // What the socket has told of since this request began may be later than its reply.
    for (const [id, { heard }] of cursor ? [] : this.#entries) if (heard < load) this.#entries.delete(id);
    this.#next = page.next;
    this.#draw();
    // An observer tells only of changes, and the end may have stayed in view.
    this.#nearEnd.disconnect();
    this.#nearEnd.observe(this.#older);
  }

  /** @param {Listed} item */
  #keep(item) {
    const known = this.#entries.get(item.id);
    const [row, latest] = [known?.row ?? this.#newRow(item.id), known && known.item.seq > item.seq ? known.item : item];
    this.#entries.set(item.id, { item: latest, row, heard: this.#loads });
    find(row, ".title").textContent = latest.title || gettext("New conversation");
    const dot = find(row, ".dot");
    showText(find(row, ".owner"), item.shared_by ?? (item.routine && gettext("Routine")));
    dot.hidden = latest.state === "idle" || Boolean(item.shared_by); // the socket does not tell of others' states
    dot.className = `dot ${latest.state}`;
    dot.title = dot.ariaLabel = latest.state === "waiting" ? gettext("Waiting for a decision") : gettext("Running");
  }

  /** @param {string} id */
  #newRow(id) {
    const row = find(fromTemplate("conversation-row"), "li");
    const [link, button] = [find(row, "a", HTMLAnchorElement), find(row, "button")];
    Object.assign(link, { href: `/c/${id}`, ariaCurrent: id === this.#selected ? "page" : null });
    button.addEventListener("click", () => fire(this, "menu", { item: this.#entries.get(id)?.item, button }));
    return row;
  }

  /** A row that moves keeps the focus, and one that leaves hands it to its neighbour. */
  #draw() {
    const focused = find(this, ".days").contains(document.activeElement) ? document.activeElement : null;
    const at = focused ? [...this.querySelectorAll("li")].findIndex((row) => row.contains(focused)) : -1;
    this.#arrange();
    if (!focused || focused === document.activeElement) return;
    const links = [...this.querySelectorAll("li a")];
    const heir = focused.isConnected ? focused : (links[at] ?? links.at(-1) ?? find(document, "app-sidebar .new"));
    if (heir instanceof HTMLElement) heir.focus();
  }

  #arrange() {
    const entries = [...this.#entries.values()].filter(({ item }) => !item.deleted && viewOf(item) === this.#view);
    entries.sort(
      ({ item: a }, { item: b }) => Number(b.pinned) - Number(a.pinned) || (a.updated_at < b.updated_at ? 1 : -1),
    );
    const sections = [...Map.groupBy(entries, ({ item }) => sectionOf(item))].map(([name, members]) => {
      const section = this.#sections.get(name) ?? document.createElement("section");
      if (!this.#sections.has(name)) section.append(textElement("h2", "", name), document.createElement("ul"));
      this.#sections.set(name, section);
      setChildren(
        find(section, "ul"),
        members.map(({ row }) => row),
      );
      return section;
    });
    setChildren(find(this, ".days"), sections);
    this.#older.hidden = this.#next === null;
    find(this, ".none").textContent = entries.length ? "" : EMPTY[this.#view];
  }
}

/** @param {Listed} item */
function viewOf({ shared_by, archived }) {
  return shared_by ? "shared" : archived ? "archived" : "own";
}

/** @param {Listed} item */
function sectionOf({ pinned, archived, shared_by, updated_at }) {
  const days = Math.round((new Date().setHours(0, 0, 0, 0) - new Date(updated_at).setHours(0, 0, 0, 0)) / DAY_MS);
  if (shared_by) return gettext("Shared with you");
  if (archived) return gettext("Archived");
  if (pinned) return gettext("Pinned");
  if (days <= 0) return gettext("Today");
  if (days === 1) return gettext("Yesterday");
  return days < 7 ? gettext("Previous 7 days") : MONTH.format(new Date(updated_at));
}

customElements.define("conversation-list", ConversationList);
