"""Database work for code that runs on the event loop."""

import asyncio
import contextvars
import math
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from django.db import InternalError, OperationalError, connection
from django.utils import translation

P = ParamSpec("P")
T = TypeVar("T")

# InternalError is PostgreSQL's error for a transaction that paused too long.
DB_UNAVAILABLE = (OperationalError, InternalError)
RECONNECT_SECONDS = 0.5
RECONNECTS = 120
SLOW_SECONDS = 0.05  # twenty times the usual job


class Pool:
    """Threads that each keep their connection. Channels' `database_sync_to_async` reconnects for every call."""

    def __init__(self, size: int) -> None:
        self.threads = ThreadPoolExecutor(size)

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.threads.submit(contextvars.copy_context().run, work))


class OneThreadFirst(Pool):
    """Runs jobs in order on one thread, and uses the others only while that one is held up by a slow job.

    SQLite drops a connection's cache whenever another has written, and threads that swap the interpreter's lock at
    every query starve the event loop. docs/performance.md has the figures.
    """

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.first, self.busy_since = ThreadPoolExecutor(1), math.inf

    def is_held_up(self) -> bool:
        return time.monotonic() - self.busy_since > SLOW_SECONDS

    def timed(self, work: Callable[[], T]) -> T:
        self.busy_since = time.monotonic()
        try:
            return work()
        finally:
            self.busy_since = math.inf

    async def run(self, work: Callable[[], T]) -> T:
        if self.is_held_up():
            return await super().run(work)
        job = self.first.submit(contextvars.copy_context().run, self.timed, work)
        done = asyncio.wrap_future(job)
        try:
            while not (await asyncio.wait([done], timeout=SLOW_SECONDS))[0]:
                if self.is_held_up() and job.cancel():
                    return await super().run(work)
            return done.result()
        finally:
            done.cancel()  # if its caller has been


# For the chat's requests and its turns. With PostgreSQL a thread waits for each answer, and others can use that time.
chat_pool = OneThreadFirst(12) if connection.vendor == "sqlite" else Pool(12)


class Unreachable(OperationalError):
    """There was no connection, so nothing has been done."""


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return await on_thread(chat_pool, partial(function, *args, **kwargs))


async def on_thread(pool: Pool, work: Callable[[], T]) -> T:
    language = translation.get_language()  # which Django does not let into another thread

    def call() -> T:
        try:
            connection.close_if_unusable_or_obsolete()
            connection.close_if_health_check_failed()
            connection.ensure_connection()
        except OperationalError as error:
            raise Unreachable(error) from None
        with translation.override(language):
            return work()

    return await pool.run(call)


async def retry_on_disconnect(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`in_thread`, but it waits out a restart of the database."""
    return await retry_while_unreachable(lambda: in_thread(function, *args, **kwargs))


async def retry_while_unreachable(attempt: Callable[[], Awaitable[T]]) -> T:
    """Work that had begun is not tried again, since it may have been committed."""
    for _ in range(RECONNECTS):
        try:
            return await attempt()
        except Unreachable:
            await asyncio.sleep(RECONNECT_SECONDS)
    return await attempt()
