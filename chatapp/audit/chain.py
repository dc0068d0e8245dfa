"""Appends to the record, and erases the content of its entries."""

import hashlib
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

SYSTEM = "(system)"  # no username has brackets
ERASED_AT_ONCE = 2000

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
        key = chain_key(head.wrapped_key, settings.SECRET_KEY)
        was_sealed = is_sealed(head, key)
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
            entry.mac = mac_of(entry, head.mac, key)
            head.number, head.mac = entry.number, entry.mac
            entries.append(entry)
        # A head that was tampered with must not be sealed anew by the next honest entry.
        head.seal = sign(key, "head", head.number, head.mac) if was_sealed else ""
        insert(entries)
        save_all([head])
    return head.number


@lru_cache(maxsize=1)
def chain_key(wrapped_key: str, _secret_key: str) -> str:
    return decrypt(wrapped_key)


def erase(entries: QuerySet[Entry], act: int) -> None:
    """Call it in the transaction of the entry numbered `act`, which says why.

    An entry that has been tampered with gets no seal, or erasing would turn a broken record into an intact one.
    """
    key = decrypt(lock().wrapped_key)
    statement = (
        "UPDATE audit_entry SET actor = '', subject = '', content = '', salt = %s, erased_by = %s WHERE number = %s"
    )
    while batch := list(entries.filter(erased_by=None, number__lt=act).order_by()[:ERASED_AT_ONCE]):
        seals = [erasure_seal(each, act, key) if each.digest == digest_of(each) else "" for each in batch]
        execute_for_each(statement, [(seal, act, each.number) for seal, each in zip(seals, batch, strict=True)])


def sign(key: str, *parts: object) -> str:
    return hmac.digest(key.encode(), as_signed(parts).encode(), "sha256").hex()


def is_sealed(head: Head, key: str) -> bool:
    return head.seal == sign(key, "head", head.number, head.mac)


def digest_of(entry: Entry) -> str:
    parts = [entry.salt, entry.actor, entry.subject, entry.content]
    return hashlib.sha256(as_signed(parts).encode()).hexdigest()


def mac_of(entry: Entry, previous: str, key: str) -> str:
    return sign(key, previous, entry.number, str(entry.at), entry.action, entry.owner, entry.conversation, entry.digest)


def erasure_seal(entry: Entry, act: int, key: str) -> str:
    return sign(key, "erased", entry.mac, act)


def is_genuine(entry: Entry, previous: str, key: str) -> bool:
    if entry.erased_by is None:
        whole = entry.digest == digest_of(entry)
    else:
        whole = entry.salt == erasure_seal(entry, entry.erased_by, key)
        whole = whole and not (entry.actor or entry.subject or entry.content)
    return whole and entry.mac == mac_of(entry, previous, key)
