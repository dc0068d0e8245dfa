"""Runs started calls on this node's event loop, and stores their outcomes."""

import asyncio
import logging
from base64 import b64decode
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from agents.messages import Usage
from agents.prompting.trimming import tokens_of
from agents.providers.models import Model
from agents.tools.base import Progress
from agents.tools.execution import Job, Outcome, broke_off, execute
from agents.wording import Phrase
from chatapp.calls.display import progress
from chatapp.calls.execution import files, questions
from chatapp.calls.models import Batch, CallStatus, ToolCall
from chatapp.calls.transitions import LockedCalls
from chatapp.common.logs import subject
from chatapp.db import leases
from chatapp.db.group_commit import in_group
from chatapp.db.rows import save_all
from chatapp.db.threads import DB_UNAVAILABLE, retry_on_disconnect, retry_while_unreachable
from chatapp.db.transactions import lock_available, writing
from chatapp.events import tasks
from chatapp.events.bus import bus
from chatapp.permissions import budgets
from chatapp.permissions.reservations import reserved

logger = logging.getLogger(__name__)

GATHERING_SECONDS, GATHERING_STEPS = 0.02, 5  # a transaction for one outcome costs half as much as one for eight

Finish = Callable[[Mapping[UUID, Outcome]], None]


class Run(NamedTuple):
    call: ToolCall
    job: Job
    billed_model: Model | None = None


@dataclass
class RunningBatch:
    """The calls of one batch that run on this node. Outcomes that come close together are stored together."""

    calls: dict[UUID, ToolCall] = field(default_factory=dict)
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    outcomes: dict[UUID, Outcome] = field(default_factory=dict)  # yet to be stored
    storing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def gather_outcomes(self) -> None:
        """Waits a moment for the calls that are still running."""
        for _ in range(GATHERING_STEPS):
            if not 0 < len(self.outcomes) < len(self.calls):
                return
            await asyncio.sleep(GATHERING_SECONDS / GATHERING_STEPS)


batches: dict[UUID, RunningBatch] = {}


def launch(runs: list[Run], finish: Finish) -> None:
    """Starts a task for each call. Call it on the loop, once the calls have been committed as running.

    `finish` stores their outcomes.
    """
    for call, job, billed_model in runs:
        batch = batches.setdefault(call.batch_id, RunningBatch())
        batch.calls[call.id] = call
        tasks.start(run(batch, call, job, billed_model, finish))


async def run(batch: RunningBatch, call: ToolCall, job: Job, billed_model: Model | None, finish: Finish) -> None:
    """Should the outcome not get stored, the call's lease runs out, and the sweep ends it as cut off."""

    def show(latest: Progress) -> None:
        if call.id in batch.calls:  # a thread that timed out may go on reporting
            progress.show(call, {"text": latest.text, "fraction": latest.fraction})

    subject.set({"conversation": str(call.conversation_id), "call": str(call.id)})
    try:
        if not await is_still_ours(call):
            return
        async with reservation_for(call, billed_model, batch.stop) as refusal:
            outcome = broke_off(refusal, read_only=True) if refusal else await execute(job, show, batch.stop)
            batch.outcomes[call.id] = outcome
            async with batch.storing:
                await batch.gather_outcomes()
                outcomes, batch.outcomes = batch.outcomes, {}
                if outcomes:
                    await store(outcomes, finish)
    except DB_UNAVAILABLE as error:
        logger.error("A call lost the database: %s", error)
    finally:
        progress.forget(call)
        if batch.calls.get(call.id) is call:  # one that has paused may have been resumed already
            del batch.calls[call.id]
        if not batch.calls and batches.get(call.batch_id) is batch:
            del batches[call.batch_id]


def reservation_for(
    call: ToolCall, model: Model | None, stop: asyncio.Event
) -> AbstractAsyncContextManager[Phrase | None]:
    if not model:
        return nullcontext()
    return reserved(call.user_id, model, Usage(tokens_of(call.arguments), model.max_output_tokens), stop)


async def is_still_ours(call: ToolCall) -> bool:
    """Whether this node still has the call's lease.

    A node that was frozen after the commit must not start what the others have since given up.
    """
    assert call.lease_until
    return call.lease_until - timezone.now() > leases.LEASE / 2 or await retry_on_disconnect(renew_lease, call.id)


async def store(outcomes: Mapping[UUID, Outcome], finish: Finish) -> None:
    try:
        await retry_while_unreachable(lambda: in_group(finish, outcomes))
    except DB_UNAVAILABLE:
        raise
    except Exception:
        logger.exception("The outcomes of %s calls could not be stored", len(outcomes))
        for call_id, outcome in outcomes.items() if len(outcomes) > 1 else ():  # so that each fails alone
            await store({call_id: outcome}, finish)


def end(locked: LockedCalls, call: ToolCall, outcome: Outcome) -> None:
    call.result, call.notice, call.partial = outcome.result, outcome.notice, outcome.partial
    questions.cancel_open(locked, call)
    call.paused_state, call.remarks = "", "\n".join(filter(None, [outcome.remarks, questions.for_model(call)]))
    call.files = list(map(files.listed, outcome.files)) or None
    call.inputs = [vars(each) for each in outcome.inputs] or None
    call.sources = [vars(source) for source in outcome.sources]
    call.images = [
        call.image_set.create(media_type=image.media_type, data=b64decode(image.data)).pk for image in outcome.images
    ]
    if spent := outcome.spent:
        charge = budgets.Charge(
            call.user_id, call.name, spent.tokens, spent.dollars, spent.dollars, {"input_tokens": spent.tokens}
        )
        budgets.spend(locked.config, charge)
    locked.move(call, CallStatus(outcome.status))


# Leases and stops


def calls_here() -> list[ToolCall]:
    return [call for batch in batches.values() for call in batch.calls.values()]


@writing()
def renew_lease(call_id: UUID) -> bool:
    return bool(ToolCall.objects.filter(pk=call_id, lease_until__isnull=False).update(lease_until=leases.lease_end()))


def renew_leases(calls: list[ToolCall]) -> list[UUID]:
    """Gives those of their batches that should stop. It takes no batch's lock, so it waits for no row."""
    with writing():
        running = ToolCall.objects.filter(pk__in=[call.id for call in calls], status=CallStatus.RUNNING)
        due = lock_available(running.filter(lease_until__lt=leases.renewal_due()))
        ToolCall.objects.filter(pk__in=due).update(lease_until=leases.lease_end())
    stopped = Batch.objects.filter(pk__in={call.batch_id for call in calls}, stop_requested=True)
    return list(stopped.values_list("pk", flat=True))


def request_stop(batch: Batch) -> None:
    """The stop is a row. The message only makes the nodes that run its calls act sooner."""
    batch.stop_requested = True
    save_all([batch])
    transaction.on_commit(partial(bus.tell_nodes, {"type": "stop_calls", "batch": str(batch.id)}))


def stop(batch_id: UUID) -> None:
    """Ends the calls that only read. A write is left to finish."""
    if batch := batches.get(batch_id):
        batch.stop.set()
