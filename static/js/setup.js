import { find } from "./dom.js";

const form = find(document, "form", HTMLFormElement);
const presets = document.querySelector("#presets");

if (presets) {
  /** @type {Record<string, {url: string, model: string, deployments: boolean}>} */
  const defaults = JSON.parse(presets.textContent ?? "");
  const preset = find(form, "[name=preset]", HTMLSelectElement);
  const baseModel = find(form, "[name=base_model]", HTMLInputElement);
  const showPreset = () => {
    baseModel.disabled = !defaults[preset.value].deployments;
    baseModel.parentElement?.toggleAttribute("hidden", baseModel.disabled);
    find(form, "[name=base_url]", HTMLInputElement).placeholder = defaults[preset.value].url;
  };
  showPreset();
  preset.addEventListener("change", () => {
    showPreset();
    find(form, "[name=model]", HTMLInputElement).value = defaults[preset.value].model;
  });
}

// The test can take a minute.
form.addEventListener("submit", () => {
  const button = find(form, "button", HTMLButtonElement);
  button.textContent = button.dataset.busy ?? "";
  button.disabled = true;
});
