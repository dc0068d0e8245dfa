"""What a serving process does in the background, and how it leaves."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial
from threading import Thread
from uuid import UUID

from django.db import connection

from agents.tools import mcp
from chatapp.api.mcp import waiting
from chatapp.api.socket import HEARTBEAT_SECONDS, catch_up, recheck_readers, recount_inboxes, send_heartbeats
from chatapp.audit.chain import SYSTEM
from chatapp.audit.changes import acting_as
from chatapp.calls import recovery as call_recovery
from chatapp.calls.display import progress
from chatapp.calls.execution import asking, running
from chatapp.calls.judging import totals
from chatapp.calls.notices import sending
from chatapp.catalog import toolsets
from chatapp.conversations import live
from chatapp.db.threads import DB_UNAVAILABLE, Pool, in_thread, on_thread, retry_on_disconnect
from chatapp.documents.indexing import schedule as indexing
from chatapp.events import tasks
from chatapp.events.bus import bus
from chatapp.review.privacy import retention
from chatapp.routines import alerts
from chatapp.routines import sweep as routines
from chatapp.siem import pushing
from chatapp.turns import recovery as turn_recovery
from chatapp.turns import runner

logger = logging.getLogger(__name__)

TICK_SECONDS = 1
HOUR_SECONDS = 3600
GRACE_SECONDS = 3  # when the database is back, for the other nodes to renew their leases
DRAIN_SECONDS = 60  # the default time limit of a tool
LAST_COMMIT_SECONDS = 0.1
BETWEEN_ROUNDS_SECONDS = 0.01

lease_thread = Pool(1)  # the others may all be waiting for a lock


async def serve(hourly: Callable[[], None]) -> None:
    async def tidy() -> None:
        await in_thread(retention.drop_unsent)
        run_in_background(totals.drop_unneeded)
        run_in_background(hourly)

    run_in_background(toolsets.add_installed)
    await asyncio.gather(
        bus.serve(),
        listen(),
        every(TICK_SECONDS, renew_responses),
        every(TICK_SECONDS, renew_calls),
        every(TICK_SECONDS, sweep, grace=GRACE_SECONDS),
        every(TICK_SECONDS, recheck_readers),
        every(waiting.RECHECK_SECONDS, waiting.recheck),
        every(HEARTBEAT_SECONDS, send_heartbeats),
        every(2 * TICK_SECONDS, sending.send_due),
        every(2 * TICK_SECONDS, alerts.send_due),
        every(2 * TICK_SECONDS, pushing.push_due),
        every(2 * TICK_SECONDS, read_toolsets),
        every(TICK_SECONDS, index_documents),
        every(HOUR_SECONDS, tidy),
    )


async def every(seconds: float, work: Callable[[], Awaitable[None]], grace: float = 0) -> None:
    """When the database has been away, the work waits for `grace` seconds more once it is back."""
    while True:
        try:
            await work()
        except DB_UNAVAILABLE as error:
            logger.error("%s could not use the database: %s", work.__name__, error)
            with suppress(*DB_UNAVAILABLE):
                await retry_on_disconnect(lambda: None)
            await asyncio.sleep(grace)
        except Exception:  # it must not end the sweep for good
            logger.exception("%s failed", work.__name__)
        await asyncio.sleep(seconds)


async def read_toolsets() -> None:
    for toolset in await in_thread(toolsets.take_due):
        run_in_background(partial(toolsets.refresh, toolset))


async def index_documents() -> None:
    if indexing.working:
        await on_thread(lease_thread, indexing.renew_leases)
    if tasks.taking_work() and (collection_id := await in_thread(indexing.claim)):
        run_in_background(partial(indexing.work_on, collection_id))


def run_in_background(work: Callable[[], None]) -> Thread:
    """Runs work in a thread of its own, so that a slow source holds up nothing, not even the exit."""

    def run() -> None:
        name = (work.func if isinstance(work, partial) else work).__name__
        try:
            with closing(connection), acting_as(lambda: SYSTEM):
                work()
        except DB_UNAVAILABLE as error:
            logger.error("%s could not use the database: %s", name, error)
        except Exception:  # Python would print its message, which may quote a document
            logger.exception("%s failed", name)

    thread = Thread(target=run, daemon=True)
    thread.start()
    return thread


async def listen() -> None:
    while True:
        match await bus.for_node.get():
            case {"type": "stop_response", "message": message_id}:
                runner.stop(UUID(message_id))
            case {"type": "stop_calls", "batch": batch_id}:
                running.stop(UUID(batch_id))
            case {"type": "answered", "call": call_id}:
                asking.wake(UUID(call_id))
            case {"type": "cancel_wait", "credential": credential_key, "request": request_id}:
                waiting.cancel(credential_key, request_id)
            case {"type": "repeat", "conversation": conversation_id}:
                repeat(UUID(conversation_id))
            case {"type": "policy"}:
                recount_inboxes()
            case {"type": "reconnected"}:
                with suppress(*DB_UNAVAILABLE):
                    await catch_up()


def repeat(conversation_id: UUID) -> None:
    """Sends again what is not stored, for someone who has just begun to watch on another node."""
    for each in runner.runners.values():
        if each.message.conversation_id == conversation_id:
            each.draft.repeat()
    for call in running.calls_here():
        if call.conversation_id == conversation_id:
            progress.send(call)


async def renew_responses() -> None:
    if not (responses := [each.message for each in runner.runners.values()]):
        return
    unsaved = {draft: draft.shown for draft in live.drafts.values() if draft.shown["frame"] > draft.saved_frame}
    drafts = {draft.id: shown for draft, shown in unsaved.items()}
    for message_id in await on_thread(lease_thread, partial(turn_recovery.renew_leases, responses, drafts)):
        runner.stop(message_id)
    for draft, shown in unsaved.items():
        draft.saved_frame = shown["frame"]


async def renew_calls() -> None:
    if calls := running.calls_here():
        for batch_id in await on_thread(lease_thread, partial(running.renew_leases, calls)):
            running.stop(batch_id)


async def sweep() -> None:
    """Goes round until nothing is left. A round is short, so that a long queue holds up no other work."""
    while tasks.taking_work():
        calls = {call.id for call in running.calls_here()}
        conversations = {each.message.conversation_id for each in runner.runners.values()}
        if not await in_thread(sweep_once, calls, conversations):
            return
        await asyncio.sleep(BETWEEN_ROUNDS_SECONDS)


def sweep_once(own_calls: set[UUID], own_conversations: set[UUID]) -> bool:
    """Takes a step of each kind, each of which fails alone. Says whether any found work."""
    steps: list[Callable[[], bool]] = [
        partial(call_recovery.end_abandoned, own_calls),
        call_recovery.expire,
        call_recovery.expire_questions,
        call_recovery.cancel_lapsed,
        call_recovery.start_approved,
        partial(turn_recovery.take_over_abandoned, own_conversations),
        call_recovery.refresh_outdated,
        totals.build,
        routines.end_runs,
        routines.start_due,
    ]
    found = False
    for step in steps:
        try:
            found |= step()
        except DB_UNAVAILABLE:
            raise
        except Exception:
            logger.exception("A step of the sweep failed")
    return found


async def drain() -> None:
    """Responses are cut short and saved, and writes finish. The next node to start goes on with what is left."""
    tasks.leaving.set()
    await asyncio.sleep(LAST_COMMIT_SECONDS)  # a transaction that is starting work may not have heard
    waiting.wake_all()
    for message_id in runner.runners:
        runner.stop(message_id)
    for batch_id in running.batches:
        running.stop(batch_id)
    with suppress(TimeoutError):
        async with asyncio.timeout(DRAIN_SECONDS):
            while tasks.running:
                await asyncio.wait(tasks.running)
    await mcp.close_all()
