import { api, sentence } from "../../api.js";
import { find, redraw, textElement } from "../../dom.js";
import { gettext } from "../../i18n.js";
import { fileChip } from "../composer/file-chip.js";
import { DataTable } from "./data-table.js";

/** @import { Call, KeptFile } from "../shapes.js" */

const SPREADSHEET = /\.(csv|tsv|xlsx|xlsm|xlsb|xls|ods)$/i;
const MAX_BYTES_UNASKED = 2 * 2 ** 20; // a larger table is loaded when it is opened

/** What a call has left for its user: charts, tables and files. */
export class CallOutputs extends HTMLElement {
  /**
   * @param {Call} call
   * @param {boolean} hasTable whether its result seems to be one
   */
  show({ id, charts, files, whole }, hasTable) {
    redraw(this, [id, charts, files, whole, hasTable], () => {
      const sheets = files.filter(({ name }) => SPREADSHEET.test(name));
      const first = charts.length ? null : (hasTable && whole) || sheets[0];
      const opens = (/** @type {KeptFile | null} */ file) => !!file && file === first && file.size <= MAX_BYTES_UNASKED;
      const tables = sheets.map((file) => {
        return DataTable.create(file.name, `/files/${file.id}`, `/files/${file.id}`, opens(file));
      });
      if (hasTable && (whole || !sheets.length)) {
        const path = `/tool-calls/${id}`;
        tables.unshift(DataTable.create(gettext("The result as a table"), path, `${path}/result`, opens(whole)));
      }
      const chips = textElement("ul", "files", "");
      chips.append(...[...(whole ? [whole] : []), ...files].map(downloadChip));
      return [...charts.map(chart), ...tables, ...(chips.children.length ? [chips] : [])];
    });
  }
}

/** @param {KeptFile} file */
function downloadChip(file) {
  const chip = fileChip({ ...file, is_image: false, is_large: false, pictures: 0, left_out: [] });
  find(chip, ".gets").remove(); // what the model got is in the call's result
  return chip;
}

/**
 * The server draws it, with every name and label escaped.
 * @param {KeptFile} file
 */
function chart({ id }) {
  const frame = textElement("div", "chart-frame", "");
  const load = async () => {
    frame.ariaBusy = "true";
    frame.replaceChildren();
    try {
      frame.innerHTML = (await api("GET", `/files/${id}/chart`)).html;
    } catch (error) {
      const retry = Object.assign(textElement("button", "button", gettext("Retry")), { onclick: load });
      frame.append(textElement("p", "note bad", sentence(error)), retry);
    }
    frame.ariaBusy = null;
  };
  load();
  return frame;
}

customElements.define("call-outputs", CallOutputs);
