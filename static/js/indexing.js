// Keeps a toolset's page of documents up to date while they are being indexed.

const POLL_MS = 1000;

/** @param {string} address @returns {Promise<Document | null>} */
async function load(address) {
  const reply = await fetch(address, { redirect: "error" }).catch(() => null);
  return reply?.ok ? new DOMParser().parseFromString(await reply.text(), "text/html") : null;
}

/** @param {HTMLElement} status @param {HTMLElement} list */
async function follow(status, list) {
  if (!status.querySelector("[data-busy]")) return;
  while (status.querySelector("[data-busy]")) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    const fresh = document.hidden ? null : (await load("?progress"))?.querySelector(".indexing");
    if (fresh && !fresh.isEqualNode(status.firstElementChild)) status.replaceChildren(fresh);
  }
  const listed = (await load(location.href))?.getElementById("listed");
  if (listed && !list.contains(document.activeElement)) list.replaceWith(listed);
}

const [status, list] = [document.getElementById("indexing"), document.getElementById("listed")];
if (status && list) await follow(status, list);

export {};
