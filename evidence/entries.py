"""An entry's two lines of JSON: its leaf, and its content, whose digest the leaf holds. Neither form may change."""

import json
from datetime import UTC
from hashlib import sha256
from typing import Any, NamedTuple

Row = Any  # anything that has the columns of the record's table

as_leaf = json.JSONEncoder(separators=(",", ":"), default=repr).encode
as_content = json.JSONEncoder(default=repr).encode


class Content(NamedTuple):
    actor: str
    subject: str
    facts: dict[str, Any]


def leaf_of(entry: Row) -> bytes:
    fields = {
        "number": entry.number,
        "at": entry.at.astimezone(UTC).isoformat(timespec="microseconds"),
        "action": entry.action,
        "owner": entry.owner,
        "conversation": entry.conversation,
        "digest": entry.digest,
    }
    return as_leaf(fields).encode()


def content_of(entry: Row) -> bytes:
    return as_content([entry.salt, entry.actor, entry.subject, entry.content]).encode()


def read_content(line: bytes) -> Content:
    _salt, actor, subject, facts = json.loads(line)
    return Content(actor, subject, json.loads(facts))


def digest_of(entry: Row) -> str:
    return sha256(content_of(entry)).hexdigest()
