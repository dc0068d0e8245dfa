"""Loads calls with their decisions and comments, in the same few queries for any number."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from uuid import UUID

from django.db.models import QuerySet

from chatapp.audit.versions import Config
from chatapp.calls.models import Approval, Batch, Comment, ToolCall
from chatapp.calls.models.calls import has_status
from chatapp.calls.transitions import LockedCalls
from chatapp.catalog import cached
from chatapp.db.queries import prepared

CONTEXT = ("context", "earlier_context")  # of a batch. They can be long, and the gate never reads them.
RELATED = ("preview_of", "undoes", "undo")


def take_in(locked: LockedCalls, stored: Sequence[ToolCall]) -> list[ToolCall]:
    """Makes these calls of the locked batches changeable, with those that they preview, undo or are undone by.

    One that is in hand already is given in its row's place.
    """
    if lacking := {call.batch_id for call in stored} - locked.batches.keys():
        locked.batches |= {batch.id: batch for batch in batches_with_ids(lacking) if batch.root_id in locked.callers}
    new = [call for call in stored if call.id not in locked.calls and call.batch_id in locked.batches]
    for call in load_decisions(locked.config, new):
        call.batch, locked.calls[call.id] = locked.batches[call.batch_id], call
    related = [(call, name, pk) for call in new for name in RELATED if (pk := getattr(call, f"{name}_id"))]
    if unread := {pk for _call, _name, pk in related} - locked.calls.keys():
        take_in(locked, calls_with_ids(unread))
    for call, name, pk in related:
        setattr(call, name, locked.calls[pk])
    return [locked.calls[call.id] for call in stored if call.id in locked.calls]


def for_showing(config: Config, calls: list[ToolCall]) -> list[ToolCall]:
    """Gives these calls all that their shapes need."""
    undo_ids = {call.undo_id for call in calls if call.undo_id}
    undos = {undo.id: undo for undo in (calls_with_ids(undo_ids) if undo_ids else ())}
    load_decisions(config, [*calls, *undos.values()])
    if indirect := [call for call in [*calls, *undos.values()] if call.undoes_id or call.preview_of_id]:
        batches = {batch.id: batch for batch in batches_with_ids({call.batch_id for call in indirect})}
        for call in indirect:
            call.batch = batches[call.batch_id]
    for call in calls:
        if call.undo_id:
            call.undo = undos[call.undo_id]
    return calls


def load_decisions(config: Config, calls: list[ToolCall]) -> list[ToolCall]:
    """Gives each call its decisions and its comments."""
    decisions, threads = defaultdict[UUID, list[Approval]](list), defaultdict[UUID, list[Comment]](list)
    for approval in approvals_of({call.id for call in calls}) if calls else ():
        approval.user = cached.user(config, approval.user_id)
        if approval.on_behalf_of_id:
            approval.on_behalf_of = cached.user(config, approval.on_behalf_of_id)
        decisions[approval.call_id].append(approval)
    for comment in comments_on(ids) if (ids := {call.id for call in calls if call.comment_count}) else ():
        comment.user = cached.user(config, comment.user_id)
        threads[comment.call_id].append(comment)
    for call in calls:
        call.decisions, call.thread = decisions[call.id], threads[call.id]
    return calls


def by_batch(calls: Iterable[ToolCall]) -> dict[UUID, list[ToolCall]]:
    found = defaultdict(list)
    for call in calls:
        found[call.batch_id].append(call)
    return found


@prepared
def calls_with_ids(call_ids: set[UUID]) -> QuerySet[ToolCall]:
    """These calls, with each batch's in the model's order."""
    return ToolCall.objects.filter(pk__in=call_ids)


@prepared
def calls_in(batch_ids: set[UUID]) -> QuerySet[ToolCall]:
    return ToolCall.objects.filter(batch__in=batch_ids)


def in_batch(batch_id: UUID, statuses: Sequence[str]) -> QuerySet[ToolCall]:
    return ToolCall.objects.filter(has_status(statuses), batch=batch_id)


calls_with_status = prepared(in_batch)


@prepared
def approvals_of(call_ids: set[UUID]) -> QuerySet[Approval]:
    return Approval.objects.filter(call__in=call_ids)


@prepared
def comments_on(call_ids: set[UUID]) -> QuerySet[Comment]:
    return Comment.objects.filter(call__in=call_ids)


@prepared
def batches_with_ids(batch_ids: set[UUID]) -> QuerySet[Batch]:
    return Batch.objects.filter(pk__in=batch_ids).defer(*CONTEXT)
