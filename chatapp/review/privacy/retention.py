"""Purges what has been unused for longer than the installation keeps, or is one user's, and previews both."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.tools.arguments import digest
from chatapp.accounts import sessions
from chatapp.accounts.models import Delegation, User
from chatapp.audit import chain
from chatapp.audit.changes import acting_as, current_actor
from chatapp.audit.models import Entry
from chatapp.audit.versions import current_config
from chatapp.calls.locking import lock_batches
from chatapp.calls.models import (
    OPEN,
    Approval,
    Assertion,
    Batch,
    Comment,
    StandingApproval,
    ToolCall,
)
from chatapp.catalog import cached
from chatapp.catalog.models import Settings
from chatapp.catalog.models.providers import Failure
from chatapp.conversations import search
from chatapp.conversations.models import LIVE, Conversation, File, Message, SearchEntry, Share, Turn, Version
from chatapp.conversations.storage import files
from chatapp.db.transactions import writing
from chatapp.permissions.models import Rule
from chatapp.review.findings import AWAITS_SETTLING
from chatapp.review.models import Hold, has_held_act, held_users, is_held

CONVERSATIONS_AT_ONCE = 20  # so that no transaction holds up the chat for long
BATCHES_AT_ONCE = 200  # of no conversation. Each has one call, and a client can make many.
ENTRIES_AT_ONCE = 1000
PURGE_RECORDS = ["retention.purged", "user.erased"]  # the entries that say why others were erased, and so stay


class Exemption(Enum):
    """Why a conversation stays although it is due."""

    HELD = gettext_lazy("On hold, or with a call that someone on hold has decided or commented on")
    UNSETTLED = gettext_lazy("With a call whose unknown outcome has not been settled")
    LIVE = gettext_lazy("With a turn under way, or a call that waits")
    COUNTED = gettext_lazy("With a call that a rule's total still counts")


@dataclass(frozen=True)
class Selection:
    """What one purge takes. Its preview counts these very queries."""

    why: str
    candidates: QuerySet[Conversation]
    exemptions: dict[Exemption, Q]
    batches: QuerySet[Batch]  # of calls that belong to no conversation
    entries: QuerySet[Entry]  # besides those of the conversations and calls
    unsent_files: QuerySet[File]

    @property
    def conversations(self) -> QuerySet[Conversation]:
        return self.candidates.filter(*(~condition for condition in self.exemptions.values()))


@dataclass(frozen=True)
class PurgePreview:
    conversations: int
    messages: int
    calls: int
    files: int
    entries: int
    exempt: dict[Exemption, int]  # each conversation counts once, under its first reason
    digest: str  # of what would go; a confirmation carries it back

    def sentence(self) -> str:
        words = _(
            "Retention would now purge, for good: conversations %(conversations)s, messages %(messages)s, "
            "tool calls %(calls)s, files %(files)s."
        )
        return words % vars(self)


def live_turns() -> QuerySet[Turn]:
    return Turn.objects.filter(state__in=LIVE)


def cutoff(days: int) -> datetime:
    """The time before which data is due. It is a midnight, so that there is work once a day."""
    return timezone.now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days)


def has_unsettled_call() -> Q:
    return Q(pk__in=ToolCall.objects.filter(AWAITS_SETTLING).exclude(conversation_id=None).values("conversation_id"))


def has_open_call() -> Q:
    return Q(pk__in=ToolCall.objects.filter(status__in=OPEN).exclude(conversation_id=None).values("conversation_id"))


def counted_calls() -> QuerySet[ToolCall]:
    """The calls that a rule's total still counts. They stay for as long as it looks back."""
    tools, by_window = list(cached.tools(current_config()).values()), defaultdict[timedelta, set[int]](set)
    for rule in (rule for rule in Rule.objects.select_related("toolset") if rule.window):
        by_window[rule.window] |= {rule.tool_id} if rule.tool_id else {tool.pk for tool in tools if rule.covers(tool)}
    windows = [Q(tool__in=ids, started_at__gt=timezone.now() - window) for window, ids in by_window.items() if ids]
    return ToolCall.objects.filter(Q(*windows, Q(pk=None), _connector=Q.OR))


def lone_calls() -> QuerySet[ToolCall]:
    return ToolCall.objects.filter(conversation_id=None)


def lone_batches(staying: QuerySet[ToolCall], holds: QuerySet[Hold] | None = None) -> QuerySet[Batch]:
    """Those of no conversation, unless they have one of these calls, or would be exempt as a conversation would."""
    staying |= lone_calls().filter(AWAITS_SETTLING | has_held_act(holds))
    stays = Q(Exists(staying.filter(batch=OuterRef("pk")))) | Q(Exists(staying.filter(batch__root=OuterRef("pk"))))
    batches = Batch.objects.filter(~stays, conversation_id=None, root=None)  # their previews and undos go with them
    return batches.exclude(user__in=held_users(holds))


def erasable_entries(holds: QuerySet[Hold] | None = None) -> QuerySet[Entry]:
    """Those that belong to no conversation or call, and still have their content."""
    entries = Entry.objects.filter(conversation="", erased_by=None).exclude(action__in=PURGE_RECORDS)
    return entries.exclude(subject__startswith="call:").exclude(owner__in=held_users(holds))


def older_than(days: int, holds: QuerySet[Hold] | None = None) -> Selection:
    """What has not been used for so long. With `holds`, as if they were the only ones."""
    due, counted = cutoff(days), counted_calls()
    unused = Conversation.objects.filter(Q(last_use__at__lt=due) | Q(last_use=None), updated_at__lt=due)
    exemptions = {
        Exemption.HELD: is_held(holds),
        Exemption.UNSETTLED: has_unsettled_call(),
        Exemption.LIVE: Q(pk__in=live_turns().values("conversation")) | has_open_call(),
        Exemption.COUNTED: Q(Exists(counted.filter(conversation_id=OuterRef("pk")))),
    }
    commented = Q(pk__in=Comment.objects.filter(created_at__gte=due).values("call"))
    in_use = Q(finished_at=None) | Q(finished_at__gte=due) | Q(settled_at__gte=due) | commented
    batches = lone_batches(counted | lone_calls().filter(in_use), holds)
    entries = erasable_entries(holds).filter(at__lt=due)
    return Selection(f"older than {days} days", unused, exemptions, batches, entries, File.objects.none())


def freed_by(hold: Hold) -> Selection:
    """What is past the days to keep, and stays only because of this hold."""
    if not (days := Settings.objects.get().retention_days):
        return Selection(
            "", Conversation.objects.none(), {}, Batch.objects.none(), Entry.objects.none(), File.objects.none()
        )
    this, due = Hold.objects.filter(pk=hold.pk), older_than(days, Hold.objects.exclude(pk=hold.pk))
    roots = lone_calls().filter(has_held_act(this)).values(root=Coalesce("batch__root", "batch"))
    batches = due.batches.filter(Q(user__in=held_users(this)) | Q(pk__in=roots))
    entries = due.entries.filter(owner__in=held_users(this))
    return replace(due, candidates=due.candidates.filter(is_held(this)), batches=batches, entries=entries)


def belonging_to(user: User) -> Selection:
    """Selects all of one user's data. A turn under way exempts nothing, since erasing stops it first."""
    exemptions = {Exemption.HELD: is_held(), Exemption.UNSETTLED: has_unsettled_call()}
    batches = lone_batches(ToolCall.objects.none()).filter(user=user)
    entries, unsent = erasable_entries().filter(owner=user.pk), user.file_set.filter(conversation=None, call=None)
    return Selection(f"erasure of user:{user.pk}", user.conversation_set.all(), exemptions, batches, entries, unsent)


def preview(selection: Selection) -> PurgePreview:
    to_purge = selection.conversations
    messages, files = (each.objects.filter(conversation__in=to_purge).count() for each in (Message, File))
    calls = sum(
        ToolCall.objects.filter(each).count()
        for each in (
            Q(conversation_id__in=to_purge.values("pk")),
            Q(batch__in=selection.batches),
            Q(batch__root__in=selection.batches),
        )
    )
    ids = sorted(pk.hex for pk in to_purge.values_list("pk", flat=True))
    files += File.objects.filter(
        Q(call__batch__in=selection.batches) | Q(call__batch__root__in=selection.batches)
    ).count()
    counts = (len(ids), messages, calls, files + selection.unsent_files.count(), selection.entries.count())
    return PurgePreview(*counts, count_exempt(selection), digest([selection.why, ids, counts]))


def count_exempt(selection: Selection) -> dict[Exemption, int]:
    counts, rest = {}, selection.candidates
    for reason, condition in selection.exemptions.items():
        if count := rest.filter(condition).count():
            counts[reason], rest = count, rest.filter(~condition)
    return counts


def enforce() -> None:
    """The setting is read for each batch, so turning it off stops a purge that has begun."""
    sessions.forget_ended()
    purged = False
    with acting_as(lambda: chain.SYSTEM):
        while (days := Settings.objects.get().retention_days) and purge_some(older_than(days)):
            purged = True
        if days and lapsed_standing(days).delete()[0]:
            purged = True
        if days:
            unheld_delegations().filter(last_day__lt=cutoff(days).date()).delete()
    if days:
        Failure.objects.filter(at__lt=cutoff(days)).delete()  # a provider's error can quote a conversation
    if purged:
        search.compact()


def lapsed_standing(days: int) -> QuerySet[StandingApproval]:
    """The standing approvals of no conversation that expired over `days` ago.

    One that holds in all conversations goes with none of them, and it may have a call's arguments.
    """
    return StandingApproval.objects.filter(conversation_id=None, expires_at__lt=cutoff(days)).exclude(
        user__in=held_users()
    )


def unheld_delegations() -> QuerySet[Delegation]:
    """A delegation is the data of both the signer and the delegate."""
    return Delegation.objects.exclude(user__in=held_users()).exclude(delegate__in=held_users())


def purge_some(selection: Selection) -> bool:
    """Says whether there was anything to purge."""
    if ids := list(selection.conversations.values_list("pk", flat=True)[:CONVERSATIONS_AT_ONCE]):
        with transaction.atomic():
            list(Conversation.objects.select_for_update(no_key=True).filter(pk__in=ids).order_by("pk").values("pk"))
            chain.lock()  # now nobody can write to them, or place a hold
            purge(list(selection.conversations.filter(pk__in=ids).values_list("pk", flat=True)), selection.why)
        return True
    if ids := list(selection.batches.values_list("pk", flat=True)[:BATCHES_AT_ONCE]):
        with transaction.atomic():
            lock_batches(set(ids))
            chain.lock()
            purge_batches(list(selection.batches.filter(pk__in=ids).values_list("pk", flat=True)), selection.why)
        return True
    if numbers := list(selection.entries.values_list("number", flat=True)[:ENTRIES_AT_ONCE]):
        with transaction.atomic():
            act = chain.record(current_actor.get()(), "retention.purged", selection.why, entries=len(numbers))
            chain.erase(selection.entries.filter(number__in=numbers), act)
    return bool(numbers)


def drop_unsent() -> None:
    """Uploads that were never sent. A file in each transaction, since SQLite overwrites what it deletes."""
    unsent = File.objects.filter(conversation=None, call=None, created_at__lt=timezone.now() - files.UNSENT)
    expired = unsent.exclude(user__in=held_users())
    for file_id in list(expired.values_list("pk", flat=True)):
        with writing():
            expired.filter(pk=file_id).only("pk").delete()


def purge(ids: list[UUID], why: str) -> None:
    StandingApproval.objects.filter(conversation_id__in=ids).delete()  # first, since that adds entries
    Share.objects.filter(conversation__in=ids).delete()  # as does this
    act = chain.record(current_actor.get()(), "retention.purged", why, conversations=ids)
    chain.erase(Entry.objects.filter(conversation__in=list(map(str, ids))), act)
    messages = Message.objects.filter(conversation__in=ids)
    versions = {digest for pair in messages.values_list("setup", "offer").distinct() for digest in pair if digest}
    messages.update(parent=None)  # or Django would follow each branch by recursion
    File.objects.filter(conversation__in=ids).only("pk").delete()
    Conversation.objects.filter(pk__in=ids).delete()
    delete_batches(Batch.objects.filter(conversation_id__in=ids))
    in_use = (~Exists(Message.objects.filter(**{column: OuterRef("pk")})) for column in ("setup", "offer"))
    Version.objects.filter(*in_use, pk__in=versions).delete()


def purge_batches(ids: list[UUID], why: str) -> None:
    ids = [*ids, *Batch.objects.filter(root__in=ids).values_list("pk", flat=True)]
    call_ids = list(ToolCall.objects.filter(batch__in=ids).values_list("pk", flat=True))
    act = chain.record(current_actor.get()(), "retention.purged", why, calls=call_ids)
    chain.erase(Entry.objects.filter(subject__in=[f"call:{pk}" for pk in call_ids]), act)
    SearchEntry.objects.filter(conversation=None, call__in=call_ids).delete()
    delete_batches(Batch.objects.filter(pk__in=ids))


def delete_batches(batches: QuerySet[Batch]) -> None:
    """A passkey's assertion goes with the last call that it signs."""
    signed = Approval.objects.filter(call__batch__in=batches, assertion__isnull=False)
    assertions = set(signed.values_list("assertion", flat=True))
    File.objects.filter(call__batch__in=batches).only("pk").delete()  # or Django would load each whole
    batches.delete()
    Assertion.objects.filter(~Exists(Approval.objects.filter(assertion=OuterRef("pk"))), pk__in=assertions).delete()
