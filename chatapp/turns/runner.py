"""Drives one turn, as a task on the server's event loop. It is the host of `agents.loop`."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial
from typing import ClassVar
from uuid import UUID

from django.db import transaction

from agents.loop import Ask, Run, run_turn
from agents.messages import Reply, StreamEvent
from agents.providers.errors import ProviderError
from agents.tools.base import Progress
from agents.tools.execution import Job, Outcome
from chatapp.common.logs import subject
from chatapp.conversations import live
from chatapp.db.threads import DB_UNAVAILABLE, in_thread, retry_on_disconnect
from chatapp.events.bus import bus
from chatapp.turns import recovery, steps
from chatapp.turns.claims import LEASE, Claim, LostClaim, confirm
from chatapp.turns.response import Response

logger = logging.getLogger(__name__)

runners: dict[int, "Runner"] = {}  # by turn


class Runner:
    leaving: ClassVar[bool] = False  # the node is shutting down

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.wake, self.stop = asyncio.Event(), asyncio.Event()
        self.response: Response | None = None
        self.again: Ask | None = None
        self.running: set[UUID] = set()
        self.ended = False
        self.task = asyncio.create_task(self.run())
        runners[claim.turn_id] = self

    async def run(self) -> None:
        subject.set({"conversation": str(self.claim.conversation_id), "turn": self.claim.turn_id})
        try:
            await run_turn(self)
        except* LostClaim:
            logger.warning("Turn %s was taken over while it ran here", self.claim.turn_id)
        except* DB_UNAVAILABLE as faults:  # its lease runs out, and the sweep settles it
            logger.error("Turn %s lost the database: %s", self.claim.turn_id, faults.exceptions[0])
        except* Exception:
            logger.exception("Turn %s failed", self.claim.turn_id)
            with suppress(
                LostClaim, *DB_UNAVAILABLE
            ):  # should this fail too, the lease runs out and the sweep settles the turn
                await in_thread(recovery.give_up, self.claim)
        finally:
            self.forget()

    def forget(self) -> None:
        if self.response:
            self.response.draft.close()
        for call_id in self.running:
            live.progress.pop(call_id, None)
        self.running.clear()
        if runners.get(self.claim.turn_id) is self:  # a quick decision may have started its successor already
            del runners[self.claim.turn_id]

    async def next_step(self) -> Ask | Run | None:
        if ask := self.again:
            self.again = None
            return ask
        asked_at = time.monotonic()
        step = None if self.ended else await retry_on_disconnect(steps.next_step, self.claim, leaving=self.leaving)
        if isinstance(step, steps.Begun):
            self.response = Response(self.claim, step)
            if not (ask := await retry_on_disconnect(self.response.prepare)):
                await self.response.store(Reply(), None)
            return ask
        if step:
            if step.jobs and time.monotonic() - asked_at > LEASE.total_seconds() / 2:
                await retry_on_disconnect(
                    confirm, self.claim
                )  # a node that was frozen must not start what others have given up
            self.running |= {UUID(job.call_id) for job in step.jobs}
        return step

    def show(self, event: StreamEvent) -> None:
        assert self.response
        self.response.show(event)

    async def store_reply(self, reply: Reply, error: ProviderError | None) -> None:
        assert self.response
        self.again = await in_thread(self.response.shrink, reply, error) if error else None
        if not self.again:
            self.ended = not await self.response.store(reply, error)

    def show_progress(self, job: Job, progress: Progress) -> None:
        if (call_id := UUID(job.call_id)) in self.running:  # a thread that timed out may go on reporting
            live.show_progress(
                self.claim.conversation_id, call_id, {"text": progress.text, "fraction": progress.fraction}
            )

    async def store_outcome(self, job: Job, outcome: Outcome) -> None:
        call_id = UUID(job.call_id)
        await retry_on_disconnect(steps.store_outcome, self.claim, call_id, outcome)
        self.running.discard(call_id)
        live.progress.pop(call_id, None)


def signal(turn_id: int, stop: bool = False) -> None:
    """Decisions and stops are rows. This only makes the runner look at them now."""
    if runner := runners.get(turn_id):
        runner.wake.set()
        if stop:
            runner.stop.set()


def repeat(conversation: str) -> None:
    """Sends again what is not stored, for someone who has just begun to watch."""
    for runner in runners.values():
        if str(runner.claim.conversation_id) == conversation:
            if runner.response and runner.response.draft.id in live.drafts:
                runner.response.draft.repeat()
            for call_id in runner.running:
                live.send_progress(runner.claim.conversation_id, call_id)


def wake(turn_id: int, *, stop: bool = False) -> None:
    """On whichever node it runs, once this transaction has been committed."""
    transaction.on_commit(partial(bus.tell_nodes, {"type": "wake", "turn": turn_id, "stop": stop}))
