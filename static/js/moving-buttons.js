// Makes a button inert for a moment after it has appeared, moved or changed its meaning, since a click that lands on it
// then was aimed at something else. Scrolling is the user's own doing, and the keyboard does not aim, so neither counts.

const BUTTONS = ".button, [type=submit], form[method=post] button";
const REACTION_MS = 500; // a hand that is on its way cannot stop sooner
const UNDER_POINTER_MS = 1500; // a second click for want of an answer comes later than that
const FOLLOWING_MS = 100; // a scroll this soon after a change is the page's own
const LAST_CLICK = "last click";

/** @type {WeakMap<Element, {look: string, timer?: number}>} */
const known = new WeakMap();
/** @type {{x: number, y: number} | null} */
let pointer = JSON.parse(sessionStorage.getItem(LAST_CLICK) ?? "null"); // on the page before this one
let changedAt = -FOLLOWING_MS;
let scheduled = false;

/** @param {(underPointer: boolean) => boolean} suspect says whether a button that looks different is made inert */
function measure(suspect) {
  const buttons = [...document.querySelectorAll(BUTTONS)];
  const boxes = buttons.map((button) => button.getBoundingClientRect()); // all before the first write, for one layout
  buttons.forEach((button, at) => {
    const { left, top, right, bottom, width } = boxes[at];
    // An element with `data-about` names what its buttons act on.
    const about = width ? button.closest("[data-about]")?.getAttribute("data-about") : "";
    const look = width ? [Math.round(left), Math.round(top), button.textContent, about].join() : "";
    const state = known.get(button) ?? { look: "" };
    if (look === state.look) return;
    known.set(button, Object.assign(state, { look }));
    const under =
      pointer !== null && left <= pointer.x && pointer.x <= right && top <= pointer.y && pointer.y <= bottom;
    if (!look || !suspect(under)) return;
    button.setAttribute("data-settling", under ? "under pointer" : "");
    clearTimeout(state.timer);
    state.timer = setTimeout(() => button.removeAttribute("data-settling"), under ? UNDER_POINTER_MS : REACTION_MS);
  });
}

function changed() {
  changedAt = performance.now();
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => {
    scheduled = false;
    measure(() => true);
  });
}

measure((underPointer) => underPointer);
sessionStorage.removeItem(LAST_CLICK);
new MutationObserver(changed).observe(document.body, {
  subtree: true,
  childList: true,
  characterData: true,
  attributeFilter: ["hidden", "open", "class", "data-about"],
});
const capture = { capture: true, passive: true };
document.addEventListener("load", changed, capture); // a picture takes its room
document.addEventListener("scroll", () => measure(() => performance.now() - changedAt < FOLLOWING_MS), capture);
addEventListener("resize", () => measure(() => false));
for (const name of /** @type {const} */ (["pointermove", "pointerdown"])) {
  addEventListener(
    name,
    ({ clientX: x, clientY: y }) => {
      pointer = { x, y };
    },
    capture,
  );
}
addEventListener("pagehide", () => sessionStorage.setItem(LAST_CLICK, JSON.stringify(pointer)));

export {};
