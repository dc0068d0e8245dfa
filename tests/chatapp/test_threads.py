import asyncio
import threading

from chatapp.db import threads
from tests.support.asking import run


def test_jobs_run_in_order_on_one_thread(monkeypatch):
    monkeypatch.setattr(threads, "SLOW_SECONDS", 30)
    pool, steps = threads.OneThreadFirst(4), []

    def job(number):
        return lambda: steps.append((number, threading.current_thread()))

    async def all_at_once():
        await asyncio.gather(*(pool.run(job(number)) for number in range(20)))

    run(all_at_once())
    assert steps == [(number, steps[0][1]) for number in range(20)]


def test_a_job_that_is_stuck_lets_the_next_one_start():
    pool, released = threads.OneThreadFirst(1), threading.Event()

    async def both():
        return await asyncio.gather(pool.run(lambda: released.wait(30)), pool.run(released.set))

    assert run(both()) == [True, None]
