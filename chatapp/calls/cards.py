"""Keeps the cards of waiting calls true when something about them changes. It lets nothing run: that is the gate's."""

import json
from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet

from agents.policy import Level
from agents.tools.arguments import digest
from agents.wording import Phrase, joined
from chatapp.audit.versions import Config
from chatapp.calls.judging import deciders, totals
from chatapp.calls.judging.assessment import NO_POLICY, Assessment, assess
from chatapp.calls.judging.facts import policy_of
from chatapp.calls.loading import calls_with_ids, in_batch, take_in
from chatapp.calls.models import WAITING, CallStatus, Preview, ToolCall
from chatapp.calls.models.calls import has_status
from chatapp.calls.transitions import LockedCalls
from chatapp.db.queries import prepared

ALREADY_WAITING = Phrase("This call was already waiting, so it still needs your decision.")
OUTDATED = ""  # as what a call was judged under, it has the sweep judge it again
REFRESHED_WITH_A_DECISION = 10  # more are left to the sweep, so that a decision costs the same in any batch
CARD = (
    *("digest", "level", "reason", "title", "summary", "may_stand"),
    *("approvers", "awaited", "needs", "repeated_at", "unconnected_id", "routine", "deciders"),
)


def policy_digest(config: Config, user_id: int, tool_id: int | None, routine_id: int | None) -> str:
    """What a waiting call of this user, tool and routine must have been judged under, for its card to be true."""
    policy = policy_of(config, user_id, tool_id)
    return deciders.with_terms(config, policy.digest if policy else NO_POLICY, routine_id)


def refresh(locked: LockedCalls, calls: Sequence[ToolCall]) -> None:
    """Judges waiting calls again."""
    if calls:
        assessments = locked.judge(calls, lambda facts: [assess(facts, call) for call in calls])
        for call, assessment in zip(calls, assessments, strict=True):
            show(locked, call, assessment)


def show(locked: LockedCalls, call: ToolCall, found: Assessment) -> None:
    """Brings a waiting call's card up to date with its assessment.

    It neither blocks nor releases a call, since an administrator may be halfway through a change.
    It ends one that can never run: its tool has been deleted, or its arguments no longer fit.
    One that nobody need sign any more goes back to its user, as does one whose tool has been redefined.
    One that needs another preview goes there after the sweep has taken that.
    """
    before, seen, approvers, stage = card_state(call), call.digest, call.approvers, CallStatus(call.status)
    vars(call).update(found.columns)
    if found.stage == CallStatus.INVALID or call.tool_id is None:
        locked.end_unrun(call, found.stage, found.reason)
        return
    if found.stage == CallStatus.BLOCKED:
        call.warning, call.approvers = True, approvers
    elif call.level == Level.ALLOW and not call.unconnected_id:
        call.reason = joined([found.reason, ALREADY_WAITING])
    if call.digest != seen or found.stage in (CallStatus.PENDING, CallStatus.APPROVED):
        stage = CallStatus.PENDING
    if found.stage == CallStatus.PREVIEWING:
        stage, call.preview = found.stage, call.preview or Preview()  # so that the new one is a change, which asks
    if card_state(call) != before or stage != call.status:
        locked.move(call, stage)
    else:
        locked.unsaved[call.id] = call


def card_state(call: ToolCall) -> list[object]:
    return [getattr(call, name) for name in CARD]


def refresh_beside(locked: LockedCalls, changed: list[ToolCall]) -> bool:
    """Judges again the waiting calls of a batch that these have made repeats of, or taken past a total.

    Says whether there is anything to save.
    """
    batch_id, writes = changed[0].batch_id, [call for call in changed if not call.read_only]
    arguments = {call.arguments_digest for call in writes if call.status not in WAITING}
    for call in writes:
        if call.original_arguments:
            arguments |= {call.arguments_digest, digest(json.loads(call.original_arguments))}
    summed = totals.summed_tools(locked.config)
    tools: set[int | None] = {
        call.tool_id for call in locked.recounted if call.batch_id == batch_id and call.tool_id in summed
    }
    due = set[UUID]()
    # Only calls of the same tools are judged: it is too late in the transaction to lock another's totals.
    repeats = waiting_with(batch_id, {call.tool_id for call in writes}, arguments) if arguments else []
    for affected in (repeats, waiting_of(batch_id, tools) if tools else []):
        if len(affected) <= REFRESHED_WITH_A_DECISION:
            due.update(affected)
        else:
            mark_outdated(ToolCall.objects.filter(pk__in=affected))
    refresh(locked, take_in(locked, calls_with_ids(due)) if due else [])
    return bool(due)


def warn_of_repeats(locked: LockedCalls) -> None:
    """Has the sweep judge again each waiting call, in any conversation, that a write which has just started repeats."""
    started = [call for call in locked.recounted if call.status == CallStatus.RUNNING and not call.read_only]
    digests, tools = {call.arguments_digest for call in started}, {call.tool_id for call in started}
    twins = waiting_twins(digests, tools) if started else []
    if elsewhere := [pk for pk, batch_id in twins if batch_id not in locked.batches or len(locked.callers) > 1]:
        mark_outdated(ToolCall.objects.filter(pk__in=elsewhere))


@prepared
def waiting_twins(digests: set[str], tool_ids: set[int | None]) -> QuerySet[ToolCall, tuple[UUID, UUID]]:
    calls = ToolCall.objects.filter(arguments_digest__in=digests, tool__in=tool_ids, started_at=None)
    waiting = calls.filter(has_status(WAITING))
    return waiting.exclude(judged_under=OUTDATED).order_by().values_list("pk", "batch")


def mark_outdated(calls: QuerySet[ToolCall]) -> None:
    """Has the sweep judge them again. Call it with the record's head locked, as each writer of a call does."""
    calls.update(judged_under=OUTDATED)


def judged_waiting(batch_id: UUID, tool_ids: set[int | None]) -> QuerySet[ToolCall, UUID]:
    calls = in_batch(batch_id, WAITING).filter(tool__in=tool_ids)
    return calls.exclude(judged_under=OUTDATED).values_list("pk", flat=True)


waiting_of = prepared(judged_waiting)


@prepared
def waiting_with(batch_id: UUID, tool_ids: set[int | None], arguments: set[str]) -> QuerySet[ToolCall, UUID]:
    return judged_waiting(batch_id, tool_ids).filter(arguments_digest__in=arguments)
