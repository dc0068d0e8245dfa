"""Group commit: on SQLite, short writes that are waiting at the same time share one transaction.

A commit waits for the disk, which takes longer than such a write. PostgreSQL groups its commits by itself.
"""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ParamSpec, TypeVar

from django.db import connection, transaction
from django.utils import translation

from chatapp.db.threads import in_thread
from chatapp.db.transactions import writing

P = ParamSpec("P")
T = TypeVar("T")

MAX_WRITES = 8  # of a transaction, so that it stays short


@dataclass
class Write:
    work: Callable[[], Any]
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    language: str | None = field(default_factory=translation.get_language)
    outcome: Future[Any] = field(default_factory=Future)

    def run(self) -> Any:
        return self.context.run(translation.override(self.language)(self.work))


waiting: list[Write] = []
committers: set[asyncio.Task[None]] = set()


async def in_group(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`in_thread`, for a function that is one short transaction. It is run again if that has been rolled back."""
    if connection.vendor != "sqlite":
        return await in_thread(function, *args, **kwargs)
    waiting.append(write := Write(partial(function, *args, **kwargs)))
    write.outcome.set_running_or_notify_cancel()  # so it is made even if its caller is cancelled
    if not any(not task.done() for task in committers):
        committers.add(task := asyncio.create_task(commit_waiting(), context=contextvars.Context()))
        task.add_done_callback(committers.discard)
    result: T = await asyncio.wrap_future(write.outcome)
    return result


async def commit_waiting() -> None:
    while group := waiting[:MAX_WRITES]:
        del waiting[:MAX_WRITES]
        if not await commit(group):
            for write in group:
                await commit([write])


async def commit(group: list[Write]) -> bool:
    """Gives each its outcome. False if one of several has failed, and none has been made."""
    try:
        results = await in_thread(run_together, group)
    except Exception as error:  # noqa: BLE001  # each caller raises it
        for write in group:
            write.outcome.set_exception(error)
        return True
    for write, result in zip(group, results, strict=False):
        write.outcome.set_result(result)
    return bool(results)


def run_together(group: list[Write]) -> list[Any]:
    """Makes these writes in one transaction, and gives their results. If one of several fails, it gives none."""
    if len(group) == 1:
        return [group[0].run()]
    with writing():
        try:
            return [write.run() for write in group]
        except Exception:  # noqa: BLE001  # it is raised again when that write is made alone
            transaction.set_rollback(True)
            return []
