"""The sweep's work on calls: what no request and no running task will do.

Each step takes a bounded share in one short transaction, and says whether it found any work.
"""

import logging
import time
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import receiver
from django.utils import timezone

from agents.tools.execution import broke_off, cut_off
from agents.wording import Phrase
from chatapp.audit.versions import current_config
from chatapp.calls import cards, gate, queues
from chatapp.calls.execution import questions, running
from chatapp.calls.judging.assessment import CLIENT_LAPSED
from chatapp.calls.judging.facts import lapsed_clients
from chatapp.calls.loading import by_batch
from chatapp.calls.locking import locked_calls
from chatapp.calls.models import OPEN, UNSTARTED, WAITING, CallStatus, StandingApproval, ToolCall
from chatapp.calls.transitions import LockedCalls
from chatapp.catalog.models import Tool
from chatapp.catalog.models.tools import tools_saved
from chatapp.db.queries import prepared
from chatapp.db.threads import DB_UNAVAILABLE
from chatapp.events import tasks
from chatapp.events.bus import bus

logger = logging.getLogger(__name__)

EXPIRED = Phrase("The call was not decided in time, and has expired.")
NO_TURN = Phrase("The previews before this one took too long.")
INTERRUPTED = Phrase("The server stopped before this turn had finished.")
CALLS_AT_ONCE, BATCHES_AT_ONCE = 100, 40  # others wait about 50 ms for so many
RETRY_SECONDS = 60

Due = list[tuple[UUID, UUID]]  # batches and their calls
Work = Callable[[LockedCalls, list[ToolCall]], None]

failed_at: dict[UUID, float] = {}  # by batch


def end_abandoned(own: Collection[UUID]) -> bool:
    """Ends the running calls whose leases have run out. This node's `own` may only be late, after a pause."""

    def end(locked: LockedCalls, calls: list[ToolCall]) -> None:
        cause, locked.interruption = Phrase("The server stopped while the tool was running."), INTERRUPTED
        for call in calls:
            if call.status == CallStatus.RUNNING and call.lease_until and call.lease_until <= timezone.now():
                running.end(locked, call, cut_off(cause, read_only=call.read_only))
        gate.advance(locked)

    return change_some([row for row in leased_until(timezone.now()) if row[1] not in own], end)


def expire() -> bool:
    def end(locked: LockedCalls, calls: list[ToolCall]) -> None:
        for call in calls:
            if call.status in UNSTARTED and call.expires_at <= timezone.now():
                locked.end_unrun(call, CallStatus.EXPIRED, NO_TURN if call.preview_of_id else EXPIRED)
        gate.advance(locked)

    return change_some(expired_by(timezone.now()), end)


def expire_questions() -> bool:
    """Nobody is there, so the turn of a paused call that expires does not go on."""

    def end(locked: LockedCalls, calls: list[ToolCall]) -> None:
        locked.interruption = questions.UNANSWERED
        for call in calls:
            if call.is_paused and call.expires_at <= timezone.now():
                running.end(locked, call, broke_off(questions.UNANSWERED, read_only=call.read_only))
        gate.advance(locked)

    return change_some(paused_until(timezone.now()), end)


def cancel_lapsed() -> bool:
    """Cancels the unstarted calls of clients whose access has ended, so that nobody is asked to decide them."""
    rows = unstarted_of_clients()
    lapsed = lapsed_clients(current_config(), {(user_id, key) for *_ids, user_id, key in rows}) if rows else set()

    def cancel(locked: LockedCalls, calls: list[ToolCall]) -> None:
        gate.stop(locked, [call for call in calls if call.status in UNSTARTED], lambda call: CLIENT_LAPSED)

    return change_some([(batch_id, pk) for batch_id, pk, user_id, key in rows if (user_id, key) in lapsed], cancel)


def start_approved() -> bool:
    """Takes to the gate the calls that no other will bring there: those approved on a node that was leaving, say."""

    def start(locked: LockedCalls, calls: list[ToolCall]) -> None:
        idle = (call for call in calls if call.status in queues.IDLE and not call.preview_call_id)
        gate.advance(locked, [call for call in idle if call.expires_at > timezone.now()])

    return tasks.taking_work() and change_some(queues.stalled(timezone.now()), start)


def refresh_outdated() -> bool:
    """Judges again the waiting calls whose policy has changed."""
    config = current_config()
    outdated = {
        judged
        for user, tool, routine, judged in policies_in_use()
        if judged != cards.policy_digest(config, user, tool, routine)
    }
    if found := bool(outdated) and change_some(judged_under(outdated), refresh_waiting):
        bus.tell_nodes({"type": "policy"})
    return found


def refresh_waiting(locked: LockedCalls, calls: list[ToolCall]) -> None:
    cards.refresh(locked, [call for call in calls if call.status in WAITING])


def change_some(due: Due, work: Work) -> bool:
    """Works on the first of these calls. If that fails, each batch is tried alone, and one that fails is put off."""
    for batch_id, at in list(failed_at.items()):
        if time.monotonic() - at > RETRY_SECONDS:
            failed_at.pop(batch_id, None)
    batches: dict[UUID, list[UUID]] = {}
    for batch_id, call_id in [row for row in due if row[0] not in failed_at][:CALLS_AT_ONCE]:
        if batch_id in batches or len(batches) < BATCHES_AT_ONCE:
            batches.setdefault(batch_id, []).append(call_id)
    if batches:
        change(batches, work)
    return bool(batches)


def change(batches: dict[UUID, list[UUID]], work: Work) -> None:
    try:
        with locked_calls([call_id for call_ids in batches.values() for call_id in call_ids]) as locked:
            work(locked, locked.named)
    except DB_UNAVAILABLE:
        raise
    except Exception:
        for batch_id, call_ids in batches.items():
            if len(batches) > 1:
                change({batch_id: call_ids}, work)
            else:
                logger.exception("The calls of batch %s could not be changed", batch_id)
                failed_at[batch_id] = time.monotonic()


def first_of(calls: QuerySet[ToolCall]) -> QuerySet[ToolCall, tuple[UUID, UUID]]:
    """Batch and call ids. It gives more than a step can take, so that batches which are put off hide no others."""
    return calls.order_by().values_list("batch", "pk")[: 4 * CALLS_AT_ONCE]


@prepared
def leased_until(now: datetime) -> QuerySet[ToolCall, tuple[UUID, UUID]]:
    return first_of(ToolCall.objects.filter(status=CallStatus.RUNNING, lease_until__lte=now))


@prepared
def paused_until(now: datetime) -> QuerySet[ToolCall, tuple[UUID, UUID]]:
    return first_of(ToolCall.objects.filter(status=CallStatus.RUNNING, lease_until=None, expires_at__lte=now))


@prepared
def expired_by(now: datetime) -> QuerySet[ToolCall, tuple[UUID, UUID]]:
    return first_of(ToolCall.objects.filter(status__in=UNSTARTED, expires_at__lte=now))


@prepared
def unstarted_of_clients() -> QuerySet[ToolCall, Any]:
    calls = ToolCall.objects.filter(status__in=UNSTARTED, credential__isnull=False)
    return calls.order_by().values_list("batch", "pk", "user", "credential")


@prepared
def policies_in_use() -> QuerySet[ToolCall, tuple[int, int | None, int | None, str]]:
    waiting = ToolCall.objects.filter(status__in=WAITING).order_by()
    return waiting.values_list("user", "tool", "routine_id", "judged_under").distinct()


@prepared
def judged_under(digests: set[str]) -> QuerySet[ToolCall, tuple[UUID, UUID]]:
    return first_of(ToolCall.objects.filter(status__in=WAITING, judged_under__in=digests))


def end_after_restore(interruption: Phrase) -> int:
    """Ends each open call as cut off, since even one that only waited may have run since. Gives their number."""
    cause = Phrase("Countersign was restored from a backup. This call may have run after that backup was made.")
    batches = by_batch(ToolCall.objects.filter(status__in=OPEN).only("batch"))
    for calls in batches.values():
        with locked_calls([call.id for call in calls]) as locked:
            locked.interruption = interruption
            for call in locked.named:
                call.started_at = call.started_at or timezone.now()  # so that totals count it, and a repeat asks
                running.end(locked, call, cut_off(cause, read_only=call.read_only))
    return sum(map(len, batches.values()))


@receiver(tools_saved)
def follow_tools(created: list[Tool], changed: list[Tool], **_: Any) -> None:
    """Ends the standing approvals of a tool's old definition, and shows the new one on its waiting calls at once."""
    orphans = ToolCall.objects.filter(tool=None, started_at__isnull=False)
    known = set(orphans.filter(name__in=[tool.name for tool in created]).values_list("name", flat=True).distinct())
    for tool in created:
        if tool.name in known:  # one that was deleted and comes back must not start its totals afresh
            orphans.filter(name=tool.name).update(tool=tool)
    if not (tools := {tool.pk: tool for tool in changed}):
        return
    for standing in StandingApproval.objects.filter(tool__in=tools):
        if standing.definition_digest != tools[standing.tool_id].definition_digest:
            standing.delete()
    # Afterwards, since the record's head is locked by now, and a conversation must be locked before it.
    waiting = first_of(ToolCall.objects.filter(status__in=WAITING, tool__in=tools))
    transaction.on_commit(lambda: change_some(list(waiting), refresh_waiting))
