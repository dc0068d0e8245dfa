"""Database work for code that runs on the event loop, and transactions that others wait for."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from decimal import Decimal
from functools import partial
from typing import Any, ParamSpec, TypeVar

from django.db import InternalError, OperationalError, connection, transaction
from django.db.models import F, Model, QuerySet
from django.utils import translation

from chatapp.common.threads import pool_for_queries

P = ParamSpec("P")
T = TypeVar("T")

AWAY = (OperationalError, InternalError)  # the second is PostgreSQL's for a transaction that paused too long
RECONNECT_SECONDS = 0.5
RECONNECTS = 120

# Channels' database_sync_to_async has one thread for the whole process, and reconnects for every call.
threads = pool_for_queries(4, "database")
sqlite_writer = threading.RLock()  # what runs after a commit may write too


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


async def patiently(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Outlasts a restart of the database. Work that had begun is not tried again, since it may have been committed."""
    for _ in range(RECONNECTS):
        try:
            return await in_thread(function, *args, **kwargs)
        except Unreachable:
            await asyncio.sleep(RECONNECT_SECONDS)
    return await in_thread(function, *args, **kwargs)


@contextmanager
def writing() -> Iterator[None]:
    """A short transaction. SQLite's own wait for its lock is a sleep of up to 100 ms, so threads queue here instead."""
    queue = connection.vendor == "sqlite" and not connection.in_atomic_block
    with sqlite_writer if queue else nullcontext(), transaction.atomic():
        limit_pauses()
        yield


def limit_pauses() -> None:
    """Should this node freeze with its locks, PostgreSQL takes them back well before the others' leases run out."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '5s'")


def lock_available(rows: QuerySet[Any]) -> list[Any]:
    """Locks those of the rows that no other transaction holds, and gives their keys. It never waits."""
    return list(rows.select_for_update(skip_locked=True, no_key=True, of=["self"]).values_list("pk", flat=True))


def add_to(kind: type[Model], row: Mapping[str, object], **amounts: int | Decimal) -> None:
    """Adds to a row of sums, which is made if it is missing."""
    rows, sums = kind._default_manager, {name: F(name) + amount for name, amount in amounts.items() if amount}
    if sums and not rows.filter(**row).update(**sums):
        rows.bulk_create([kind(**row)], ignore_conflicts=True)
        rows.filter(**row).update(**sums)
