"""Authenticators: one in software, for tests without a browser, and Chromium's virtual one.

WebAuthn takes no IP address, so open the server at `on_localhost(server.url)`.
"""

import base64
import hashlib
import json
import os
import struct

from allauth.mfa.models import Authenticator
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.utils.http import urlsafe_base64_encode as encode
from fido2 import cbor
from fido2.cose import ES256

PRESENT, VERIFIED, HAS_CREDENTIAL = 0x01, 0x04, 0x40


def on_localhost(url):
    return url.replace("127.0.0.1", "localhost")


class Passkey:
    """A key pair. Given a user, it is stored as theirs, with no audit entry."""

    def __init__(self, user=None, name="Laptop", host="localhost"):
        self.id, self.key, self.host = os.urandom(32), ec.generate_private_key(ec.SECP256R1()), host
        if user:
            made = self.create({"challenge": encode(os.urandom(32)), "rp": {"id": host}}, f"http://{host}")
            self.row = Authenticator.objects.create(user=user, type="webauthn", data={"name": name, "credential": made})

    def create(self, options, origin, flags=PRESENT | VERIFIED):
        """The response to PublicKeyCredentialCreationOptions."""
        public_key = cbor.encode(ES256.from_cryptography_key(self.key.public_key()))
        credential = bytes(16) + struct.pack(">H", len(self.id)) + self.id + public_key
        data = authenticator_data(options["rp"]["id"], flags | HAS_CREDENTIAL) + credential
        return self.response(
            clientDataJSON=client_data(options, origin, type="webauthn.create"),
            attestationObject=cbor.encode({"fmt": "none", "attStmt": {}, "authData": data}),
        )

    def sign(self, options, origin, flags=PRESENT | VERIFIED, **client):
        """The response to PublicKeyCredentialRequestOptions. Keywords change its client data."""
        collected, data = client_data(options, origin, **client), authenticator_data(options["rpId"], flags)
        signature = self.key.sign(data + hashlib.sha256(collected).digest(), ec.ECDSA(hashes.SHA256()))
        return self.response(clientDataJSON=collected, authenticatorData=data, signature=signature)

    def response(self, **parts):
        encoded = {name: encode(part) for name, part in parts.items()}
        return {"id": encode(self.id), "rawId": encode(self.id), "type": "public-key", "response": encoded}


def client_data(options, origin, **changes):
    return json.dumps({"type": "webauthn.get", "challenge": options["challenge"], "origin": origin} | changes).encode()


def authenticator_data(host, flags):
    return hashlib.sha256(host.encode()).digest() + struct.pack(">BI", flags, 0)


def add_virtual_authenticator(page, *passkeys):
    """Gives the page a device that consents to everything, and holds these passkeys.

    Returns a function that sends the device a command of CDP's domain WebAuthn.
    """
    session = page.context.new_cdp_session(page)
    session.send("WebAuthn.enable")
    abilities = dict.fromkeys(["hasResidentKey", "hasUserVerification", "isUserVerified"], True)
    options = {"protocol": "ctap2", "transport": "internal", **abilities}
    device = session.send("WebAuthn.addVirtualAuthenticator", {"options": options})

    def command(name, **parameters):
        return session.send(f"WebAuthn.{name}", device | parameters)

    for passkey in passkeys:
        key = passkey.key.private_bytes(
            serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        binary = {"credentialId": passkey.id, "userHandle": passkey.id, "privateKey": key}
        credential = {name: base64.b64encode(value).decode() for name, value in binary.items()}
        command(
            "addCredential",
            credential=credential | {"rpId": passkey.host, "isResidentCredential": True, "signCount": 0},
        )
    return command
