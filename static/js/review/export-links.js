import { api } from "../api.js";
import { find, newId } from "../dom.js";
import { gettext, locale } from "../i18n.js";

const POLL_MS = 500;
const PATIENCE_MS = 30_000;

/** Links to a list's exports. The browser saves the file as it comes, and the server says how far it is. */
class ExportLinks extends HTMLElement {
  ticket = "";

  connectedCallback() {
    for (const link of this.querySelectorAll("a")) {
      link.addEventListener("click", () => {
        const url = new URL(link.href);
        this.ticket = newId();
        url.searchParams.set("ticket", this.ticket);
        link.href = url.href;
        this.follow(this.ticket);
      });
    }
  }

  /** @param {string} ticket */
  async follow(ticket) {
    const status = find(this, "[role=status]");
    status.textContent = "";
    status.classList.remove("note", "bad");
    let [last, movedAt] = [-1, Date.now()];
    while (Date.now() - movedAt < PATIENCE_MS) {
      await new Promise((resume) => setTimeout(resume, POLL_MS));
      const { rows, done, detail } = await api("GET", `/review/exports/${ticket}`).catch(() => ({ rows: last }));
      if (ticket !== this.ticket) return;
      if (detail) {
        status.textContent = detail; // it was refused
        status.classList.add("note", "bad");
        return;
      }
      if (rows !== last) [last, movedAt] = [rows, Date.now()];
      const values = { rows: Math.max(0, rows).toLocaleString(locale) };
      status.textContent = done
        ? gettext("Rows exported: %(rows)s.", values)
        : gettext("Exporting. Rows so far: %(rows)s.", values);
      if (done) return;
    }
    status.textContent = gettext("The export has stalled. Look at your browser's downloads.");
  }
}

customElements.define("export-links", ExportLinks);
