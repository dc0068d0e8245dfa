// Keeps the grid's unsaved cells through paging, filtering and reloading, so that one Save takes them all.
import { find, fromTemplate } from "./dom.js";

const form = find(document, "form.cells", HTMLFormElement);
const seen = find(form, "[name=seen]", HTMLInputElement);
const key = `grid:${find(document, ".top-bar").dataset.user}`;

/** @type {Record<string, {value: string, seen: string}>} by the cell's name */
const unsaved = JSON.parse(sessionStorage.getItem(key) ?? "{}");
/** @type {Record<string, string>} what is stored in each cell, as this page or an earlier one was told */
const summaries = JSON.parse(seen.value);

/** The page has the levels that name a signing group once, since each cell has one for each group. */
function completeMenus() {
  for (const menu of form.querySelectorAll("select")) {
    const { value } = menu;
    for (const own of menu.querySelectorAll("[value^=countersign]")) own.remove();
    find(menu, "[value=deny]").before(fromTemplate("signing-levels"));
    for (const option of menu.options) if (option.value === value) option.defaultSelected = option.selected = true;
  }
}

function putBack() {
  for (const [name, cell] of Object.entries(unsaved)) {
    const hidden = Object.assign(document.createElement("input"), { type: "hidden", name });
    Object.assign(form.elements.namedItem(name) ?? form.appendChild(hidden), { value: cell.value });
    summaries[name] = cell.seen;
  }
  seen.value = JSON.stringify(summaries);
}

function keep() {
  for (const cell of form.querySelectorAll("[data-stored]")) {
    const { name, value, dataset } = /** @type {HTMLSelectElement} */ (cell);
    cell.classList.toggle("unsaved", value !== dataset.stored);
    if (value === dataset.stored) delete unsaved[name];
    else unsaved[name] = { value, seen: summaries[name] };
  }
  sessionStorage.setItem(key, JSON.stringify(unsaved));
  find(form, ".unsaved-count").hidden = Object.keys(unsaved).length === 0;
  find(form, ".unsaved-count output").textContent = String(Object.keys(unsaved).length);
}

form.addEventListener("change", keep);
find(form, ".discard").addEventListener("click", () => {
  sessionStorage.removeItem(key);
  location.assign(location.pathname + location.search); // with a fragment, it would only scroll
});
// The server has then saved them, or has them in this page.
if (form.hasAttribute("data-answered")) for (const name of Object.keys(unsaved)) delete unsaved[name];
completeMenus();
putBack();
keep();
