"""Which calls wait for each person, and telling open pages when that changes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from agents.policy import Level
from chatapp.audit.versions import Config
from chatapp.calls.judging.deciders import with_approver
from chatapp.calls.judging.signers import people_of, represented_by
from chatapp.calls.models import OPEN, UNSTARTED, WAITING, Approval, AskedGroup, CallStatus, Notification, ToolCall
from chatapp.catalog import cached
from chatapp.db.queries import prepared_count
from chatapp.db.rows import insert
from chatapp.events.bus import bus

GROUP_COLUMNS = ("approvers", "awaited", "needs", "judged_under")  # a call's `AskedGroup` rows follow from these


class Counts(NamedTuple):
    to_sign: int
    own: int  # that wait for the user's approval
    failed: int  # that the user signed, and has yet to be shown


def counts(config: Config, user_id: int) -> Counts:
    return Counts(count_to_sign(config, user_id), count_own_pending(user_id), count_failures(user_id))


def calls_to_sign(user_id: int, represented: Mapping[int, list[str]]) -> QuerySet[ToolCall]:
    """Those that wait for a group of the user's, or of someone whom they stand in for, and lack their signature.

    With them come the calls of routines that wait for the user as an approver.
    """
    asked = AskedGroup.objects.filter(call=OuterRef("pk"))
    approvals = Approval.objects.filter(call=OuterRef("pk"), stage="user", approved=True)
    wanted = Q(Exists(asked.filter(awaited=True, group__members=user_id)))
    for member, groups in represented.items():
        awaited = Exists(asked.filter(awaited=True, group__name__in=groups))
        wanted |= Q(
            awaited, ~Exists(asked.filter(signer=member)), ~Q(user=member), ~Exists(approvals.filter(user=member))
        )
    to_sign = Q(
        Q(status=CallStatus.AWAITING_COUNTERSIGN),
        wanted,
        ~Exists(asked.filter(signer=user_id)),
        Q(routine_id=None) | ~Exists(approvals.filter(user=user_id)),
        ~Q(user=user_id),
        ~Q(level=Level.DENY),
    )
    to_approve = Q(Q(status=CallStatus.PENDING) | Q(is_asking=True), with_approver(user_id))
    return ToolCall.objects.filter(to_sign | to_approve, status__in=[*WAITING, CallStatus.RUNNING])


def own_calls(user_id: int) -> QuerySet[ToolCall]:
    """The user's that wait for a decision or an answer, and those that they have sent to signers as an approver."""
    made = ToolCall.objects.filter(
        Q(status__in=WAITING) | Q(is_asking=True), user=user_id, status__in=OPEN, deciders=""
    )
    approvals = Approval.objects.filter(call=OuterRef("pk"), user=user_id, stage="user", approved=True)
    sent_on = ToolCall.objects.filter(with_approver(user_id), Exists(approvals), status=CallStatus.AWAITING_COUNTERSIGN)
    return ToolCall.objects.filter(pk__in=made.order_by().values("pk").union(sent_on.order_by().values("pk")))


def count_to_sign(config: Config, user_id: int) -> int:
    represented = represented_by(config, user_id)
    return calls_to_sign(user_id, represented).count() if represented else count_in_own_name(user_id)


@prepared_count
def count_in_own_name(user_id: int) -> QuerySet[ToolCall, UUID]:
    return calls_to_sign(user_id, {}).order_by().values_list("pk", flat=True)


@prepared_count
def count_own_pending(user_id: int) -> QuerySet[ToolCall, UUID]:
    return (
        ToolCall.objects.filter(status=CallStatus.PENDING, user=user_id, deciders="")
        .order_by()
        .values_list("pk", flat=True)
    )


def unseen_failures(user_id: int) -> QuerySet[Notification]:
    return Notification.objects.filter(user=user_id, channel="page")


@prepared_count
def count_failures(user_id: int) -> QuerySet[Notification, int]:
    return unseen_failures(user_id).values_list("pk", flat=True)


def update(config: Config, calls: list[ToolCall]) -> None:
    """Call it in the transaction that saves these calls, before it does."""
    ask_groups(config, list(filter(asks_other_groups, calls)))
    tell_people(config, (call for call in calls if not call.preview_of_id))


def asks_other_groups(call: ToolCall) -> bool:
    """Whether the rows that put a call in its signers' inboxes may be out of date."""
    if call.status not in UNSTARTED and call.started_at is None:
        return False  # those who were asked can still see how it ended
    changed = any(getattr(call, name) != call.as_saved.get(name) for name in GROUP_COLUMNS)
    return changed and bool(call.approvers or call.as_saved.get("approvers"))


def ask_groups(config: Config, calls: list[ToolCall]) -> None:
    if not calls:
        return
    groups, rows = cached.groups_by_name(config), []
    AskedGroup.objects.filter(call__in=[call.id for call in calls]).delete()
    for call in calls:
        signers = {need["group"]: {pk for pair in need["signed"] for pk in pair} for need in call.needs}
        for name in groups.keys() & call.approvers:
            row = partial(AskedGroup, call_id=call.id, group_id=groups[name].pk)
            rows += [
                row(awaited=name in call.awaited),
                *(row(awaited=False, signer_id=pk) for pk in signers.get(name, ())),
            ]
    insert(rows)


def tell_people(config: Config, calls: Iterable[ToolCall]) -> None:
    """After the commit, all whom these unsaved calls concern read them again, and count their inboxes if need be."""
    recounting, changed = set[int](), defaultdict[int, list[str]](list)
    for call in calls:
        statuses, groups = (
            (call.as_saved.get("status"), call.status),
            {*call.approvers, *call.as_saved.get("approvers", ())},
        )
        signers = set[int]().union(*(people_of(config, name) for name in groups)) if call.is_sent_on else set()
        deciding = {call.deciders, call.as_saved.get("deciders", call.deciders)}
        asked = {call.user_id}.union(*(cached.active_members(config, name) for name in deciding if name))
        if CallStatus.PENDING in statuses and (statuses[0] != statuses[1] or len(deciding) > 1):
            recounting |= asked
        if call.is_asking != call.as_saved.get("is_asking", False):
            recounting |= asked
        if CallStatus.AWAITING_COUNTERSIGN in statuses:
            recounting |= signers
        for user_id in {*asked, *signers, *(each.user_id for each in call.decisions)}:
            changed[user_id].append(str(call.id))
    for user_id, ids in changed.items():
        transaction.on_commit(partial(bus.tell_user, user_id, {"type": "calls", "ids": ids}))
    recount(recounting)


def recount(user_ids: Iterable[int]) -> None:
    for user_id in user_ids:
        transaction.on_commit(partial(bus.tell_user, user_id, {"type": "inbox"}))
