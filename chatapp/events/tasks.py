"""Starts work on the server's event loop, once the transaction that claims it has been committed."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from django.db import transaction

from chatapp.events.bus import bus

running: set[asyncio.Task[None]] = set()  # a node that is leaving waits for these
leaving = asyncio.Event()


def taking_work() -> bool:
    """False in a command such as `apply`, and on a node that is leaving. Another node's sweep then takes the work."""
    return bus.loop is not None and not leaving.is_set()


def after_commit(function: Callable[..., object], *args: object) -> None:
    """Calls the function on the loop."""
    transaction.on_commit(partial(bus.call, function, *args))


def start(work: Coroutine[Any, Any, None]) -> None:
    running.add(task := asyncio.create_task(work))
    task.add_done_callback(running.discard)
