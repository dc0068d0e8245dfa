"""Compares one page of a transcript with the record's entries. Whether those are intact is Verify's question."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, islice
from uuid import UUID

from django.db.models import Q

from chatapp.audit.models import Entry
from chatapp.calls.models import Batch
from chatapp.conversations import fingerprints
from chatapp.review import message_integrity as integrity
from chatapp.review.message_integrity import Fault, Finding
from chatapp.review.unreadable import UNREADABLE

ATTACHMENT_BYTES = 20 * 2**20  # that one page reads again, the smallest files first. Verify reads them all.
MISSING_SHOWN = 20


@dataclass
class Checks:
    of_conversation: list[Finding] = field(default_factory=list)
    of_messages: defaultdict[UUID, list[Finding]] = field(default_factory=lambda: defaultdict(list))
    earlier: set[UUID] = field(default_factory=set)  # the messages that were entered at the upgrade

    @property
    def disagrees(self) -> bool:
        return bool(self.of_conversation) or any(self.of_messages.values())


def check(conversation_id: UUID, ids: list[UUID]) -> Checks:
    """`ids` are the page's messages. Those that are missing are looked for in the whole conversation."""
    checks, by_subject = Checks(), {f"message:{pk}": pk for pk in ids}
    checks.of_conversation = integrity.all_confirmed(partial(missing_from, conversation_id))
    findings = integrity.all_confirmed(partial(integrity.altered_messages, ids))
    checks.of_conversation += [each for each in findings if each.fault is Fault.OWNER][:1]
    for finding in (each for each in findings if each.fault is not Fault.OWNER):
        checks.of_messages[by_subject[finding.subject]].append(finding)
    for message_id, finding in [*altered_attachments(ids), *altered_contexts(conversation_id, ids)]:
        checks.of_messages[message_id].append(finding)
    for subject, entries in integrity.entries_about(ids).items():
        if entries[0].action == fingerprints.FOUND:
            checks.earlier.add(by_subject[subject])
    return checks


def missing_from(conversation_id: UUID) -> Iterator[Finding]:
    entries = Entry.objects.filter(conversation=str(conversation_id), subject__startswith="message:", erased_by=None)
    with suppress(*UNREADABLE):  # an entry has been altered, which Verify names
        yield from islice(integrity.removed_messages(entries), MISSING_SHOWN)


def altered_attachments(ids: list[UUID]) -> Iterator[tuple[UUID, Finding]]:
    pairs = [(pk, file) for pk, files in fingerprints.attachments_of(ids).items() for file in files]
    pairs.sort(key=lambda pair: pair[1].size)
    for (message_id, file), total in zip(pairs, accumulate(file.size for _pk, file in pairs), strict=True):
        if total <= ATTACHMENT_BYTES:
            yield from ((message_id, finding) for finding in integrity.altered_attachments([file.id]))


def altered_contexts(conversation_id: UUID, ids: list[UUID]) -> Iterator[tuple[UUID, Finding]]:
    """A batch has its reply's id, and an undo's has that as its root."""
    batches = Batch.objects.filter(Q(pk__in=ids) | Q(root__in=ids, origin="undo"), conversation_id=conversation_id)
    replies = {pk: root or pk for pk, root in batches.values_list("pk", "root")}
    for finding in integrity.all_confirmed(partial(integrity.altered_contexts, list(replies))):
        yield replies[UUID(finding.subject.removeprefix("batch:"))], finding
