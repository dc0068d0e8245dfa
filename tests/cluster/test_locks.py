"""Transactions on PostgreSQL are stopped halfway, by a lock that the test holds, and must not deadlock."""

import threading
from contextlib import contextmanager

import psycopg
import pytest

from tests.support.cluster import cluster
from tests.support.server import until
from tests.support.streams import finish, stream, text


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("locks"), 2) as running:
        yield running


@contextmanager
def holding(nodes, statement):
    with psycopg.connect(nodes.postgres.url) as connection:
        connection.execute(statement)
        yield connection


def waiters(nodes):
    [(count,)] = nodes.rows("SELECT count(*) FROM pg_locks WHERE NOT granted")
    return count


def lease_of(nodes, chat):
    return nodes.rows(f"SELECT lease_until FROM conversations_turn WHERE conversation_id = '{chat.id}'")


def is_renewed(nodes, chat):
    """Waits for the next renewal of the leases. It says no if that is stuck behind a lock, as a second waiter."""
    before = lease_of(nodes, chat)
    until(lambda: lease_of(nodes, chat) != before or waiters(nodes) > 1)
    return waiters(nodes) <= 1


def test_leases_are_renewed_while_a_runner_stores_its_reply_and_the_two_do_not_deadlock(nodes):
    chats, holds = [], [threading.Event(), threading.Event()]
    for hold in holds:
        nodes.model.script(stream(text("Half"), hold, text(" and the rest."), finish()))
        chats.append(nodes.client(0).chat().send())
        until(lambda: chats[-1].last["text"] == "Half")
    other = chats[1]

    # A runner indexes its reply between saving the message and saving the turn.
    with holding(nodes, "LOCK TABLE conversations_searchentry"):
        assert is_renewed(nodes, other)  # so the next renewal is the first to find the reply's last words unsaved
        holds[0].set()
        until(lambda: waiters(nodes))
        was_renewed = is_renewed(nodes, other)
    holds[1].set()

    replies = [chat.rest().last["text"] for chat in chats]
    assert nodes.postgres.deadlocks() == []
    assert was_renewed
    assert replies == ["Half and the rest."] * 2
    assert nodes.rows("SELECT DISTINCT state FROM conversations_turn") == [("done",)]
