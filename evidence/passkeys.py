"""Checks a passkey's signature after the event. fido2 is imported at first use, which spares an idle server 4 MB."""

import json
import struct
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Self

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm

from agents.tools.arguments import digest
from agents.wording import Phrase
from evidence.entries import Content
from evidence.errors import MALFORMED, Unproven

DECIDED, ENROLLED = "call.decided", "user.passkey_added"

# fido2 has no error of its own for what it cannot read or verify. These come from its parsers and from cryptography.
UNSOUND = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    InvalidSignature,
    LookupError,
    RuntimeError,
    TypeError,
    UnsupportedAlgorithm,
    ValueError,
    struct.error,
)


@dataclass(frozen=True)
class Proof:
    """A WebAuthn assertion, with the key that checks it. All but the name are base64url, and the key is COSE."""

    credential_id: str
    public_key: str
    client_data: str
    authenticator_data: str
    signature: str
    passkey_name: str


def is_genuine(proof: Proof, challenge: bytes) -> bool:
    """Whether the proof's key signed this challenge, for a user who was present and verified.

    Whose key that is, the audit record says, in the entry `user.passkey_added`.
    """
    from fido2 import cbor
    from fido2.cose import CoseKey
    from fido2.utils import websafe_decode
    from fido2.webauthn import AuthenticatorData, CollectedClientData

    try:
        client = CollectedClientData(websafe_decode(proof.client_data))
        authenticator = AuthenticatorData(websafe_decode(proof.authenticator_data))
        key: Any = cbor.decode(websafe_decode(proof.public_key))
        CoseKey.parse(key).verify(authenticator + client.hash, websafe_decode(proof.signature))
    except UNSOUND:
        return False
    return (
        client.type == CollectedClientData.TYPE.GET
        and client.challenge == challenge
        and authenticator.is_user_present()
        and authenticator.is_user_verified()
    )


def challenge_of(statement: str) -> bytes:
    return sha256(statement.encode()).digest()


@dataclass(frozen=True)
class SignedStatement:
    """An assertion whose signature is good."""

    digest: str  # by which a decision's entry cites it
    public_key: str
    signer: int
    calls: dict[str, str]  # the digest of each, as its signer saw it

    @classmethod
    def read(cls, number: int, assertion: bytes) -> Self:
        """`number` is of the entry that cites it. Raises Unproven."""
        with suppress(*MALFORMED):
            given = json.loads(assertion)
            text, proof = given["statement"], Proof(**given["proof"])
            if is_genuine(proof, challenge_of(text)) and (said := json.loads(text))["decision"] == "approve":
                return cls(digest([text, given["proof"]]), proof.public_key, said["signer"], said["calls"])
        raise unsigned(number)

    def check(self, number: int, decision: Content, owner: int | None) -> None:
        """Raises Unproven unless it signs this decision. `owner` is whom its passkey was enrolled for, if known."""
        facts, signed = decision.facts, self.calls.get(decision.subject.removeprefix("call:"))
        is_cited = (self.digest, self.public_key) == (facts["assertion"], facts["public_key"])
        if not is_cited or signed != facts["digest"] or owner not in (None, self.signer):
            raise unsigned(number)


def unsigned(number: int) -> Unproven:
    return Unproven(Phrase("The passkey's signature for entry %(number)s is missing or wrong.", number=number))
