"""Whether anyone has altered the record, or a tool call that it tells of. It reads a batch at a time."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from uuid import UUID

import pydantic
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.audit import chain
from chatapp.audit.models import Entry, Head
from chatapp.calls.models import CallStatus, ToolCall
from chatapp.common.errors import Invalid
from chatapp.common.secrets import decrypt
from chatapp.conversations.models import Message
from chatapp.review.unreadable import UNREADABLE, as_stored

BATCH, CALLS_A_BATCH = 2000, 250
MAX_HEAD_BYTES = 4096
STEPS = [
    f"call.{step}" for step in (*CallStatus.values, "settled", "previewed", "commented", "undone")
]  # the entries that hold a fingerprint


class Broken(Exception):
    """Its message names the first fault. `entry`, or else `conversation`, is where to look at it."""

    def __init__(self, message: str, entry: int | None = None, conversation: UUID | None = None) -> None:
        super().__init__(message)
        self.entry, self.conversation = entry, conversation


class KnownHead(pydantic.BaseModel):
    """Where the record once ended. Kept outside the database, it shows an end that has since been cut or rewritten."""

    number: int = pydantic.Field(ge=0, lt=2**63)
    mac: str = pydantic.Field(pattern="^([0-9a-f]{64})?$")


@dataclass(frozen=True)
class Verified:
    entries: int
    calls: int
    share: float


def export_head() -> str:
    head = Head.objects.get()
    return json.dumps({"number": head.number, "mac": head.mac, "exported_at": timezone.now().isoformat()}) + "\n"


def read_head(data: bytes) -> KnownHead:
    try:
        return KnownHead.model_validate(json.loads(data[:MAX_HEAD_BYTES]))
    except (ValueError, RecursionError):
        raise Invalid(_("This is not a head as the audit page or “audit head” gives it.")) from None


def verify(known: KnownHead | None = None) -> Iterator[Verified]:
    """Raises Broken. Entries that are added meanwhile are left for the next time."""
    last = Entry.objects.aggregate(last=Max("number", default=0))["last"]
    if not (head := Head.objects.first()):
        raise Broken(_("The head of the record is missing."))
    total, entries = max(1, max(head.number, last) + ToolCall.objects.count()), 0
    for entries in check_chain(head, max(head.number, last), known):
        yield Verified(entries, 0, entries / total)
    for calls in check_calls():
        yield Verified(entries, calls, min(1, (entries + calls) / total))


def check_chain(head: Head, last: int, known: KnownHead | None) -> Iterator[int]:
    key, previous, count = key_of(head), "", 0
    rest = Entry.objects.filter(number__lte=last).order_by("number")
    while batch := next_batch(rest.filter(number__gt=count) if count else rest):
        for entry in batch:
            if entry.number > count + 1:
                raise missing(count + 1)
            if not chain.is_genuine(entry, previous, key):
                raise altered(entry.number)
            if known and entry.number == known.number and entry.mac != known.mac:
                words = _("Entry %(number)s is not the one in the exported head.")
                raise Broken(words % {"number": entry.number}, entry.number)
            previous, count = entry.mac, entry.number
        check_calls_exist(batch)
        yield count
    if count < max(head.number, known.number if known else 0):
        raise missing(count + 1)
    if previous != head.mac or not chain.is_sealed(head, key):
        raise Broken(_("The record's end was altered, at or before entry %(n)s.") % {"n": count + 1}, count or None)


def key_of(head: Head) -> str:
    try:
        return decrypt(head.wrapped_key)
    except (ImproperlyConfigured, *UNREADABLE):
        raise Broken(_("Its key was altered, or the secret key is not the one that it was made with.")) from None


def next_batch(rest: QuerySet[Entry]) -> list[Entry]:
    """One entry that cannot be read spoils its batch. Those before it come alone, since the first fault is named."""
    try:
        return list(rest[:BATCH])
    except UNREADABLE:
        batch: list[Entry] = []
    for number in list(rest.values_list("number", flat=True)[:BATCH]):
        try:
            batch.append(rest.get(number=number))
        except UNREADABLE:
            if batch:
                break
            raise altered(number) from None
    return batch


def altered(number: int) -> Broken:
    return Broken(_("Entry %(number)s was altered, moved or forged.") % {"number": number}, number)


def missing(number: int) -> Broken:
    """It points at the last entry before the gap."""
    return Broken(_("Entry %(number)s is missing.") % {"number": number}, number - 1 or None)


def check_calls_exist(batch: list[Entry]) -> None:
    """A purge erases a call's entries as it deletes the call. One may have done so since the batch was read."""
    told = {UUID(each.subject[5:]): each.number for each in batch if each.action in STEPS and not each.erased_by}
    gone = told.keys() - set(ToolCall.objects.filter(pk__in=told).values_list("pk", flat=True))
    if entry := Entry.objects.filter(number__in=[told[pk] for pk in gone], erased_by=None).order_by("number").first():
        words = _("The tool call of entry %(number)s has been deleted: %(call)s.")
        raise Broken(words % {"number": entry.number, "call": entry.subject}, entry.number)


def check_calls() -> Iterator[int]:
    rest, count = ToolCall.objects.order_by("pk"), 0
    while ids := list(rest.values_list("pk", flat=True)[:CALLS_A_BATCH]):
        if disagreement(ids):
            with transaction.atomic():
                chain.lock()  # a call may have moved on between the two readings, and now none can
                if fault := disagreement(ids):
                    raise fault
        rest, count = ToolCall.objects.filter(pk__gt=ids[-1]).order_by("pk"), count + len(ids)
        yield count
    yield count


def disagreement(ids: list[UUID]) -> Broken | None:
    entries = Entry.objects.filter(subject__in=[f"call:{pk}" for pk in ids]).order_by("number")
    steps = entries.values_list("subject", "action", "number", "content")
    latest = {subject: (number, content) for subject, action, number, content in steps if action in STEPS}
    for call, fingerprint in fingerprints(ids).items():
        if call not in latest:
            conversation = as_stored(ToolCall, UUID(call[5:]), ["conversation"])["conversation"]
            return Broken(_("The record has no entry for %(call)s.") % {"call": call}, None, conversation)
        number, content = latest[call]
        if json.loads(content)["row"] != fingerprint:
            words = _("Entry %(number)s no longer agrees with its row, %(call)s.")
            return Broken(words % {"number": number, "call": call}, number)
    return None


def fingerprints(ids: list[UUID]) -> dict[str, str]:
    """By subject. It is empty if the row cannot be read, or its reply is gone or names another request."""
    try:
        calls = ToolCall.objects.filter(pk__in=ids).select_related("batch").prefetch_related("approvals")
        calls = calls.only(*(field.name for field in ToolCall._meta.fields), "batch__request_digest", "batch__root")
        replies = Message.objects.filter(pk__in={call.batch_id for call in calls})
        stored = set(replies.values_list("conversation", "batch", "prefix"))
        return {
            str(call): call.fingerprint()
            if not call.conversation_id
            or call.batch.root_id
            or (call.conversation_id, call.batch_id, call.batch.request_digest) in stored
            else ""
            for call in calls
        }
    except UNREADABLE:
        if len(ids) == 1:
            return {f"call:{ids[0]}": ""}
        return {call: fingerprint for pk in ids for call, fingerprint in fingerprints([pk]).items()}


def intact(progress: Verified) -> str:
    return _("The audit record is intact. Entries: %(entries)s. Tool calls: %(calls)s.") % vars(progress)
