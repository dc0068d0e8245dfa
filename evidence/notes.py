"""Signed notes (https://c2sp.org/signed-note) and checkpoints (https://c2sp.org/tlog-checkpoint), with Ed25519."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal, NamedTuple, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from agents.wording import Phrase
from evidence.errors import Unproven

ED25519 = b"\1"
MAX_NOTE_BYTES = 128 * 1024  # room for the 16 signatures of 5 kB that a verifier must accept
KEY = re.compile(r"([^\s+]+)\+[0-9a-f]{8}\+(A[A-Za-z0-9+/]{43})")
NOTE = re.compile(r"([^\0-\t\v-\x1f]*\n)\n((?:— [^\s+]+ [A-Za-z0-9+/=]+\n)+)")
CHECKPOINT = re.compile(r"(.+)\n(0|[1-9][0-9]{0,17})\n([A-Za-z0-9+/]{43}=)\n(?:.+\n)*")

Topic = Literal["erasures", "receipt"]


class Checkpoint(NamedTuple):
    origin: str  # the log's name
    size: int
    root: bytes

    @property
    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n"

    def heading(self, topic: Topic) -> str:
        """How a note about this checkpoint begins. Its second line is no size, so it cannot pass for a checkpoint."""
        return f"{self.origin} {topic}\n{b64encode(self.root).decode()}\n"


@dataclass(frozen=True)
class VerifierKey:
    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        if (found := KEY.fullmatch(text)) and str(key := cls(found[1], b64decode(found[2])[1:])) == text:
            return key
        raise Unproven(Phrase("This is not a key as “audit key” prints it."))

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64encode(ED25519 + self.public).decode()}"

    @property
    def id(self) -> bytes:
        return sha256(f"{self.name}\n".encode() + ED25519 + self.public).digest()[:4]

    def signed_text(self, note: str) -> str:
        """The note's text if this key has signed it, and otherwise nothing. Other keys' signatures are ignored."""
        if len(note) > MAX_NOTE_BYTES or not (found := NOTE.fullmatch(note)):
            return ""
        try:
            lines = (line.split(" ") for line in found[2].splitlines())
            named = [b64decode(signature, validate=True) for _dash, name, signature in lines if name == self.name]
            own = [signature[4:] for signature in named if signature[:4] == self.id]
            for signature in own:
                Ed25519PublicKey.from_public_bytes(self.public).verify(signature, found[1].encode())
        except (InvalidSignature, ValueError):
            return ""
        return found[1] if own else ""

    def checkpoint(self, note: str) -> Checkpoint:
        found = parse_checkpoint(self.signed_text(note))
        if not found or found.origin != self.name:
            raise Unproven(Phrase("The checkpoint was altered, or was not signed with this key."))
        return found

    def attested(self, note: str, topic: Topic, checkpoint: Checkpoint) -> list[str]:
        """The lines that `Signer.attest` has signed. There are none if the note is anything else."""
        text, heading = self.signed_text(note), checkpoint.heading(topic)
        return text.removeprefix(heading).splitlines() if text.startswith(heading) else []


class Signer:
    def __init__(self, seed: bytes) -> None:
        """The log is named after its key, so that the name stays when the server's address changes."""
        self.private = Ed25519PrivateKey.from_private_bytes(seed)
        public = self.private.public_key().public_bytes_raw()
        self.key = VerifierKey(f"countersign/{sha256(public).hexdigest()[:16]}", public)

    def sign(self, text: str) -> str:
        signature = self.key.id + self.private.sign(text.encode())
        return f"{text}\n— {self.key.name} {b64encode(signature).decode()}\n"

    def attest(self, topic: Topic, checkpoint: Checkpoint, lines: Iterable[object]) -> str:
        """Signs what the tree cannot prove, for use with this one checkpoint."""
        return self.sign(checkpoint.heading(topic) + "".join(f"{line}\n" for line in lines))


def parse_checkpoint(note: str) -> Checkpoint | None:
    """Checks no signature."""
    found = CHECKPOINT.match(note)
    return Checkpoint(found[1], int(found[2]), b64decode(found[3])) if found else None
