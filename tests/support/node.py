"""The product's own runner, gate and sweep in the test's process, with no timer, so that a test picks their order."""

import asyncio
import time
from contextlib import contextmanager
from functools import cache
from threading import Thread

from chatapp.calls.execution import running
from chatapp.calls.models import ToolCall
from chatapp.conversations.models import Turn
from chatapp.events import tasks
from chatapp.events.bus import bus
from chatapp.operations.serving import node
from chatapp.turns import runner

LONG_AGO = "2000-01-01T00:00Z"


def end_leases():
    """As time would, once their node has gone."""
    for kind in (ToolCall, Turn):
        kind.objects.exclude(lease_until=None).update(lease_until=LONG_AGO)


@cache
def event_loop():
    Thread(target=(loop := asyncio.new_event_loop()).run_forever, daemon=True).start()
    asyncio.run_coroutine_threadsafe(node.listen(), loop)
    return loop


class Node:
    def __init__(self, *peers):
        self.peers = peers

    def __enter__(self):
        bus.loop = event_loop()
        return self

    def __exit__(self, *args):
        self.kill()
        bus.loop = None

    def on_loop(self, function):
        async def call():
            return function()

        return asyncio.run_coroutine_threadsafe(call(), bus.loop).result()

    def settle(self):
        """Until each response and call has been stored, or is held by its peer."""
        deadline = time.monotonic() + 30
        while self.on_loop(lambda: len(tasks.running)) != sum(peer.held for peer in self.peers):
            assert time.monotonic() < deadline, tasks.running
            time.sleep(0.001)

    def sweep(self):
        while node.sweep_once({call.id for call in running.calls_here()}, set()):
            self.settle()

    @contextmanager
    def leaving(self):
        """What is decided meanwhile is stored, and nothing is started."""
        tasks.leaving.set()
        try:
            yield
        finally:
            tasks.leaving.clear()

    def kill(self):
        """Nothing that was under way gets stored."""
        self.on_loop(lambda: [task.cancel() for task in tasks.running])
        while self.on_loop(lambda: len(tasks.running)):
            time.sleep(0.001)
        for peer in self.peers:
            peer.release()
        assert (runner.runners, running.batches) == ({}, {})

    def crash(self):
        self.settle()
        self.kill()
        end_leases()
        self.sweep()
