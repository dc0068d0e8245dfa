"""How many statements a turn takes, through the API and the real runner. One that writes many rows counts once."""

import json
from collections import Counter
from contextlib import contextmanager

import pytest
from django.db.backends.utils import CursorWrapper
from django.test import Client

from chatapp.accounts.credentials import issue_token
from chatapp.accounts.models import User
from chatapp.calls.execution import running
from chatapp.calls.models import ToolCall
from chatapp.events.bus import bus
from tests.support.streams import answer, calls


@pytest.fixture
def counting(monkeypatch):
    """In every thread. BEGIN is not counted, nor what PostgreSQL alone needs: its locks and its limit on pauses."""

    @contextmanager
    def counting():
        def noting(real):
            def execute(cursor, sql, *args):
                if not sql.startswith(("BEGIN", "SET", "SELECT pg_advisory")):
                    statements.append(sql)
                return real(cursor, sql, *args)

            return execute

        statements = []
        with monkeypatch.context() as patch:
            patch.setattr(CursorWrapper, "execute", noting(CursorWrapper.execute))
            patch.setattr(CursorWrapper, "executemany", noting(CursorWrapper.executemany))
            yield statements

    return counting


class Desk:
    def __init__(self, site, node):
        site.rule("total('amount', '24h', 'everyone') > 1000000", "deny")
        site.apply("[tools.refund]\nmax_parallel = 256")
        node.sweep()
        token = issue_token(User.objects.get(username="clerk"), [])
        self.client = Client(headers={"Authorization": f"Bearer {token}"}, SERVER_NAME="localhost")
        self.model, self.node = site.model, node
        self.path = f"/conversations/{self.post('/conversations')['id']}/messages"
        self.approve(self.ask(1))  # the configuration is read once
        self.ask(0)

    def post(self, path, **body):
        reply = self.client.post(f"/api{path}", json.dumps(body), "application/json")
        assert reply.status_code < 300, reply.text
        self.node.settle()
        return reply.json()

    def ask(self, count):
        first = ToolCall.objects.count() if count else 0
        wanted = [("refund", {"order_id": f"A{first + number}", "amount": 1}) for number in range(count)]
        self.model.script(*[calls(*wanted)] * bool(count), answer())
        self.post(self.path, text="Go.")
        return [{"id": str(call.id), "digest": call.digest} for call in ToolCall.objects.filter(status="pending")]

    def approve(self, seen):
        self.post("/decisions", decision="approve", calls=seen)


@pytest.fixture
def desk(site, node):
    return Desk(site, node)


def test_a_plain_turn(desk, counting):
    desk.model.script(answer())
    with counting() as statements:
        desk.post(desk.path, text="Hello")
    assert len(statements) == 39, "\n".join(statements)


@pytest.mark.parametrize("size", [1, 10, 100])
def test_a_turn_with_a_batch_takes_the_same_statements_at_any_size(desk, counting, size, monkeypatch):
    store, outcomes = running.store, {}

    async def store_together(more, finish):
        """How outcomes are grouped depends on when they come. Here they are one group."""
        outcomes.update(more)
        if len(outcomes) == size:
            await store(outcomes, finish)

    monkeypatch.setattr(running, "store", store_together)
    with counting() as statements:
        desk.approve(desk.ask(size))
    assert ToolCall.objects.filter(status="succeeded").count() == size + 1
    # Two are the test's own. A batch of several also reads its queue, for the total.
    assert len(statements) - 2 == 117 + (size > 1), "\n".join(statements)


def test_each_decision_of_a_batch_reads_only_its_own_call(desk, monkeypatch):
    seen, loaded, from_db = desk.ask(100), Counter(), ToolCall.from_db.__func__
    desk.approve(seen[:1])
    monkeypatch.setattr(ToolCall, "from_db", classmethod(lambda *args: loaded.update("x") or from_db(*args)))
    for call in seen[1:51]:
        desk.approve([call])
    assert loaded["x"] == 2 * 50  # to decide it, and to store its outcome


def test_each_update_is_published_before_the_work_that_it_starts_so_that_no_watcher_needs_a_snapshot(desk, monkeypatch):
    real, order = bus.call, []

    def noting(function, *args):
        order.append(args[1]["type"] if function == bus.send else function.__name__)
        real(function, *args)

    monkeypatch.setattr(bus, "call", noting)
    desk.approve(desk.ask(1))
    steps = [each for each in order if each in ("update", "Runner", "launch")]
    assert steps == ["update", "Runner", "update", "update", "launch", "update", "Runner", "update"]
