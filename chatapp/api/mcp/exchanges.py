"""One request to /mcp and its response. It tells whether a call's result has reached the client that asked."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from django.utils import timezone

from chatapp.accounts.credentials import Credential
from chatapp.calls import clients
from chatapp.calls.models import ToolCall
from chatapp.common import metrics
from chatapp.db.group_commit import in_group
from chatapp.db.threads import DB_UNAVAILABLE
from chatapp.events import tasks

logger = logging.getLogger(__name__)

TAIL_BYTES = 8  # without these, neither a JSON body nor an event is whole
ONE_WRITE_BYTES = 2**14  # the system takes so much at once
MARK_EVERY_SECONDS = 0.05  # under load, the results that were fetched meanwhile share a transaction

fetched: dict[UUID, datetime] = {}  # when this node delivered calls' results, until that is stored
marking = asyncio.Lock()  # held by the one task that stores it


class Exchange:
    def __init__(
        self, credential: Credential, headers: dict[str, str], body: bytes, send: Any, *, streams: bool, at: datetime
    ) -> None:
        """With `streams`, the response is a stream of events, so that it can carry progress."""
        self.arrived_at = at
        self.credential, self.headers, self.body, self.send_on, self.streams = credential, headers, body, send, streams
        self.begun, self.is_read, self.gone = time.monotonic(), False, asyncio.Event()
        self.on_gone: Callable[[], None] = lambda: None
        self.result_of: ToolCall | None = None  # the call whose result is the rest of the response
        self.rest = bytearray()

    @property
    def sent_at(self) -> datetime:
        """When the request counts as sent.

        A request whose client has already hung up may be of any age: it can lie unread while a node is frozen.
        """
        return self.arrived_at - clients.JOINS_FOR if self.gone.is_set() else self.arrived_at

    async def run(self, application: Callable[[Any, Any, Any], Awaitable[None]], scope: Any, receive: Any) -> None:
        """A node that is leaving waits for it, so that the client is answered."""

        async def watch() -> None:
            await receive()  # after the body, only the end of the connection comes
            self.gone.set()
            self.on_gone()

        watching, task = asyncio.create_task(watch()), asyncio.current_task()
        assert task
        tasks.running.add(task)
        try:
            await application({**scope, "exchange": self}, self.receive, self.send)
        finally:
            tasks.running.discard(task)
            watching.cancel()

    async def receive(self) -> dict[str, Any]:
        if not self.is_read:
            self.is_read = True
            return {"type": "http.request", "body": self.body}
        await self.gone.wait()
        return {"type": "http.disconnect"}

    async def send(self, message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            metrics.requests.labels(message["status"]).observe(time.monotonic() - self.begun)
            # Without the last, nginx would take a whole result from us, and only then find that its client has gone.
            ours = {b"cache-control": b"no-store", b"x-content-type-options": b"nosniff", b"x-accel-buffering": b"no"}
            await self.send_on({**message, "headers": list((dict(message["headers"]) | ours).items())})
        elif not self.result_of:
            await self.send_on(message)
        else:
            self.rest += message.get("body", b"")
            if not message.get("more_body"):
                await self.deliver(self.result_of, bytes(self.rest))

    async def deliver(self, call: ToolCall, data: bytes) -> None:
        """A result counts as fetched once its last byte has gone out on a connection that is still there.

        The last bytes of a write's result, and of a long one, wait until the other end has acknowledged the others.
        A connection that had died without a word, or that breaks halfway, so leaves the call for a retry to join.
        """
        if not call.read_only or len(data) > ONE_WRITE_BYTES:
            head, data = data[:-TAIL_BYTES], data[-TAIL_BYTES:]
            await self.send_on({"type": "http.response.body", "body": head, "more_body": True, "acknowledged": True})
        if not self.gone.is_set():
            on_sent = partial(note_fetched, call.id) if call.retry_key and not call.fetched_at else None
            await self.send_on({"type": "http.response.body", "body": data, "on_sent": on_sent})


def note_fetched(call_id: UUID) -> None:
    if not marking.locked() and not fetched:
        tasks.start(store_fetched())
    fetched.setdefault(call_id, timezone.now())


async def store_fetched() -> None:
    """Marks the delivered results as fetched.

    If this fails, an identical request gets the same result again, which is the safe way to be wrong.
    """
    async with marking:
        while due := dict(fetched):
            try:
                await in_group(clients.mark_fetched, due)
            except DB_UNAVAILABLE as error:
                logger.error("The results of %s calls could not be marked as fetched: %s", len(due), error)
            finally:
                for call_id in due:
                    del fetched[call_id]
            await asyncio.sleep(MARK_EVERY_SECONDS)
