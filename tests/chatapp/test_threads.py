import threading
import time

from chatapp.db import pools


def test_jobs_run_one_after_the_other(monkeypatch):
    monkeypatch.setattr(pools, "PATIENCE_SECONDS", 30)
    steps = []

    def job(number):
        steps.append(number)
        time.sleep(0.002)
        steps.append(number)

    with pools.Sequenced(4, "test") as pool:
        list(pool.map(job, range(20)))
    assert steps == sorted([*range(20)] * 2)


def test_a_job_that_is_stuck_lets_the_next_one_start():
    with pools.Sequenced(2, "test") as pool:
        stuck = pool.submit((released := threading.Event()).wait, 30)
        pool.submit(released.set)
        assert stuck.result()
