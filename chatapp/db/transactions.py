"""Transactions that others wait for, and their locks.

Locks are taken in one order: a user's clients, budgets, conversations, batches, spending, tools' totals,
the record's head, anything else.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet

sqlite_writer = threading.RLock()  # what runs after a commit may write too
local = threading.local()


@contextmanager
def writing(*, savepoint: bool = True) -> Iterator[None]:
    """A short transaction, or a part of the one that is open.

    SQLite's own wait for its lock is a sleep of up to 100 ms, so this process's threads queue here instead.
    """
    if connection.in_atomic_block:
        with transaction.atomic(savepoint=savepoint):
            yield
        return
    with sqlite_writer if connection.vendor == "sqlite" else nullcontext(), transaction.atomic():
        limit_pauses()
        local.pauses_limited = True
        try:
            yield
        finally:
            local.pauses_limited = False


def limit_pauses() -> None:
    """Has PostgreSQL end this transaction should the node freeze in it, well before the others' leases run out."""
    if not getattr(local, "pauses_limited", False) and connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '5s'")


def lock_available(rows: QuerySet[Any]) -> list[Any]:
    """Locks those of the rows that no other transaction holds, and gives their keys. It never waits."""
    return list(rows.select_for_update(skip_locked=True, no_key=True, of=["self"]).values_list("pk", flat=True))


def lock_numbers(kind: int, numbers: Iterable[int]) -> None:
    """Takes a lock that is no row's on each number, until the transaction ends. SQLite has one writer anyway."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            for number in sorted(set(numbers)):
                cursor.execute("SELECT pg_advisory_xact_lock(%s, %s)", [kind, number % 2**31])
