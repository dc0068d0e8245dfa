import { find, fromTemplate, inOrder } from "../../dom.js";
import { gettext, locale, ngettext } from "../../i18n.js";
import { FileDialog } from "./file-dialog.js";

/** @import { Attached } from "../shapes.js" */

/**
 * A file's name and size, as a link to it once it has been uploaded, and a button that says what a model gets.
 * @param {Attached} file
 */
export function fileChip(file) {
  const { id, name, size, is_image, left_out = [] } = file;
  const chip = find(fromTemplate("file-chip"), "li");
  const [amount, unit] = size < 1e6 ? [Math.ceil(size / 1e3), "kilobyte"] : [size / 1e6, "megabyte"];
  find(chip, "bdi").textContent = inOrder(name);
  find(chip, "small").textContent = amount.toLocaleString(locale, { style: "unit", unit, maximumFractionDigits: 1 });
  chip.ariaBusy = String(!id);
  if (id) find(chip, "a", HTMLAnchorElement).href = `/api/files/${id}`;
  else find(chip, "use").setAttribute("href", "#spinner");
  find(chip, "svg").classList.toggle("spin", !id);
  if (is_image) {
    const src = `/api/files/${id}?picture=true`;
    find(chip, "svg").replaceWith(Object.assign(new Image(), { loading: "lazy", alt: "", src }));
  }
  const gets = find(chip, ".gets");
  gets.hidden = !id;
  gets.textContent = [whatIsRead(file), left_out.length && gettext("see what is left out")].filter(Boolean).join(" · ");
  gets.title = gettext("What the model gets of %(name)s", { name });
  gets.classList.toggle("partial", left_out.length > 0);
  gets.addEventListener("click", () => find(document, "file-dialog", FileDialog).open(file));
  return chip;
}

/** @param {Attached} file */
function whatIsRead({ is_image, is_large, pictures }) {
  if (is_large) return gettext("Large, so searched and not sent whole");
  if (is_image) return ngettext("Read as %(count)s picture", "Read as %(count)s pictures", 1 + (pictures || 0));
  if (!pictures) return gettext("Read as text");
  return ngettext("Read with %(count)s picture", "Read with %(count)s pictures", pictures);
}
