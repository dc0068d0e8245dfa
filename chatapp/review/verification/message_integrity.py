"""Whether messages, their conversations' owners, and what signers were shown still agree with the record."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from enum import Enum
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import In
from django.utils.translation import gettext_lazy as _

from chatapp.audit import chain
from chatapp.audit.models import Entry
from chatapp.calls.loading import CONTEXT
from chatapp.calls.models import Batch, ToolCall
from chatapp.conversations import fingerprints
from chatapp.conversations.fingerprints import ACTIONS, FOUND
from chatapp.conversations.models import File, Message, Turn, TurnState
from chatapp.conversations.storage import files
from chatapp.db.paging import key_batches
from chatapp.db.transactions import writing
from chatapp.db.unreadable import UNREADABLE

AT_ONCE = 250
COVER_BEGINS = "record.covers_messages"  # no `message.found` counts after the first of these


class Fault(Enum):
    REWRITTEN = _("A message was rewritten after it was recorded.")
    INSERTED = _("A message was inserted: the record has no entry for it.")
    MOVED = _("A message was moved from the place that the record gives it.")
    REMOVED = _("A message that the record tells of was removed.")
    OWNER = _("A conversation's owner was changed: the record names another user.")
    ATTACHMENT = _("An attachment was rewritten after it was sent.")
    CONTEXT = _("What signers were shown of the conversation was rewritten.")
    CALL = _("A tool call, or a decision or comment on it, is not as it was recorded.")
    CALL_REMOVED = _("A tool call that the record tells of was removed.")
    SIGNATURE = _("A passkey's signature is missing, was altered, or does not sign its call.")


class Finding(NamedTuple):
    fault: Fault
    subject: str  # such as message:ID
    conversation: UUID | None
    entry: int | None = None  # that it disagrees with

    @property
    def anchor(self) -> str:
        """Of the call in a transcript, if this is about one that is there."""
        return self.subject.replace(":", "-") if self.fault in (Fault.CALL, Fault.SIGNATURE) else ""

    def __str__(self) -> str:
        if self.entry is None:
            return _("%(fault)s It is %(subject)s.") % {"fault": self.fault.value, "subject": self.subject}
        facts = {"fault": self.fault.value, "subject": self.subject, "number": self.entry}
        return _("%(fault)s It is %(subject)s, of entry %(number)s.") % facts


def check_all() -> Iterator[tuple[int, Finding | None]]:
    """Checks a step at a time. Yields the number of messages checked so far, and the step's first finding."""
    count = 0
    for ids in key_batches(Message.objects.all(), AT_ONCE):
        count += len(ids)
        yield count, confirmed(partial(altered_messages, ids))
    for numbers in key_batches(message_entries(), AT_ONCE):
        yield count, confirmed(partial(removed_messages, message_entries().filter(number__in=numbers)))
    for ids in key_batches(attachments(), 10):
        yield count, next(altered_attachments(ids), None)
    for ids in key_batches(Batch.objects.all(), AT_ONCE):
        yield count, confirmed(partial(altered_contexts, ids))


def confirmed(find: Callable[[], Iterator[Finding]]) -> Finding | None:
    return next(iter(all_confirmed(find)), None)


def all_confirmed(find: Callable[[], Iterator[Finding]]) -> list[Finding]:
    """The findings that still hold when they are looked for again.

    A response may have ended, or a purge have run, between two readings. Under the record's lock, neither can.
    """
    if not any(find()):
        return []
    with writing():
        chain.lock()
        return list(find())


def message_entries() -> QuerySet[Entry]:
    """The cast keeps the planner off the index of actions, with which each step would sort them all."""
    return Entry.objects.filter(In(Cast("action", TextField()), ACTIONS), erased_by=None)


def attachments() -> QuerySet[File]:
    return File.objects.filter(Exists(Message.files.through.objects.filter(file=OuterRef("pk"))))


def entries_about(ids: Collection[UUID]) -> defaultdict[str, list[Entry]]:
    """These messages' entries, by subject.

    It finds them by that alone, since the index of actions would have the database read them all.
    """
    entries = Entry.objects.filter(subject__in=[f"message:{pk}" for pk in ids], erased_by=None).defer("at")
    begun = Entry.objects.filter(action=COVER_BEGINS).order_by("number").values_list("number", flat=True).first() or 0
    found = defaultdict[str, list[Entry]](list)
    for entry in sorted(entries, key=lambda each: each.number):
        if entry.action in ACTIONS and (entry.action != FOUND or entry.number < begun):
            found[entry.subject].append(entry)
    return found


def altered_messages(ids: Collection[UUID]) -> Iterator[Finding]:
    """A message has one entry. If someone has had the server give it another, it must agree with both."""
    entries, attached = entries_about(ids), fingerprints.attachments_of(ids)
    places = Message.objects.filter(pk__in=ids).values_list("pk", "conversation", "conversation__user", "parent")
    rows, drafts = fingerprints_of(ids, attached), set(being_written(ids))
    for pk, conversation_id, owner_id, parent_id in places:
        if not entries[subject := f"message:{pk}"] and pk not in drafts:
            yield Finding(Fault.INSERTED, subject, conversation_id)
        for entry in entries[subject]:
            content = content_of(entry)
            if (entry.conversation, content.get("parent")) != (str(conversation_id), parent_id and str(parent_id)):
                yield Finding(Fault.MOVED, subject, conversation_id, entry.number)
            elif pk not in rows or content.get("row") != rows[pk]:
                yield Finding(Fault.REWRITTEN, subject, conversation_id, entry.number)
            elif entry.owner != owner_id:
                yield Finding(Fault.OWNER, f"conversation:{conversation_id}", conversation_id, entry.number)


def content_of(entry: Entry) -> dict[str, Any]:
    """An entry's content, which is empty if it cannot be read.

    A transcript is shown whether or not the record itself is intact.
    """
    with suppress(*UNREADABLE):
        return dict(json.loads(entry.content))
    return {}


def fingerprints_of(ids: Collection[UUID], attached: defaultdict[UUID, list[File]]) -> dict[UUID, str]:
    """These messages' fingerprints. A row that cannot be read has none."""
    try:
        rows = Message.objects.filter(pk__in=ids).defer("sealed")
        return {row.id: fingerprints.fingerprint(row, attached[row.id]) for row in rows}
    except UNREADABLE:
        if len(ids) == 1:
            return {}
        return {pk: row for each in ids for pk, row in fingerprints_of([each], attached).items()}


def being_written(ids: Collection[UUID]) -> QuerySet[Message, UUID]:
    """The responses that get their entry when they end: each is the last message of a turn that runs."""
    running = Turn.objects.filter(pk=OuterRef("turn"), state=TurnState.RUNNING, conversation__leaf=OuterRef("pk"))
    drafts = Message.objects.filter(pk__in=ids, role=Message.Role.ASSISTANT, status=Message.Status.STREAMING)
    return drafts.filter(Exists(running)).values_list("pk", flat=True)


def removed_messages(entries: QuerySet[Entry]) -> Iterator[Finding]:
    """A purge erases a message's entry as it deletes the message."""
    told = list(entries.order_by("number").values_list("subject", "conversation", "number"))
    ids = [UUID(subject.removeprefix("message:")) for subject, _conversation, _number in told]
    places = dict(Message.objects.filter(pk__in=ids).values_list("pk", "conversation"))
    for pk, (subject, conversation, number) in zip(ids, told, strict=True):
        if str(places.get(pk)) != conversation:
            yield Finding(Fault.MOVED if pk in places else Fault.REMOVED, subject, UUID(conversation), number)


def altered_attachments(ids: Collection[UUID]) -> Iterator[Finding]:
    """Those whose bytes no longer have the digest that their messages' fingerprints cover. It reads one at a time."""
    for pk in ids:
        with suppress(ObjectDoesNotExist, *UNREADABLE):
            if files.digest_of(file := File.objects.get(pk=pk)) == file.digest:
                continue
        for conversation_id in File.objects.filter(pk=pk).values_list("conversation", flat=True):  # unless just purged
            yield Finding(Fault.ATTACHMENT, f"file:{pk}", conversation_id)


def altered_contexts(batch_ids: Collection[UUID]) -> Iterator[Finding]:
    """The first entry of each call that came with its batch has the context's digest, unless it is older than that."""
    one_call = dict(ToolCall.objects.filter(batch__in=batch_ids, parent=None).order_by().values_list("batch", "pk"))
    entries = Entry.objects.filter(subject__in=[f"call:{pk}" for pk in one_call.values()]).only("subject", "content")
    first = {entry.subject: entry for entry in sorted(entries, key=lambda each: -each.number)}
    for batch in Batch.objects.filter(pk__in=one_call).only("conversation_id", *CONTEXT):
        entry = first.get(f"call:{one_call[batch.id]}")
        if entry and content_of(entry).get("context", batch.context_digest) != batch.context_digest:
            yield Finding(Fault.CONTEXT, str(batch), batch.conversation_id, entry.number)


@transaction.atomic
def enter_earlier_messages() -> None:
    """Gives each message that an earlier version stored its entry. The record itself says whether that is done."""
    if Entry.objects.filter(action=COVER_BEGINS).exists():
        return
    chain.lock()
    for [pk] in key_batches(File.objects.filter(kind=File.Kind.ATTACHMENT, digest=""), 1):
        with suppress(ObjectDoesNotExist, *UNREADABLE):  # it is then named by each verification
            File.objects.filter(pk=pk).update(digest=files.digest_of(File.objects.get(pk=pk)))
    count = 0
    for ids in key_batches(Message.objects.exclude(status=Message.Status.STREAMING), AT_ONCE):
        if acts := acts_for_earlier(ids):
            chain.record_all(acts)
        count += len(acts)
    chain.record(chain.SYSTEM, COVER_BEGINS, "record", earlier_messages=count)


def acts_for_earlier(ids: list[UUID]) -> list[chain.Act]:
    """Entries for messages that the record has none of.

    A row that cannot be read gets none, and must not keep the server from starting.
    """
    try:
        attached, rows = fingerprints.attachments_of(ids), Message.objects.filter(pk__in=ids)
        owners = dict(rows.values_list("pk", "conversation__user"))
        return [fingerprints.act_of(FOUND, row, attached[row.id], owners[row.id]) for row in rows.defer("sealed")]
    except UNREADABLE:
        return [act for pk in ids for act in acts_for_earlier([pk])] if len(ids) > 1 else []
