"""What a serving process does in the background, and how it leaves."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from threading import Thread
from uuid import UUID

from django.db import connection
from django.utils import timezone

from agents.tools import mcp
from chatapp.api.socket import HEARTBEAT_SECONDS, catch_up, recount_inboxes, send_heartbeats
from chatapp.audit.chain import SYSTEM
from chatapp.audit.changes import acting_as
from chatapp.catalog import toolsets
from chatapp.conversations import files, live
from chatapp.conversations.models import CallStatus, Message, ToolCall, Turn, TurnState
from chatapp.db.threads import DB_UNAVAILABLE, in_thread, on_thread, retry_on_disconnect
from chatapp.db.transactions import lock_available, writing
from chatapp.events.bus import bus
from chatapp.turns import notifying, recovery
from chatapp.turns.claims import LEASE, Claim
from chatapp.turns.runner import Runner, repeat, runners, signal

logger = logging.getLogger(__name__)

TICK_SECONDS = 1
HOUR_SECONDS = 3600
GRACE_SECONDS = 3  # when the database is back, for the other nodes to renew their leases
DRAIN_SECONDS = 60  # the default time limit of a tool

lease_thread = ThreadPoolExecutor(1, "leases")  # the others may all be waiting for a lock


async def serve(hourly: Callable[[], None]) -> None:
    async def tidy() -> None:
        await in_thread(files.drop_unsent)
        run_in_background(hourly)

    run_in_background(toolsets.add_installed)
    await asyncio.gather(
        bus.serve(),
        listen(),
        every(TICK_SECONDS, renew),
        every(TICK_SECONDS, sweep, grace=GRACE_SECONDS),
        every(HEARTBEAT_SECONDS, send_heartbeats),
        every(2 * TICK_SECONDS, notifying.send_due),
        every(2 * TICK_SECONDS, read_toolsets),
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


def run_in_background(work: Callable[[], None]) -> None:
    """In a thread of its own, so that a slow source holds up nothing, not even the exit."""

    def run() -> None:
        with closing(connection), acting_as(lambda: SYSTEM):
            work()

    Thread(target=run, daemon=True).start()


async def listen() -> None:
    while True:
        match await bus.for_node.get():
            case {"type": "wake", "turn": turn_id, "stop": stop}:
                signal(turn_id, stop)
            case {"type": "repeat", "conversation": conversation}:
                repeat(conversation)
            case {"type": "policy"}:
                recount_inboxes()
            case {"type": "reconnected"}:
                with suppress(*DB_UNAVAILABLE):
                    await catch_up()


async def renew() -> None:
    if not (claims := [runner.claim for runner in runners.values()]):
        return
    unsaved = {draft: draft.shown for draft in live.drafts.values() if draft.shown["frame"] > draft.saved_frame}
    drafts = {draft.id: shown for draft, shown in unsaved.items()}
    calling = await on_thread(lease_thread, partial(keep_alive, claims, drafts))
    for draft, shown in unsaved.items():
        draft.saved_frame = shown["frame"]
    for claim, stop in calling.items():
        if (runner := runners.get(claim.turn_id)) and runner.claim == claim:
            signal(claim.turn_id, stop)


def keep_alive(claims: list[Claim], drafts: dict[UUID, live.Shown]) -> dict[Claim, bool]:
    """One transaction for all turns. Gives those that have a row to act on or are lost, and whether to stop them.

    It takes no conversation's lock, so it must never wait for a row: a runner locks a turn and its message in either
    order, and one that is held up would hold up every lease. A row that is locked is left for the next second.
    """
    running = Turn.objects.filter(pk__in=[claim.turn_id for claim in claims], state=TurnState.RUNNING)
    with writing():
        stops = {(pk, fence): stop for pk, fence, stop in running.values_list("pk", "fence", "stop_requested")}
        ours = [claim.turn_id for claim in claims if (claim.turn_id, claim.fence) in stops]
        renewable = lock_available(running.filter(pk__in=ours))
        Turn.objects.filter(pk__in=renewable).update(lease_until=timezone.now() + LEASE)
        streaming = Message.objects.filter(pk__in=drafts, status=Message.Status.STREAMING)
        save_drafts({pk: drafts[pk] for pk in lock_available(streaming)})
    approved = set(ToolCall.objects.filter(status=CallStatus.APPROVED).values_list("message__turn", flat=True))
    calling = {claim: stops.get((claim.turn_id, claim.fence), True) for claim in claims}
    return {claim: stop for claim, stop in calling.items() if stop or claim.turn_id in approved}


def save_drafts(drafts: dict[UUID, live.Shown]) -> None:
    """In SQL, since building each stream's query took the ORM as long as sending a second of its frames."""
    statement = (
        "UPDATE conversations_message SET text = %s, reasoning = %s, reasoning_ms = %s, frame = %s WHERE id = %s"
    )
    rows = [
        (each["text"], each["reasoning"], each["reasoning_ms"], each["frame"], pk.hex) for pk, each in drafts.items()
    ]
    with connection.cursor() as cursor:
        cursor.executemany(statement, rows)


async def sweep() -> None:
    if not Runner.leaving:
        for claim in await in_thread(recovery.sweep, list(runners)):
            Runner(claim)


async def drain() -> None:
    """Responses are cut short and saved, and writes finish. The next node to start goes on with what is left."""
    Runner.leaving = True
    for turn_id in runners:
        signal(turn_id, stop=True)
    if runners:
        await asyncio.wait([runner.task for runner in runners.values()], timeout=DRAIN_SECONDS)
    await mcp.close_all()
