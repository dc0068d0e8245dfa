"""Database work for code that runs on the event loop."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from django.db import InternalError, OperationalError, connection
from django.utils import translation

from chatapp.db.pools import pool_for_queries

P = ParamSpec("P")
T = TypeVar("T")

# The second is PostgreSQL's error for a transaction that paused too long.
DB_UNAVAILABLE = (OperationalError, InternalError)
RECONNECT_SECONDS = 0.5
RECONNECTS = 120

# Channels' database_sync_to_async has one thread for the whole process, and reconnects for every call.
threads = pool_for_queries(4, "database")


class Unreachable(OperationalError):
    """There was no connection, so nothing has been done."""


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return await on_thread(threads, partial(function, *args, **kwargs))


async def on_thread(pool: ThreadPoolExecutor, work: Callable[[], T]) -> T:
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

    return await asyncio.get_running_loop().run_in_executor(pool, contextvars.copy_context().run, call)


async def retry_on_disconnect(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`in_thread`, but it waits out a restart of the database.

    Work that had begun is not tried again, since it may have been committed.
    """
    for _ in range(RECONNECTS):
        try:
            return await in_thread(function, *args, **kwargs)
        except Unreachable:
            await asyncio.sleep(RECONNECT_SECONDS)
    return await in_thread(function, *args, **kwargs)
