import { find } from "./dom.js";

const form = find(document, "form", HTMLFormElement);
const presets = document.querySelector("#presets");

if (presets) {
  /** @type {Record<string, {url: string, model: string}>} */
  const defaults = JSON.parse(presets.textContent ?? "");
  const preset = find(form, "[name=preset]", HTMLSelectElement);
  const showAddress = () => {
    find(form, "[name=base_url]", HTMLInputElement).placeholder = defaults[preset.value].url;
  };
  showAddress();
  preset.addEventListener("change", () => {
    showAddress();
    find(form, "[name=model]", HTMLInputElement).value = defaults[preset.value].model;
  });
}

// The test can take a minute.
form.addEventListener("submit", () => {
  const button = find(form, "button", HTMLButtonElement);
  button.textContent = button.dataset.busy ?? "";
  button.disabled = true;
});
