"""Judges calls, and starts those that may run. `submit` takes calls in, and only `advance` starts one."""

import json
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from enum import Enum, auto
from functools import partial
from uuid import UUID

from django.utils import timezone

from agents.tools.execution import Job, Outcome, broke_off, error_result
from agents.wording import Phrase, joined
from chatapp.audit.chain import SYSTEM, Act
from chatapp.audit.versions import Config
from chatapp.calls import previews, proposals
from chatapp.calls.cards import card_state
from chatapp.calls.execution import asking, files, questions, running
from chatapp.calls.intake import Wanted, add_batch, no_such_tool
from chatapp.calls.judging.assessment import Assessment, assess, refusal_of
from chatapp.calls.judging.facts import Facts, policy_of
from chatapp.calls.loading import calls_with_ids, take_in
from chatapp.calls.locking import locked_calls, saving
from chatapp.calls.models import UNSTARTED, WAITING, Batch, CallStatus, ToolCall
from chatapp.calls.models.calls import NEW
from chatapp.calls.queues import Queue, Queues, place_of
from chatapp.calls.transitions import Caller, LockedCalls
from chatapp.catalog import cached
from chatapp.catalog.secrets import secrets_for
from chatapp.db.leases import lease_end
from chatapp.events import tasks

logger = logging.getLogger(__name__)

STOPPED = Phrase("The turn was stopped before this call ran.")


class Action(Enum):
    WAIT = auto()  # for a person, or for its turn; or it has ended
    PREVIEW = auto()
    START = auto()


def submit(
    config: Config, batch: Batch, wanted: Sequence[Wanted], caller: Caller, acts: Sequence[Act] = ()
) -> list[ToolCall]:
    """Stores a new batch, and takes each call as far as it may go unasked. Call it in the caller's transaction.

    A call that cannot run ends here, and bothers nobody. The caller's own `acts` are recorded before the calls',
    in the same statement.
    """
    with saving(LockedCalls(config, [], {batch.id: caller})) as locked:
        locked.acts += acts
        calls = add_batch(locked, batch, wanted)
        advance(locked, [call for call in calls if call.status == NEW])
        for call in calls:
            if batch.stop_requested and call.status in UNSTARTED:
                locked.end_unrun(call, CallStatus.CANCELLED, STOPPED)
        may_be_shown = any(call.status in UNSTARTED or proposals.may_follow(locked.config, call) for call in calls)
        if not may_be_shown and batch._state.adding:  # once it is saved, the record has its digest
            batch.context = batch.earlier_context = ""  # no signer will ever be shown it
    return calls


def advance(locked: LockedCalls, calls: Sequence[ToolCall] = ()) -> None:
    """Takes each of these calls to the first stage that it lacks, and starts those that lack none.

    It goes on with what follows from that, and from the calls that have ended in this transaction: the previews that
    they need, the subjects of previews that are over, and the next in each queue.
    """
    queues, judged = Queues(locked), set[UUID]()
    while True:
        previewed = previews.deliver(locked, queues)
        if not (due := [*previewed, *calls] or [call for call in queues.next_calls() if call.id not in judged]):
            return
        judged.update(call.id for call in due)
        calls = previews.request(locked, judge_and_move(locked, queues, due, previewed))


def judge_and_move(
    locked: LockedCalls, queues: Queues, calls: list[ToolCall], previewed: Mapping[ToolCall, datetime | None]
) -> list[ToolCall]:
    """Judges calls afresh, in order, and moves each. Gives those that need a preview.

    A started call is stored as running before its tool is called, and is never started again.
    """

    def plan(facts: Facts) -> list[tuple[ToolCall, Assessment, Action]]:
        steps, lines = [], queues.of(calls)
        for call in calls:
            found, queue = assess(facts, call), lines[call.batch_id, call.tool_id]
            action = action_for(facts, queue, call, found, previewed.get(call))
            status = CallStatus.RUNNING if action is Action.START else found.stage
            queue.put(place_of(call, status)._replace(is_previewing=action is Action.PREVIEW))
            facts.expect(call, status)
            steps.append((call, found, action))
        return steps

    steps, now = locked.judge(calls, plan), timezone.now()
    for call, found, action in steps:
        enter(locked, call, found)
        if action is Action.START:
            mark_running(locked, call, now)
    if started := [call for call, _found, action in steps if action is Action.START]:
        secrets = {user_id: secrets_for(locked.config, user_id) for user_id in {call.user_id for call in started}}
        runs = [run_of(locked.config, call, secrets[call.user_id]) for call in started]
        tasks.after_commit(running.launch, runs, finish)
    return [call for call, _found, action in steps if action is Action.PREVIEW]


def action_for(facts: Facts, queue: Queue, call: ToolCall, found: Assessment, previewed_at: datetime | None) -> Action:
    """`previewed_at` is when its preview began, if that has just come in. One that must wait comes here again."""
    key = str(found.columns.get("preview_key", ""))
    if call.batch.stop_requested or found.stage not in (CallStatus.PREVIEWING, CallStatus.APPROVED):
        return Action.WAIT
    if found.stage == CallStatus.PREVIEWING:
        return Action.PREVIEW
    if not tasks.taking_work() or call.tool_id in facts.totals.incomplete:
        return Action.WAIT
    if not queue.admits(call.position, key) or key in facts.keys_in_use:
        return Action.WAIT
    if key and not (previewed_at and facts.is_untouched(key, since=previewed_at)):
        return Action.PREVIEW
    return Action.PREVIEW if key and min(queue.previewing, default=call.position) < call.position else Action.START


def enter(locked: LockedCalls, call: ToolCall, found: Assessment) -> None:
    before = card_state(call)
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
    elif found.stage in WAITING and call.preview_of_id:
        why = Phrase("A preview runs only if it needs no approval, and its user is connected.")
        locked.end_unrun(call, CallStatus.BLOCKED, joined([found.reason, why]))
    elif found.stage in WAITING or found.stage != call.status or card_state(call) != before:
        locked.move(call, found.stage)


def mark_running(locked: LockedCalls, call: ToolCall, now: datetime) -> None:
    call.started_at, call.lease_until = now, lease_end()
    locked.move(call, CallStatus.RUNNING)


def run_of(config: Config, call: ToolCall, secrets: list[str]) -> running.Run:
    toolset = cached.tools(config)[call.tool_id or 0].toolset
    return running.Run(call, job_for(config, call, secrets), toolset.source.billed_model() if toolset else None)


def job_for(config: Config, call: ToolCall, secrets: list[str]) -> Job:
    policy = policy_of(config, call.user_id, call.tool_id)
    assert policy
    seconds = policy.tool.timeout_seconds
    return Job(
        call_id=str(call.id),
        tool=policy.runnable,
        arguments=json.loads(call.arguments),
        user=policy.person,
        read_only=call.read_only,
        timeout_seconds=min(seconds, previews.MAX_SECONDS) if call.preview_of_id else seconds,
        max_result_bytes=policy.tool.max_result_bytes,
        secrets=[*policy.runnable.secrets(), *secrets],
        name=call.name,
        keep=None if call.preview_of_id else partial(files.keep, call),
        ask=None if call.preview_of_id else partial(asking.ask, call.id),
        resumption=questions.resumption(call) if call.paused_state else None,
        tells_of_files=not call.credential,  # a client is given them whole
    )


def finish(outcomes: Mapping[UUID, Outcome]) -> None:
    """Stores what came of running calls, takes in what their code has proposed, and starts those that waited."""
    with locked_calls(outcomes) as locked:
        proposed = []
        for call in locked.named:
            outcome = proposals.allowed(call, outcomes[call.id])
            if call.status != CallStatus.RUNNING:
                logger.warning("%s was given up while it ran here", call)
            elif ending := questions.pause(locked, call, outcome.pause) if outcome.pause else outcome:
                running.end(locked, call, ending)
                proposed += proposals.add(locked, call, outcome.proposals) if outcome.proposals else []
        advance(locked, [call for call in proposed if call.status == NEW])


def resume(locked: LockedCalls, call: ToolCall) -> None:
    """Goes on with a paused call whose questions have been answered, unless its authority has gone meanwhile."""
    if why := locked.judge([call], lambda facts: lost_authority(facts, call)):
        running.end(locked, call, broke_off(why, read_only=call.read_only))
        advance(locked)
        return
    call.lease_until = lease_end()
    locked.note(call, "resumed")
    tasks.after_commit(running.launch, [run_of(locked.config, call, secrets_for(locked.config, call.user_id))], finish)


def lost_authority(facts: Facts, call: ToolCall) -> Phrase | None:
    """Why a paused call may not go on, or None if it may.

    Under the policy that let it start, there is nothing to weigh anew: it would only count as its own repeat.
    """
    policy, found = facts.policy(call), assess(facts, call)
    if not policy or refusal_of(facts, policy, call):
        return found.reason
    if found.columns["judged_under"] == call.judged_under:
        return None
    if policy.definition_digest != call.definition_digest:
        return Phrase("An administrator has changed this tool since it asked.")
    is_covered = found.stage in (CallStatus.PENDING, CallStatus.APPROVED) and not found.columns.get("awaited")
    return None if is_covered else found.reason  # by answering, its user has approved of going on


def stop(
    locked: LockedCalls, calls: Collection[ToolCall], why: Callable[[ToolCall], Phrase], actor: str = SYSTEM
) -> None:
    """Cancels those of these calls that have not started, with their previews, and stops those that only read."""
    preview_ids = {call.preview_call_id for call in calls if call.preview_call_id}
    for call in [*calls, *take_in(locked, calls_with_ids(preview_ids) if preview_ids else [])]:
        if call.status in UNSTARTED:
            locked.end_unrun(call, CallStatus.CANCELLED, why(call), actor)
        elif call.is_paused:
            running.end(locked, call, broke_off(questions.STOPPED, read_only=call.read_only))
        elif call.status == CallStatus.RUNNING:
            questions.cancel_open(locked, call)
            if not call.batch.stop_requested:
                running.request_stop(call.batch)
