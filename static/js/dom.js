/**
 * The first match, which the page's templates guarantee.
 * @template {Element} [T=HTMLElement]
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => T} [kind]
 * @returns {T}
 */
export function find(root, selector, kind) {
  const found = root.querySelector(selector);
  if (!(found instanceof (kind ?? Element))) throw new Error(`No ${selector} in the page`);
  return /** @type {T} */ (found);
}

/** @param {string} id */
export function fromTemplate(id) {
  return document.importNode(find(document, `template#${id}`, HTMLTemplateElement).content, true);
}

/**
 * Shows the text, or hides the element when there is none.
 * @param {HTMLElement} element
 * @param {string | null | undefined} text
 */
export function showText(element, text) {
  setText(element, text ?? "");
  element.toggleAttribute("hidden", !text);
}

/**
 * Leaves the same text alone, which keeps its selection and costs no layout.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Builds an element's children anew only if their data has changed, so that they keep their focus and their state.
 * @param {Element} parent
 * @param {unknown} data
 * @param {() => (Node | string)[]} build
 */
export function redraw(parent, data, build) {
  const json = JSON.stringify(data);
  if (drawnFrom.get(parent) === json) return;
  drawnFrom.set(parent, json);
  parent.replaceChildren(...build());
}

/**
 * Gives the element a paragraph for each line, or hides it when there is none.
 * @param {HTMLElement} element
 * @param {string[]} lines
 */
export function showLines(element, lines) {
  redraw(element, lines, () => lines.map((line) => textElement("p", "", line)));
  element.toggleAttribute("hidden", lines.length === 0);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {string} text
 */
export function textElement(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/**
 * Gives the parent these children. Those that stay are not moved, so they keep their focus and selection.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<boolean>}
 */
export function confirmed(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/**
 * Tells the elements above.
 * @param {EventTarget} source
 * @param {string} name
 * @param {unknown} [detail]
 */
export function fire(source, name, detail) {
  source.dispatchEvent(new CustomEvent(name, { bubbles: true, detail }));
}

/**
 * @param {EventTarget} target
 * @param {string} name of an event that `fire` sends
 * @param {(detail: any) => unknown} listener
 */
export function on(target, name, listener) {
  target.addEventListener(name, (event) => listener(/** @type {CustomEvent} */ (event).detail));
}

const COMPOSING = 229; // Safari's keyCode for the Enter that confirms an input method's text

/** @param {KeyboardEvent} event */
export function isComposing(event) {
  return event.isComposing || event.keyCode === COMPOSING;
}

/** @param {KeyboardEvent} event */
export function submits(event) {
  return event.key === "Enter" && !event.shiftKey && !isComposing(event);
}

/** For a `client_id`. crypto.randomUUID is missing on a plain http address. */
export function newId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/**
 * For text that shares a line: a character that sets the direction is shown as its number, as on a card.
 * @param {string} text
 */
export function inOrder(text) {
  return text.replace(
    /[\u202a-\u202e\u2066-\u2069]/g,
    (each) => `⟨U+${each.charCodeAt(0).toString(16).toUpperCase()}⟩`,
  );
}
