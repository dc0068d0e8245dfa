// The browser's side of WebAuthn. The server's options and the device's responses travel as JSON, with bytes in
// base64url. Browsers' own converters for that are too recent to rely on.
import { gettext } from "./i18n.js";

/**
 * Has the user sign with a passkey. It rejects with a sentence that is fit to show.
 * @param {Record<string, any>} options PublicKeyCredentialRequestOptions, as JSON
 * @returns {Promise<Record<string, any>>} the response, as JSON
 */
export async function signWithPasskey(options) {
  const publicKey = {
    ...options,
    challenge: decode(options.challenge),
    allowCredentials: options.allowCredentials?.map(withDecodedId),
  };
  const credential = await ask(() => navigator.credentials.get({ publicKey }), options.rpId);
  const { clientDataJSON, authenticatorData, signature } = /** @type {AuthenticatorAssertionResponse} */ (
    credential.response
  );
  return asJson(credential, { clientDataJSON, authenticatorData, signature });
}

/**
 * Has the user's device make a passkey. It rejects with a sentence that is fit to show.
 * @param {any} options PublicKeyCredentialCreationOptions, as JSON
 * @returns {Promise<Record<string, any>>} the response, as JSON
 */
export async function createPasskey(options) {
  const publicKey = {
    ...options,
    challenge: decode(options.challenge),
    user: withDecodedId(options.user),
    excludeCredentials: options.excludeCredentials?.map(withDecodedId),
  };
  const credential = await ask(() => navigator.credentials.create({ publicKey }), options.rp.id);
  const { clientDataJSON, attestationObject } = /** @type {AuthenticatorAttestationResponse} */ (credential.response);
  return asJson(credential, { clientDataJSON, attestationObject });
}

/**
 * @param {() => Promise<Credential | null>} prompt
 * @param {string} host to which the passkey belongs
 */
async function ask(prompt, host) {
  if (location.hostname !== host) {
    throw new Error(gettext("Passkeys work only at %(host)s. Open Countersign there.", { host }));
  }
  if (!window.PublicKeyCredential) {
    throw new Error(gettext("This browser cannot use passkeys. Open this page in another one."));
  }
  const credential = await prompt().catch((error) => {
    throw new Error(explain(error.name), { cause: error });
  });
  if (!(credential instanceof PublicKeyCredential)) throw new Error(explain("NotAllowedError"));
  return credential;
}

/** @param {string} name of a DOMException */
function explain(name) {
  switch (name) {
    case "NotAllowedError": // for privacy, browsers do not say which it was
    case "AbortError":
      return gettext("No passkey was used: the prompt was cancelled, timed out or found none. Try again.");
    case "InvalidStateError":
      return gettext("This device already has one of your passkeys. Use that one, or choose another device.");
    case "ConstraintError":
    case "NotSupportedError":
      return gettext(
        "This device cannot keep a passkey behind a PIN or a screen lock. Set one, or use another device.",
      );
    default:
      return gettext("The browser could not use a passkey (%(name)s). Try again, or use another browser.", { name });
  }
}

/**
 * @param {PublicKeyCredential} credential
 * @param {Record<string, ArrayBuffer>} parts of its response
 */
function asJson({ id, rawId, type }, parts) {
  const response = Object.fromEntries(Object.entries(parts).map(([name, bytes]) => [name, encode(bytes)]));
  return { id, rawId: encode(rawId), type, response };
}

/** @param {{id: string}} entity */
function withDecodedId(entity) {
  return { ...entity, id: decode(entity.id) };
}

/** @param {string} text */
function decode(text) {
  return Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (each) => each.charCodeAt(0));
}

/** @param {ArrayBuffer} bytes */
function encode(bytes) {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(bytes)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
