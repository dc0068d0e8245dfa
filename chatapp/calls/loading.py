"""Loads calls with their decisions, in two queries."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from uuid import UUID

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from chatapp.audit.versions import Config
from chatapp.calls.models import Approval, ToolCall
from chatapp.calls.transitions import LockedCalls
from chatapp.catalog import cached
from chatapp.db.queries import prepared


def take_in(locked: LockedCalls, stored: Sequence[ToolCall]) -> list[ToolCall]:
    """Makes these calls of the locked batches changeable. One that is in hand already is given in its row's place."""
    new = [call for call in stored if call.id not in locked.calls and call.batch_id in locked.batches]
    for call in with_decisions(locked.config, new):
        call.batch, locked.calls[call.id] = locked.batches[call.batch_id], call
    return [locked.calls[call.id] for call in stored if call.id in locked.calls]


def with_decisions(config: Config, calls: list[ToolCall]) -> list[ToolCall]:
    decisions: dict[UUID, list[Approval]] = {call.id: [] for call in calls}
    for approval in approvals_of(set(decisions)) if calls else ():
        approval.user = cached.user(config, approval.user_id)
        decisions[approval.call_id].append(approval)
    for call in calls:
        call.decisions = decisions[call.id]
    return calls


def by_batch(calls: Iterable[ToolCall]) -> dict[UUID, list[ToolCall]]:
    found = defaultdict(list)
    for call in calls:
        found[call.batch_id].append(call)
    return found


@prepared
def calls_with_ids(call_ids: set[UUID]) -> QuerySet[ToolCall]:
    """Each batch's in the model's order."""
    return ToolCall.objects.filter(pk__in=call_ids)


@prepared
def calls_in(batch_ids: set[UUID]) -> QuerySet[ToolCall]:
    return ToolCall.objects.filter(batch__in=batch_ids)


def in_batch(batch_id: UUID, statuses: Sequence[str]) -> QuerySet[ToolCall]:
    """The cast keeps the planner from going through the calls of every batch that have the status."""
    return ToolCall.objects.alias(state=Cast("status", TextField())).filter(batch=batch_id, state__in=statuses)


calls_with_status = prepared(in_batch)


@prepared
def approvals_of(call_ids: set[UUID]) -> QuerySet[Approval]:
    return Approval.objects.filter(call__in=call_ids)
