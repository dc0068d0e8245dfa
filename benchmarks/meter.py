"""Measures an action's CPU time and queries, and how long it holds up another user, who takes turns with a call.

A request is made alone, then beside that user, and then alone again unless it is long. Quick requests are made beside
that user one after another, so they share one figure for the slowest turn. A command runs once, beside that user.
"""

import resource
import subprocess
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.calls import approved_turns
from benchmarks.processes import exact_cpu_seconds
from tests.support.site import Site

QUICK_SECONDS, LONG_SECONDS = 0.1, 1  # of CPU
BETWEEN_TURNS_SECONDS = 0.2

Work = Callable[[], object]  # it gives a reply, a command that has ended, or nothing


class Action(NamedTuple):
    name: str
    prepare: Callable[[], Work]  # which is not timed
    is_command: bool = False


class Cost(NamedTuple):
    cpu: float
    queries: int
    seconds: float
    status: int  # of the reply or the command, or 0


class Row(NamedTuple):
    name: str
    first: Cost
    later: Cost | None
    seconds: float  # beside the other user
    others_turn: float

    @property
    def has_failed(self) -> bool:
        """A refusal is no failure: some routes can be asked only for something that is not there."""
        return bool(self.first.status) and self.first.status not in range(200, 500)


class Meter:
    def __init__(self, site: Site, counts: dict[bool, Path]) -> None:
        """`counts` has the files that count queries: of commands under True, and of the server under False."""
        self.pid, self.counts, self.other = site.server.process.pid, counts, site.client("colleague")
        self.failed: list[str] = []

    def measure(self, actions: Iterable[Action]) -> Iterator[Row]:
        quick = []
        for action in actions:
            try:
                first = None if action.is_command else self.alone(action)
                if first and first.cpu < QUICK_SECONDS:
                    quick.append((action, first, self.alone(action)))
                    continue
                [shared], turn = self.beside_other([action])
                later = self.alone(action) if first and shared.cpu < LONG_SECONDS else None
                yield Row(action.name, first or shared, later, shared.seconds, turn)
            except (AssertionError, TimeoutError, httpx.HTTPError, subprocess.TimeoutExpired):
                traceback.print_exc()
                self.failed.append(action.name)
        costs, turn = self.beside_other([action for action, _first, _later in quick])
        for (action, first, later), shared in zip(quick, costs, strict=True):
            yield Row(action.name, first, later, shared.seconds, turn)

    def alone(self, action: Action) -> Cost:
        return self.cost(action.prepare(), of_command=False)

    def beside_other(self, actions: list[Action]) -> tuple[list[Cost], float]:
        """Their costs, and the other user's slowest turn."""
        done, prepared = threading.Event(), [(action.prepare(), action.is_command) for action in actions]

        def chat() -> float:
            times = approved_turns(self.other, self.other, 1)
            while not done.wait(BETWEEN_TURNS_SECONDS):
                times += approved_turns(self.other, self.other, 1)
            return max(times)

        with ThreadPoolExecutor(1) as pool:
            chatting = pool.submit(chat)
            try:
                costs = [self.cost(work, of_command=is_command) for work, is_command in prepared]
            finally:
                done.set()
            return costs, chatting.result()

    def cost(self, work: Work, *, of_command: bool) -> Cost:
        before, reply, after = self.read(of_command=of_command), work(), self.read(of_command=of_command)
        status = getattr(reply, "status_code", getattr(reply, "returncode", 0))
        return Cost(after[0] - before[0], after[1] - before[1], after[2] - before[2], status)

    def read(self, *, of_command: bool) -> tuple[float, int, float]:
        commands = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        cpu = commands if of_command else exact_cpu_seconds(self.pid)
        return cpu, self.counts[of_command].stat().st_size, time.monotonic()
