"""Whether anyone has altered the record, a tool call or message that it tells of, or a passkey's signature.

It reads a batch at a time.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.db.models import Max, QuerySet, prefetch_related_objects
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.accounts.models import Group
from chatapp.audit import chain, checkpoints
from chatapp.audit.models import Entry, Head
from chatapp.calls.deciding import assertions
from chatapp.calls.models import Approval, Assertion, CallStatus, ToolCall
from chatapp.calls.models.calls import digest_of
from chatapp.common.errors import Invalid
from chatapp.common.phrases import say
from chatapp.conversations.models import Message
from chatapp.db.paging import key_batches
from chatapp.db.unreadable import UNREADABLE
from chatapp.review.unreadable import as_stored
from chatapp.review.verification import message_integrity
from evidence import heads
from evidence.entries import leaf_of
from evidence.errors import Unproven
from evidence.heads import RESTORED, KnownHead
from evidence.tree import Tree, subtrees

BATCH, CALLS_A_BATCH, SIGNATURES_A_BATCH = 2000, 250, 500
ASSERTIONS_AT_ONCE = 20  # a statement that names 1,000 calls has 100 KB
# The entries that hold a fingerprint.
STEPS = {
    f"call.{step}" for step in (*CallStatus.values, "settled", "previewed", "commented", "undone", "asked", "answered")
}


class Broken(Exception):
    """Its message names the first fault. `entry`, or else `conversation`, is where to look at it."""

    def __init__(self, message: str, entry: int | None = None, conversation: UUID | None = None) -> None:
        super().__init__(message)
        self.entry, self.conversation = entry, conversation


@dataclass(frozen=True)
class Verified:
    entries: int
    calls: int
    share: float
    signatures: int = 0  # those with a passkey
    messages: int = 0


class CallState(NamedTuple):
    """What a call's entries say of it, and so what its row must say."""

    fingerprint: str
    latest_undo: str | None
    outlived: bool


class Decided(NamedTuple):
    """What gives a decision its force, and is in its own entry but in no fingerprint."""

    stage: str
    group_name: str
    digest: str
    group_id: int | None  # the entries of release 0.1.0 have none


def export_head() -> str:
    size, note = checkpoints.current()
    return json.dumps({"number": size, "checkpoint": note, "exported_at": timezone.now().isoformat()}) + "\n"


def read_head(data: bytes) -> KnownHead:
    try:
        return heads.read_head(data)
    except Unproven as error:
        raise Invalid(say(error.phrase)) from None


def verify(known: KnownHead | None = None) -> Iterator[Verified]:
    """Raises Broken. Entries that are added meanwhile are left for the next time."""
    last = Entry.objects.aggregate(last=Max("number", default=0))["last"]
    head = stored_head()
    total, entries = max(1, max(head.number, last) + ToolCall.objects.count() + with_passkey().count()), 0
    total, signatures = total + Message.objects.count(), 0
    for entries in check_tree(head, max(head.number, last), known):
        yield Verified(entries, 0, entries / total)
    for calls in check_calls():
        yield Verified(entries, calls, min(1, (entries + calls) / total))
    for signatures in check_assertions():
        yield Verified(entries, calls, min(1, (entries + calls + signatures) / total), signatures)
    for messages, finding in message_integrity.check_all():
        if finding:
            raise Broken(str(finding), finding.entry, finding.conversation)
        yield Verified(entries, calls, min(1, (entries + calls + signatures + messages) / total), signatures, messages)


def stored_head() -> Head:
    if not (head := Head.objects.first()):
        raise Broken(_("The head of the record is missing."))
    return head


def check_tree(head: Head, last: int, known: KnownHead | None) -> Iterator[int]:
    key, tree, mac = key_of(head), Tree(), ""
    known_root = root_in(known.checkpoint) if known and known.checkpoint else None
    for batch in batches(last):
        for entry in batch:
            take_in(tree, entry, head, key)
            if known and known.mac and entry.number <= known.number:
                mac = chain.mac_of(entry, mac, key)
            if known and entry.number == known.number and tree.root != known_root and mac != (known.mac or None):
                words = _("Entry %(number)s is not the one in the exported head.") % {"number": entry.number}
                raise after_restore(Broken(words, entry.number))
        check_calls_exist(batch)
        yield tree.size
    if tree.size < head.number:
        raise missing(tree.size + 1)
    if known and tree.size < known.number:
        raise after_restore(missing(tree.size + 1))
    check_end(tree, chain.sealed_tree(head, key))


def batches(last: int) -> Iterator[list[Entry]]:
    """The entries up to this one, in order. Raises Broken at one that cannot be read."""
    rest = entries = Entry.objects.filter(number__lte=last).order_by("number")
    while batch := next_batch(rest):
        yield batch
        rest = entries.filter(number__gt=batch[-1].number)


def take_in(tree: Tree, entry: Entry, head: Head, key: str) -> None:
    """Appends the entry to the tree, if it is the next and agrees with its stored hashes."""
    if entry.number > tree.size + 1:
        raise missing(tree.size + 1)
    if not (tree.size < entry.number <= head.number and entry.at and chain.is_whole(entry, key)):
        raise altered(entry.number)
    if not entry.nodes and not head.seal:  # it was appended to a head that had been tampered with
        raise altered_end(tree.size)
    if entry.nodes != chain.pack(tree.append(leaf_of(entry))):
        raise altered(entry.number)


def check_end(found: Tree, sealed: Tree | None) -> None:
    """Anyone can compute hashes, so an edit may agree with those beside it. It cannot agree with the sealed head."""
    if not sealed:
        raise altered_end(found.size)
    for part, ours, theirs in zip(subtrees(0, found.size), sealed.frontier, found.frontier, strict=True):
        if ours != theirs:
            first, words = part.last - 2**part.height + 1, _("One of the entries %(first)s to %(last)s was altered.")
            raise Broken(words % {"first": first, "last": part.last}, first) if part.height else altered(first)


def root_in(note: str) -> bytes:
    try:
        return checkpoints.signer().key.checkpoint(note).root
    except Unproven as error:
        raise Broken(say(error.phrase) or "") from None


def after_restore(fault: Broken) -> Broken:
    """Adds a likely cause of a fork."""
    if not (restore := Entry.objects.filter(action=RESTORED).order_by("number").last()):
        return fault
    return Broken(f"{fault} {say(heads.restored_at(restore.number))}", fault.entry)


def altered_end(count: int) -> Broken:
    return Broken(_("The record's end was altered, at or before entry %(n)s.") % {"n": count + 1}, count or None)


def key_of(head: Head) -> str:
    try:
        return chain.key_of(head)
    except (ImproperlyConfigured, *UNREADABLE):
        raise Broken(_("Its key was altered, or the secret key is not the one that it was made with.")) from None


def next_batch(rest: QuerySet[Entry]) -> list[Entry]:
    """The next entries.

    One entry that cannot be read spoils its batch. Those before it come alone, since the first fault is named.
    """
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
    """The fault of a missing entry. It points at the last entry before the gap."""
    return Broken(_("Entry %(number)s is missing.") % {"number": number}, number - 1 or None)


def check_calls_exist(batch: list[Entry]) -> None:
    """A purge erases a call's entries as it deletes the call. One may have done so since the batch was read."""
    told = {UUID(each.subject[5:]): each.number for each in batch if each.action in STEPS and not each.erased_by}
    gone = told.keys() - set(ToolCall.objects.filter(pk__in=told).values_list("pk", flat=True))
    if entry := Entry.objects.filter(number__in=[told[pk] for pk in gone], erased_by=None).order_by("number").first():
        words = _("The tool call of entry %(number)s has been deleted: %(call)s.")
        raise Broken(words % {"number": entry.number, "call": entry.subject}, entry.number)


def check_calls() -> Iterator[int]:
    count = 0
    for ids in key_batches(ToolCall.objects.all(), CALLS_A_BATCH):
        if disagreement(ids):
            with transaction.atomic():
                chain.lock()  # a call may have moved on between the two readings, and now none can
                if fault := disagreement(ids):
                    raise fault
        count += len(ids)
        yield count
    yield count


def disagreement(ids: list[UUID]) -> Broken | None:
    for call, number in disagreeing_calls(ids):
        if number is None:
            conversation = as_stored(ToolCall, UUID(call[5:]), ["conversation"])["conversation"]
            return Broken(_("The record has no entry for %(call)s.") % {"call": call}, None, conversation)
        words = _("Entry %(number)s no longer agrees with its row, %(call)s.")
        return Broken(words % {"number": number, "call": call}, number)
    return None


def disagreeing_calls(ids: list[UUID]) -> Iterator[tuple[str, int | None]]:
    """Each as its subject, and the number of its latest entry if it has one."""
    entries = Entry.objects.filter(subject__in=[f"call:{pk}" for pk in ids]).order_by("number")
    latest, undos, outlived = {}, {}, set()
    decided = defaultdict[str, dict[int, Decided]](dict)
    for subject, action, number, content in entries.values_list("subject", "action", "number", "content"):
        if action in STEPS:
            latest[subject] = number, content
        elif action == "call.decided":
            facts = json.loads(content)
            decided[subject][number] = Decided(
                facts["stage"], facts["group"] or "", facts["digest"], facts.get("group_id")
            )
        elif action == "call.undo_asked":
            undos[subject] = json.loads(content)["undo"]
        elif action == "call.outlived":
            outlived.add(subject)
    rows, groups = stored_decisions(ids), set(Group.objects.values_list("pk", flat=True))
    for call, state in states(ids).items():
        if call not in latest:
            yield call, None
            continue
        number, content = latest[call]
        if state != CallState(json.loads(content)["row"], undos.get(call), call in outlived):
            yield call, number
        elif unmatched := first_unmatched(decided[call], rows[call], groups):
            yield call, unmatched


def stored_decisions(ids: list[UUID]) -> dict[str, list[Decided]]:
    """These calls' decisions as their rows have them, by the call's subject."""
    columns = ("call", "stage", "signed_for", "group", "arguments_digest", "definition_digest", "preview_digest")
    found = defaultdict[str, list[Decided]](list)
    for call, stage, name, group_id, *digests in Approval.objects.filter(call__in=ids).values_list(*columns):
        found[f"call:{call}"].append(Decided(stage, name, digest_of(*digests), group_id))
    return found


def first_unmatched(entries: dict[int, Decided], rows: list[Decided], groups: set[int]) -> int | None:
    """The number of an entry that no row agrees with. Deleting a group takes its id off the rows."""
    left = list(rows)
    for number, told in entries.items():
        wanted = told if told.group_id in groups else told._replace(group_id=None)
        is_early = told.group_name and not told.group_id
        row = next((row for row in left if wanted == (row._replace(group_id=None) if is_early else row)), None)
        if not row:
            return number
        left.remove(row)
    return None


def states(ids: list[UUID]) -> dict[str, CallState | None]:
    """Each call's state as its row has it, by subject.

    It is None if the row cannot be read, or its reply is gone or names another request.
    """
    try:
        found = ToolCall.objects.filter(pk__in=ids).select_related("batch").prefetch_related("approvals")
        calls = list(
            found.only(*(field.name for field in ToolCall._meta.fields), "batch__request_digest", "batch__root")
        )
        prefetch_related_objects([call for call in calls if call.comment_count], "comments")
        replies = Message.objects.filter(pk__in={call.batch_id for call in calls})
        stored = set(replies.values_list("conversation", "batch", "prefix"))
        return {
            str(call): CallState(call.fingerprint(), f"call:{call.undo_id}" if call.undo_id else None, call.outlived)
            if not call.conversation_id
            or call.batch.root_id
            or (call.conversation_id, call.batch_id, call.batch.request_digest) in stored
            else None
            for call in calls
        }
    except UNREADABLE:
        if len(ids) == 1:
            return {f"call:{ids[0]}": None}
        return {call: state for pk in ids for call, state in states([pk]).items()}


def with_passkey() -> QuerySet[Approval]:
    columns = ("call", "user", "assertion", "arguments_digest", "definition_digest", "preview_digest")
    return Approval.objects.filter(assertion__isnull=False).only(*columns)


def check_assertions() -> Iterator[int]:
    """Checks each passkey's signature, in the order of signing, and yields how many are done.

    An assertion has its own public key, so its passkey need no longer exist.
    """
    signatures, last, count = with_passkey().order_by("pk"), 0, 0
    while batch := list(signatures.filter(pk__gt=last)[:SIGNATURES_A_BATCH]):
        proven = proven_among(batch)
        for signature in batch:
            if signature.pk not in proven and signatures.filter(pk=signature.pk).exists():  # unless just purged
                raise unproven(signature)
        last, count = batch[-1].pk, count + len(batch)
        yield count


def proven_among(signatures: list[Approval]) -> set[int]:
    """The ids of those whose assertion is there, is genuine, and covers them."""
    citing, proven = defaultdict[str | None, list[Approval]](list), set[int]()
    for signature in signatures:
        citing[signature.assertion_id].append(signature)
    for assertion in Assertion.objects.filter(pk__in=citing).iterator(ASSERTIONS_AT_ONCE):
        with suppress(*UNREADABLE):
            if assertions.is_genuine(assertion):
                statement = json.loads(assertion.statement)
                own = (each for each in citing[assertion.pk] if each.user_id == assertion.user_id)
                proven.update(each.pk for each in own if assertions.covers(statement, each))
    return proven


def unproven(signature: Approval) -> Broken:
    """The fault of a signature that its assertion does not prove. It points at the entry of the decision."""
    call, assertion = f"call:{signature.call_id}", str(signature.assertion_id)
    decided = Entry.objects.filter(subject=call, action="call.decided", content__contains=assertion)
    words = _("The passkey's assertion %(assertion)s is missing, was altered, or does not sign %(call)s.")
    number = decided.order_by("number").values_list("number", flat=True).first()
    return Broken(words % {"assertion": assertion, "call": call}, number)


def intact(progress: Verified) -> str:
    sentence = _("The audit record is intact. Entries: %(entries)s. Tool calls: %(calls)s.") % vars(progress)
    signatures = _("Signatures with a passkey: %(signatures)s.") % vars(progress)
    messages = _("Messages: %(messages)s.") % vars(progress)
    return " ".join([sentence, *[messages] * bool(progress.messages), *[signatures] * bool(progress.signatures)])
