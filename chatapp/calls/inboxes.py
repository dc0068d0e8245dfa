"""Which calls concern whom, and which of them wait for each person."""

from collections.abc import Collection, Iterable
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from agents.policy import Level
from chatapp.accounts.models import User
from chatapp.audit.versions import Config
from chatapp.calls.models import UNSTARTED, Approval, AskedGroup, CallStatus, ToolCall
from chatapp.catalog import cached
from chatapp.common.errors import NotFound
from chatapp.db.queries import prepared_count
from chatapp.db.rows import insert
from chatapp.events.bus import bus


def check_concerned(user: User, call_ids: Collection[UUID]) -> None:
    """Raises NotFound unless each call is the user's own, or one that a group of theirs is or was asked to sign."""
    if count_concerning(user.pk, set(call_ids)) < len(call_ids):
        raise NotFound


@prepared_count
def count_concerning(user_id: int, call_ids: set[UUID]) -> QuerySet[ToolCall, UUID]:
    asked = AskedGroup.objects.filter(call=OuterRef("pk"), group__members=user_id)
    calls = ToolCall.objects.filter(Q(user=user_id) | Q(Exists(asked)), pk__in=call_ids)
    return calls.order_by().values_list("pk", flat=True)


def calls_to_sign(user_id: int) -> QuerySet[ToolCall]:
    """Those that wait for a group of the user's, and do not have the user's signature for another."""
    asked = AskedGroup.objects.filter(call=OuterRef("pk"), group__members=user_id)
    signed = Approval.objects.filter(
        call=OuterRef("pk"),
        user=user_id,
        arguments_digest=OuterRef("arguments_digest"),
        definition_digest=OuterRef("definition_digest"),
        group__members=user_id,
        group__askedgroup__call=OuterRef("pk"),
        group__askedgroup__awaited=False,
    )
    calls = ToolCall.objects.filter(Exists(asked.filter(awaited=True)), status=CallStatus.AWAITING_COUNTERSIGN)
    return calls.filter(~Exists(signed)).exclude(user=user_id).exclude(level=Level.DENY).order_by("expires_at")


@prepared_count
def count_to_sign(user_id: int) -> QuerySet[ToolCall, UUID]:
    return calls_to_sign(user_id).order_by().values_list("pk", flat=True)


@prepared_count
def count_own_pending(user_id: int) -> QuerySet[ToolCall, UUID]:
    return ToolCall.objects.filter(status=CallStatus.PENDING, user=user_id).order_by().values_list("pk", flat=True)


def update(config: Config, calls: list[ToolCall]) -> None:
    """Call it in the transaction that saves these calls, before it does."""
    ask_groups(config, list(filter(asks_other_groups, calls)))
    tell_people(config, calls)


def asks_other_groups(call: ToolCall) -> bool:
    """Whether the rows that put a call in its signers' inboxes may be out of date."""
    if call.status not in UNSTARTED and call.started_at is None:
        return False  # those who were asked can still see how it ended
    changed = any(getattr(call, name) != call.as_saved.get(name) for name in ("approvers", "awaited", "judged_under"))
    return changed and bool(call.approvers or call.as_saved.get("approvers"))


def ask_groups(config: Config, calls: list[ToolCall]) -> None:
    if not calls:
        return
    groups = cached.groups_by_name(config)
    AskedGroup.objects.filter(call__in=[call.id for call in calls]).delete()
    insert(
        [
            AskedGroup(call_id=call.id, group_id=groups[name].pk, awaited=name in call.awaited)
            for call in calls
            for name in call.approvers
            if name in groups
        ]
    )


def tell_people(config: Config, calls: Iterable[ToolCall]) -> None:
    """Has everyone for whom these unsaved calls wait, or waited, count their inbox again after the commit."""
    people = set[int]()
    for call in calls:
        statuses = (call.as_saved.get("status"), call.status)
        if CallStatus.PENDING in statuses and statuses[0] != statuses[1]:
            people.add(call.user_id)
        if CallStatus.AWAITING_COUNTERSIGN in statuses:
            for name in {*call.approvers, *call.as_saved.get("approvers", ())}:
                people |= cached.active_members(config, name)
    for user_id in people:
        transaction.on_commit(partial(bus.tell_user, user_id, {"type": "inbox"}))
