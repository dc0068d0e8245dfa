"""A pool for work that is mostly Python.

Threads that swap the interpreter's lock at every query starve the event loop. In a burst of 200 turns, twelve at once
held the streams up four times as long as two did, and were slower themselves.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from django.db import connection

T = TypeVar("T")

PATIENCE_SECONDS = 0.05  # several times the usual job


class Sequenced(ThreadPoolExecutor):
    """A job starts when the one before it has ended, or has proved slow."""

    def __init__(self, size: int, name: str) -> None:
        super().__init__(size, name)
        self.usher = ThreadPoolExecutor(1, f"{name}-usher")

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        admitted = threading.Event()

        def run() -> T:
            admitted.wait()
            return work(*args, **kwargs)

        def admit() -> None:
            admitted.set()
            wait([future], PATIENCE_SECONDS)

        future = super().submit(run)
        self.usher.submit(admit)
        return future


def pool_for_queries(size: int, name: str) -> ThreadPoolExecutor:
    """With PostgreSQL a thread waits for each answer, and others should use that time."""
    return Sequenced(size, name) if connection.vendor == "sqlite" else ThreadPoolExecutor(size, name)
