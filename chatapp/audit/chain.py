"""Appends to the record, and erases the content of its entries.

The entries are the leaves of a Merkle tree. A transaction only seals the tree's head with an HMAC, and checkpoints.py
signs a sealed head on request. So no signature exists for entries that were rolled back.
"""

import hmac
import json
import secrets
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import lru_cache
from typing import NamedTuple

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from chatapp.audit.models import Entry, Head
from chatapp.common.secrets import decrypt
from chatapp.db.queries import prepared
from chatapp.db.rows import execute_for_each, insert, save_all
from chatapp.db.transactions import limit_pauses, writing
from evidence.entries import digest_of, leaf_of
from evidence.tree import Tree

SYSTEM = "(system)"  # no username has brackets
ERASED_AT_ONCE = 2000
HASH_BYTES = 32

serialise = json.JSONEncoder(ensure_ascii=False, default=str).encode
as_signed = json.JSONEncoder(default=repr).encode


class About(NamedTuple):
    """Whose data an entry is. That decides which reviewers see it, and when it is erased."""

    owner: int | None = None
    conversation: str = ""


NOBODY = About()


class Act(NamedTuple):
    """Something that was done, to be recorded as one entry."""

    actor: str
    action: str
    subject: str
    about: About
    content: Mapping[str, object]


def lock() -> Head:
    """Locks the record's head until the transaction ends, so that its writers take turns."""
    limit_pauses()
    return locked_heads()[0]


@prepared
def locked_heads() -> QuerySet[Head]:
    return Head.objects.select_for_update()


def record(actor: str, action: str, subject: str, about: About = NOBODY, /, **content: object) -> int:
    """Records one act, and gives its entry's number."""
    return record_all([Act(actor, action, subject, about, content)])


def record_all(acts: Sequence[Act], locked_head: Head | None = None) -> int:
    """Appends an entry for each act, in one statement, and gives the last number.

    Call it in the transaction that makes the change, so that neither can exist without the other.
    """
    with nullcontext() if locked_head else writing(savepoint=False):
        head, now, entries = locked_head or lock(), timezone.now(), []
        key = key_of(head)
        tree = sealed_tree(head, key)
        for act in acts:
            entry = Entry(
                number=head.number + 1,
                at=now,
                action=act.action,
                owner=act.about.owner,
                conversation=act.about.conversation,
                actor=act.actor,
                subject=act.subject[:250],
                content=serialise(act.content),
                salt=secrets.token_hex(16),
            )
            entry.digest = digest_of(entry)
            entry.nodes = pack(tree.append(leaf_of(entry))) if tree else ""
            head.number = entry.number
            entries.append(entry)
        if tree:
            head.frontier = pack(tree.frontier)
        # A head that was tampered with must not be sealed anew by the next honest entry.
        head.seal = seal_of(head.number, head.frontier, key) if tree else ""
        insert(entries)
        save_all([head])
    return head.number


def key_of(head: Head) -> str:
    return unwrap(head.wrapped_key, settings.SECRET_KEY)


@lru_cache(maxsize=1)
def unwrap(wrapped_key: str, _secret_key: str) -> str:
    """`decrypt` reads the secret key itself. It is an argument so that the cache does not outlast a change of it."""
    return decrypt(wrapped_key)


def erase(entries: QuerySet[Entry], act: int) -> None:
    """Call it in the transaction of the entry numbered `act`, which says why.

    An entry that has been tampered with gets no seal, or erasing would turn a broken record into an intact one.
    """
    key = key_of(lock())
    statement = (
        "UPDATE audit_entry SET actor = '', subject = '', content = '', salt = %s, erased_by = %s WHERE number = %s"
    )
    while batch := list(entries.filter(erased_by=None, number__lt=act).order_by()[:ERASED_AT_ONCE]):
        seals = [erasure_seal(each, act, key) if each.digest == digest_of(each) else "" for each in batch]
        execute_for_each(statement, [(seal, act, each.number) for seal, each in zip(seals, batch, strict=True)])


def sign(key: str, *parts: object) -> str:
    return hmac.digest(key.encode(), as_signed(parts).encode(), "sha256").hex()


def seal_of(number: int, frontier: str, key: str) -> str:
    return sign(key, "tree", number, frontier)


def sealed_tree(head: Head, key: str) -> Tree | None:
    """The tree as the head has it, or None if the head has been tampered with."""
    return Tree(head.number, unpack(head.frontier)) if head.seal == seal_of(head.number, head.frontier, key) else None


def pack(hashes: Sequence[bytes]) -> str:
    return b"".join(hashes).hex()


def unpack(packed: str) -> list[bytes]:
    data = bytes.fromhex(packed)
    return [data[start : start + HASH_BYTES] for start in range(0, len(data), HASH_BYTES)]


def erasure_seal(entry: Entry, act: int, key: str) -> str:
    return sign(key, "erased", entry.number, entry.digest, act)


def is_whole(entry: Entry, key: str) -> bool:
    """Whether its content fits its digest, or was erased by `erase`."""
    if entry.erased_by is None:
        return entry.digest == digest_of(entry)
    is_blank = not (entry.actor or entry.subject or entry.content)
    return is_blank and entry.salt == erasure_seal(entry, entry.erased_by, key)


def mac_of(entry: Entry, previous: str, key: str) -> str:
    """An entry's link in release 0.1.0's HMAC chain. A head that was exported then holds the last of these."""
    return sign(key, previous, entry.number, str(entry.at), entry.action, entry.owner, entry.conversation, entry.digest)
