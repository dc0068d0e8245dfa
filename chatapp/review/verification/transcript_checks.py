"""Compares one page of a transcript with the record's entries. Whether those are intact is Verify's question."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, islice
from operator import itemgetter
from uuid import UUID

from django.db.models import Q

from chatapp.audit.models import Entry
from chatapp.calls.models import Batch, ToolCall
from chatapp.conversations import fingerprints
from chatapp.db.unreadable import UNREADABLE
from chatapp.review.verification import message_integrity as integrity
from chatapp.review.verification.integrity import STEPS, disagreeing_calls, proven_among, with_passkey
from chatapp.review.verification.message_integrity import Fault, Finding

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


def check(conversation_id: UUID, ids: list[UUID], calls: dict[UUID, UUID]) -> Checks:
    """`ids` are the page's messages, and `calls` has the message of each call that it shows.

    What is missing is looked for in the whole conversation.
    """
    checks, by_subject = Checks(), {f"message:{pk}": pk for pk in ids}
    checks.of_conversation = integrity.all_confirmed(partial(missing_from, conversation_id))
    findings = integrity.all_confirmed(partial(integrity.altered_messages, ids))
    checks.of_conversation += [each for each in findings if each.fault is Fault.OWNER][:1]
    for finding in (each for each in findings if each.fault is not Fault.OWNER):
        checks.of_messages[by_subject[finding.subject]].append(finding)
    for message_id, finding in [*altered_attachments(ids), *altered_contexts(conversation_id, ids)]:
        checks.of_messages[message_id].append(finding)
    for finding in check_calls(list(calls)):
        checks.of_messages[calls[UUID(finding.subject.removeprefix("call:"))]].append(finding)
    for subject, entries in integrity.entries_about(ids).items():
        if entries[0].action == fingerprints.FOUND:
            checks.earlier.add(by_subject[subject])
    return checks


def missing_from(conversation_id: UUID) -> Iterator[Finding]:
    entries = Entry.objects.filter(conversation=str(conversation_id), subject__startswith="message:", erased_by=None)
    with suppress(*UNREADABLE):  # an entry has been altered, which Verify names
        yield from islice(integrity.removed_messages(entries), MISSING_SHOWN)
    steps = Entry.objects.filter(conversation=str(conversation_id), subject__startswith="call:", erased_by=None)
    told = steps.values_list("subject", "action", "number")
    latest = {subject: number for subject, action, number in sorted(told, key=itemgetter(2)) if action in STEPS}
    stored = {
        f"call:{pk}" for pk in ToolCall.objects.filter(conversation_id=conversation_id).values_list("pk", flat=True)
    }
    for subject in islice((each for each in latest if each not in stored), MISSING_SHOWN):
        yield Finding(Fault.CALL_REMOVED, subject, conversation_id, latest[subject])


def check_calls(ids: list[UUID]) -> list[Finding]:
    return integrity.all_confirmed(partial(altered_calls, ids)) if ids else []


def altered_calls(ids: list[UUID]) -> Iterator[Finding]:
    with suppress(*UNREADABLE):  # an entry has been altered, which Verify names
        yield from (Finding(Fault.CALL, call, None, number) for call, number in disagreeing_calls(ids))
    with suppress(*UNREADABLE):
        proven = proven_among(signatures := list(with_passkey().filter(call__in=ids)))
        for call_id in sorted({each.call_id for each in signatures if each.pk not in proven}):
            yield Finding(Fault.SIGNATURE, f"call:{call_id}", None)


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
