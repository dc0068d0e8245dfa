import { fire } from "./dom.js";
import { gettext } from "./i18n.js";

const PATIENCE_MS = 30_000;
const UPLOAD_MS = 600_000;
const LEAVING_MS = 10_000; // then it tries again, since the user can call a departure off

/**
 * Fires "attempt" before each request that should change something, other than an upload. Fires "command" after each
 * that did, for which the socket should now have an event.
 */
export const commands = new EventTarget();

let leaving = false;

/** A request that failed. Its message is a sentence that is fit to show. */
class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if there was no reply
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * Calls the public API. It rejects with a sentence that is fit to show.
 * @param {string} method
 * @param {string} path
 * @param {object | string} [body] a text is JSON already, and a form is an upload
 * @returns {Promise<any>}
 */
export async function api(method, path, body) {
  const upload = body instanceof FormData;
  if (method !== "GET" && !upload) commands.dispatchEvent(new Event("attempt"));
  const user = document.querySelector("chat-app")?.getAttribute("data-user");
  const response = await fetch(`/api${path}`, {
    method,
    headers: {
      ...(upload ? {} : { "Content-Type": "application/json" }),
      ...(user ? { "X-Page-User": encodeURIComponent(user) } : {}),
      "X-CSRFToken": document.cookie.match(/(?:^|; )countersign_csrf=([^;]*)/)?.[1] ?? "",
    },
    body: upload || typeof body === "string" ? body : JSON.stringify(body),
    signal: AbortSignal.timeout(upload ? UPLOAD_MS : PATIENCE_MS),
  }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  // A reply can also break off after its status.
  if (!response || (response.ok && !reply)) {
    const words =
      method === "GET" || upload
        ? gettext("Countersign could not be reached. Try again.")
        : gettext("Countersign could not be reached, or its reply was lost. If this has not gone through, try again.");
    throw new ApiError(words, 0);
  }
  if (response.status === 401) leaveFor(signInAddress());
  if (response.status === 403 && reply?.enrol_at) leaveFor(reply.enrol_at);
  if (!response.ok) {
    const { status } = response;
    throw new ApiError(reply?.detail ?? gettext("The request failed (HTTP %(status)s).", { status }), status);
  }
  if (method !== "GET") commands.dispatchEvent(new Event("command"));
  return reply;
}

/** The chat page names its user, so that the server can say why their sign-in has ended. */
function signInAddress() {
  const user = document.querySelector("[data-signed-user]")?.getAttribute("data-signed-user");
  return user
    ? `${location.pathname}?${new URLSearchParams([...new URLSearchParams(location.search), ["signed_out", user]])}`
    : `/accounts/login/?${new URLSearchParams({ next: location.pathname + location.search })}`;
}

/**
 * Once, however many requests are refused together.
 * @param {string} address
 */
function leaveFor(address) {
  if (leaving) return;
  leaving = true;
  setTimeout(() => {
    leaving = false;
  }, LEAVING_MS);
  location.assign(address);
}

/** Whether the page is on its way to one at which the user must sign in, or set up an authenticator. */
export function isLeaving() {
  return leaving;
}

/**
 * The HTTP status of a failed request: 0 if there was no reply, and null for any other error.
 * @param {unknown} error
 */
export function statusOf(error) {
  return error instanceof ApiError ? error.status : null;
}

/** @param {unknown} error */
export function sentence(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Has the page show an error that has no better place.
 * @param {EventTarget} source
 * @param {unknown} error
 */
export function report(source, error) {
  fire(source, "problem", error);
}
