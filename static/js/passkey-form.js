// The forms that add a passkey and that sign in with one. Each fetches options from the address in its `data-passkey`,
// asks the device, and is sent with the response.
import { find, showText } from "./dom.js";
import { gettext } from "./i18n.js";
import { createPasskey, signWithPasskey } from "./passkeys.js";

const PATIENCE_MS = 30_000;

/** @param {HTMLFormElement} form */
async function fetchOptions(form) {
  const body = new FormData(form);
  const headers = { "X-CSRFToken": String(body.get("csrfmiddlewaretoken")) };
  body.delete("csrfmiddlewaretoken"); // with it, a second try would count as a repeat and get the first one's challenge
  const request = { method: "POST", headers, body, signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(form.dataset.passkey ?? "", request).catch(() => {
    throw new Error(gettext("Countersign could not be reached. Try again."));
  });
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  if (response.status === 429) throw new Error(gettext("There were too many attempts. Wait a minute, and try again."));
  throw new Error(reply?.detail ?? gettext("This page is out of date. Reload it, and try again."));
}

for (const form of [...document.forms].filter((each) => each.dataset.passkey)) {
  const problem = find(form, "[data-problem]", HTMLElement);
  let asking = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (asking) return;
    asking = true;
    showText(problem, "");
    try {
      const options = await fetchOptions(form);
      const response = await (options.user ? createPasskey(options) : signWithPasskey(options));
      find(form, "[name=credential]", HTMLInputElement).value = JSON.stringify(response);
      form.submit(); // and no second prompt while the next page loads
    } catch (error) {
      showText(problem, /** @type {Error} */ (error).message);
      asking = false;
    }
  });
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted) asking = false; // Back has brought the page as it was left
  });
}
