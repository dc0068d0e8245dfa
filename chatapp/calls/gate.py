"""Stands between a wish and a tool. `submit` takes calls in, and `advance` is the only way to a running one."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from agents.text import shorten
from agents.tools.arguments import InvalidArguments, canonical, digest, parse_arguments
from agents.tools.execution import Job, error_result
from agents.wording import Phrase
from chatapp.audit.chain import SYSTEM
from chatapp.audit.versions import Config
from chatapp.calls import running
from chatapp.calls.judging import totals
from chatapp.calls.judging.assessment import Assessment, assess
from chatapp.calls.judging.facts import Facts, policy_of
from chatapp.calls.loading import calls_with_status, take_in
from chatapp.calls.locking import lock_batches, saving
from chatapp.calls.models import OPEN, UNSTARTED, Batch, CallStatus, ToolCall
from chatapp.calls.models.calls import NEW
from chatapp.calls.transitions import Caller, LockedCalls
from chatapp.catalog import cached
from chatapp.catalog.secrets import secrets_for
from chatapp.db.leases import lease_end
from chatapp.events import tasks

STOPPED = Phrase("The turn was stopped before this call ran.")


@dataclass(frozen=True)
class Wanted:
    """A call as its caller wrote it."""

    name: str
    raw_arguments: str
    provider_id: str = ""
    cut_off: bool = False  # the model reached its output cap while it wrote this one
    bar: Phrase | None = None  # why its caller forbids it


def submit(config: Config, batch: Batch, wanted: Sequence[Wanted], caller: Caller) -> list[ToolCall]:
    """Stores a new batch, and takes each call as far as it may go unasked. Call it in the caller's transaction.

    A call that cannot run ends here, and bothers nobody.
    """
    with saving(LockedCalls(config, [batch], {batch.id: caller})) as locked:
        calls = [receive(locked, batch, position, each) for position, each in enumerate(wanted)]
        advance(locked, [call for call in calls if call.status == NEW])
        for call in calls:
            if batch.stop_requested and call.status in UNSTARTED:
                locked.end_unrun(call, CallStatus.CANCELLED, STOPPED)
        if not any(call.status in UNSTARTED for call in calls):
            batch.context = ""  # no signer will ever be shown it
    return calls


def receive(locked: LockedCalls, batch: Batch, position: int, wanted: Wanted) -> ToolCall:
    """Parses a call's arguments, for the only time."""
    tool, fault = cached.tools_by_name(locked.config).get(wanted.name), None
    call = ToolCall(
        batch=batch,
        position=position,
        user_id=batch.user_id,
        conversation_id=batch.conversation_id,
        status=NEW,
        provider_id=wanted.provider_id,
        name=wanted.name,
        title=wanted.name,
        raw_arguments=wanted.raw_arguments,
        tool_id=tool.pk if tool else None,
    )
    call.decisions, locked.calls[call.id] = [], call
    try:
        if wanted.cut_off and not call.raw_arguments.strip():
            raise InvalidArguments(Phrase("The arguments are missing."))
        arguments = parse_arguments(call.raw_arguments)
        call.arguments, call.arguments_digest = canonical(arguments), digest(arguments)
    except InvalidArguments as error:
        fault = Phrase("The call was cut off by the model's output cap.") if wanted.cut_off else error.phrase
    if wanted.bar:
        locked.end_unrun(call, CallStatus.BLOCKED, wanted.bar)
    elif fault or not tool:
        locked.end_unrun(call, CallStatus.INVALID, fault or no_such_tool(call))
    return call


def advance(locked: LockedCalls, calls: Sequence[ToolCall]) -> None:
    """Judges calls afresh, in order, and takes each to the first stage that it lacks. One that lacks none is started.

    A started call is stored as running before its tool is called, and is never started again.
    """
    may_start = {pk for pk, batch in locked.batches.items() if tasks.taking_work() and not batch.stop_requested}

    def assess_in_order(facts: Facts) -> list[tuple[ToolCall, Assessment, bool]]:
        plan = []
        for call in calls:
            found = assess(facts, call)
            ready = call.batch_id in may_start and call.tool_id not in facts.totals.incomplete
            starts = ready and found.stage == CallStatus.APPROVED  # otherwise the sweep brings it here again
            facts.expect(call, CallStatus.RUNNING if starts else found.stage)
            plan.append((call, found, starts))
        return plan

    if not calls:
        return
    totals.lock(call.tool_id for call in calls)  # calls that race for a total take turns
    plan, now, started = locked.judge(calls, assess_in_order), timezone.now(), []
    for call, found, starts in plan:
        enter(locked, call, found)
        if starts:
            started.append(mark_running(locked, call, now))
    if started:
        secrets = {user_id: secrets_for(locked.config, user_id) for user_id in {call.user_id for call in started}}
        runs = [running.Run(call, job_for(locked.config, call, secrets[call.user_id])) for call in started]
        tasks.after_commit(running.launch, runs)


def enter(locked: LockedCalls, call: ToolCall, found: Assessment) -> None:
    vars(call).update(found.columns)
    if call.tool_id not in cached.tools(locked.config):
        call.tool_id = None
    if found.stage == CallStatus.BLOCKED:
        # To the model, a tool that it was never offered is the same as one that does not exist.
        call.result = error_result("blocked", found.reason if call.definition_digest else no_such_tool(call))
        call.notice = found.reason
        locked.move(call, CallStatus.BLOCKED)
    elif found.stage == CallStatus.INVALID:
        locked.end_unrun(call, CallStatus.INVALID, found.reason)
    elif not found.stage == call.status == CallStatus.APPROVED:
        locked.move(call, found.stage)


def mark_running(locked: LockedCalls, call: ToolCall, now: datetime) -> ToolCall:
    call.started_at, call.lease_until = now, lease_end()
    locked.move(call, CallStatus.RUNNING)
    return call


def job_for(config: Config, call: ToolCall, secrets: list[str]) -> Job:
    policy = policy_of(config, call.user_id, call.tool_id)
    assert policy
    return Job(
        call_id=str(call.id),
        tool=policy.runnable,
        arguments=json.loads(call.arguments),
        user=policy.person,
        read_only=call.read_only,
        timeout_seconds=policy.tool.timeout_seconds,
        max_result_bytes=policy.tool.max_result_bytes,
        secrets=[*policy.runnable.secrets(), *secrets],
    )


def no_such_tool(call: ToolCall) -> Phrase:
    return Phrase("No tool named “%(name)s” is available.", name=shorten(call.name, 100))


def stop(
    config: Config, batch_id: UUID, caller: Caller, why: Callable[[ToolCall], Phrase], actor: str = SYSTEM
) -> None:
    """Cancels a batch's unstarted calls, and stops those that only read. Call it in the caller's transaction."""
    with saving(LockedCalls(config, lock_batches({batch_id}), {batch_id: caller})) as locked:
        for call in take_in(locked, calls_with_status(batch_id, OPEN)):
            if call.status in UNSTARTED:
                locked.end_unrun(call, CallStatus.CANCELLED, why(call), actor)
            elif not call.batch.stop_requested:
                running.request_stop(call.batch)
