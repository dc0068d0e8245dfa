"""Reads a file that says where the record once ended. Kept elsewhere, it shows a later cut or rewrite."""

import json
from contextlib import suppress
from typing import Any

import pydantic

from agents.wording import Phrase
from evidence.errors import MALFORMED, Unproven
from evidence.notes import MAX_NOTE_BYTES, parse_checkpoint

RESTORED = "backup.restored"


class KnownHead(pydantic.BaseModel):
    number: int = pydantic.Field(ge=0, lt=2**63)
    checkpoint: str | None = None  # a signed note, which has not been verified
    mac: str | None = pydantic.Field(default=None, pattern="^([0-9a-f]{64})?$")  # what release 0.1.0 gave in its place


def read_head(data: bytes) -> KnownHead:
    """Takes a checkpoint, or the JSON of `audit head`."""
    with suppress(*MALFORMED):
        data = data[:MAX_NOTE_BYTES]
        given: Any = {"checkpoint": data.decode()} if data.startswith(b"countersign/") else json.loads(data)
        if "checkpoint" not in given:
            return KnownHead(number=given["number"], mac=str(given["mac"]))
        if checkpoint := parse_checkpoint(given["checkpoint"]):
            return KnownHead(number=checkpoint.size, checkpoint=given["checkpoint"])
    raise Unproven(Phrase("This is not a head as the audit page or “audit head” gives it."))


def restored_at(number: int) -> Phrase:
    return Phrase("Entry %(number)s records a restore, which drops all that came after its backup.", number=number)
