import { api, isLeaving, sentence, statusOf } from "../../api.js";
import { find, fire, fromTemplate, inOrder } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { cutOff, Draft } from "./draft.js";
import { fileChip } from "./file-chip.js";

/** @import { Attached } from "../shapes.js" */

/** A draft's files. Each is uploaded as it is added. Fires "attached" when they change. */
export class AttachmentTray extends HTMLElement {
  #draft = new Draft();
  /** @type {Attached[]} */
  #drawn = [];
  #uploads = Promise.resolve();
  /** @type {HTMLElement | undefined} gets the focus after each change */
  #box;

  /**
   * @param {HTMLTextAreaElement} box into which files can be pasted
   * @param {HTMLElement} button that opens the browser's chooser
   * @param {HTMLElement} zone on which they can be dropped
   */
  takeFilesFrom(box, button, zone) {
    this.#box = box;
    const picker = find(this, "[type=file]", HTMLInputElement);
    button.addEventListener("click", () => picker.click());
    picker.addEventListener("change", () => {
      this.#addAll(picker.files);
      picker.value = "";
    });
    box.addEventListener("paste", (event) => {
      // Word and Excel put a picture of the selection beside its text, and it is the text that is meant.
      const { files, types = [] } = event.clipboardData ?? {};
      if (!files?.length || (types.includes("text/html") && types.includes("text/plain"))) return;
      event.preventDefault();
      this.#addAll(files);
    });
    for (const name of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
      zone.addEventListener(name, (event) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        event.stopPropagation(); // an editor's zone is inside the page's
        box.classList.toggle("dropping", name === "dragover");
        if (name === "drop" && box.offsetParent) this.#addAll(event.dataTransfer.files);
      });
    }
  }

  /** @param {Draft} draft */
  show(draft) {
    this.#draft = draft;
    if (draft.files === this.#drawn) return;
    this.#drawn = draft.files;
    find(this, "ul").replaceChildren(...draft.files.map((file) => this.#chip(file)));
    this.hidden = draft.files.length === 0;
    fire(this, "attached");
  }

  /** @param {FileList | null} files */
  #addAll(files) {
    this.#draft.clearProblems();
    for (const file of files ?? []) this.#add(file);
    this.#box?.focus();
  }

  /** @param {File} file */
  #add(file) {
    const [name, maxFiles, maxBytes] = [file.name, Number(this.dataset.maxFiles), Number(this.dataset.maxBytes)];
    const draft = this.#draft;
    if (draft.files.length >= maxFiles) {
      const words = gettext("“%(name)s” was not attached: a message takes %(limit)s files.", { name, limit: maxFiles });
      draft.addFileProblem(words);
    } else if (file.size > maxBytes) {
      draft.addFileProblem(gettext("“%(name)s” is larger than %(limit)s MiB.", { name, limit: maxBytes / 2 ** 20 }));
    } else {
      const waiting = { id: "", name, size: file.size, is_image: false, is_large: false, pictures: 0, left_out: [] };
      draft.change({ files: [...draft.files, waiting] });
      this.#uploads = this.#uploads.then(() => upload(file, waiting, draft));
    }
  }

  /** @param {Attached} file */
  #chip(file) {
    const [chip, button] = [fileChip(file), find(fromTemplate("remove-file"), "button")];
    button.ariaLabel = gettext("Remove %(name)s", { name: file.name });
    button.addEventListener("click", () => {
      this.#draft.clearProblems(); // there may have been no room for another
      remove(file, this.#draft);
      this.#box?.focus();
    });
    chip.append(button);
    return chip;
  }
}

/**
 * @param {File} file
 * @param {Attached} waiting
 * @param {Draft} draft
 */
async function upload(file, waiting, draft) {
  if (!draft.files.includes(waiting)) return;
  const form = new FormData();
  form.set("file", file);
  try {
    const uploaded = await api("POST", "/files", form);
    if (!draft.files.includes(waiting)) return;
    draft.change({ files: draft.files.map((each) => (each === waiting ? uploaded : each)) });
  } catch (error) {
    if (!draft.files.includes(waiting)) return;
    const [words, name] = [sentence(error), inOrder(file.name)];
    remove(waiting, draft);
    if (statusOf(error) === 0 || isLeaving()) draft.addFileProblem(cutOff(file));
    else draft.addFileProblem(words.includes(name) ? words : `${name}: ${words}`);
  }
}

/**
 * @param {Attached} file
 * @param {Draft} draft
 */
function remove(file, draft) {
  draft.change({ files: draft.files.filter((each) => each !== file) });
}

customElements.define("attachment-tray", AttachmentTray);
