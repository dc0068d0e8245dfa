/** Sends decisions, each with what its maker was shown, and with a passkey's signature where a rule asks for one. */

import { api, statusOf } from "../../api.js";
import { find } from "../../dom.js";
import { signWithPasskey } from "../../passkeys.js";

/** @import { Call } from "../shapes.js" */

const FORBIDDEN = 403;
const CONFLICT = 409;

let hasPasskey = find(document, "chat-app").hasAttribute("data-has-passkey");

/**
 * A user's approval also names the groups that were shown, so that the call cannot run with fewer signatures.
 * @param {Call} call
 */
export function asSeen({ id, digest, warning, status, awaited }) {
  return { id, digest, warning, approvers: status === "pending" ? awaited : [] };
}

/**
 * Whether each group that it still waits for signs with a passkey. The page does not know the signer's own.
 * @param {Call} call
 */
export function needsPasskey({ needs, awaited }) {
  return awaited.length > 0 && needs.every(({ group, passkey }) => passkey || !awaited.includes(group));
}

/**
 * Whether to offer the way to a first passkey.
 * @param {Call[]} calls that are to be signed
 */
export function lacksPasskey(calls) {
  return (
    !hasPasskey && calls.some(({ needs, awaited }) => needs.some((it) => it.passkey && awaited.includes(it.group)))
  );
}

/**
 * Countersigns, and asks for a passkey if one is needed. One prompt covers all of the calls.
 * @param {Call[]} calls
 * @param {(more: object) => Promise<unknown>} send sends the approval, with these fields added
 */
export async function countersign(calls, send) {
  if (!calls.some(needsPasskey)) {
    try {
      return await send({});
    } catch (error) {
      const mayNeedOne = calls.some(({ needs }) => needs.some(({ passkey }) => passkey));
      if (statusOf(error) !== FORBIDDEN || !mayNeedOne) throw error;
    }
  }
  const { ticket, options } = await api("POST", "/decisions/challenge", { calls: calls.map(asSeen) }).catch((error) => {
    if (statusOf(error) === CONFLICT) hasPasskey = false; // at least, none for this address
    throw error;
  });
  hasPasskey = true;
  return send({ passkey: { ticket, response: await signWithPasskey(options) } });
}
