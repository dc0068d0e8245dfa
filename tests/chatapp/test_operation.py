"""Probes, metrics and logs, and a node whose disk or client fails it."""

import json
import resource
import socket

import pytest
from websockets.exceptions import ConnectionClosed

from chatapp.conversations.models import Message
from chatapp.review.verification import integrity
from tests.support.client import HTTP
from tests.support.peers import json_response
from tests.support.seeding import seed_conversation
from tests.support.server import Server, until
from tests.support.services import Postgres, small_disk
from tests.support.site import REFUND
from tests.support.streams import answer, calls


def metrics(server):
    lines = HTTP.get(f"{server.url}/metrics", headers={"Authorization": "Bearer for-prometheus"}).text.splitlines()
    return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines if line[0] != "#")}


def test_probes_answer_at_any_address_and_metrics_only_to_their_token(server, clerk):
    statuses = [
        HTTP.get(server.url + path, headers={"Host": "10.0.0.7"}).status_code
        for path in ("/healthz", "/readyz", "/metrics", "/")
    ]
    assert statuses == [200, 200, 401, 400]
    assert HTTP.get(f"{server.url}/metrics", headers=clerk.headers).status_code == 401


def test_logs_and_metrics_tell_what_happened_and_nothing_that_was_said(server, clerk, site, model):
    server.expects_traceback = True
    site.python_tools('@tool\ndef act(word: str):\n    """Acts."""\n    raise KeyError(word)', act="allow")
    model.script(calls(("py_act", {"word": "rhubarb"})), json_response({"error": {"message": "rhubarb"}}, 400))
    before, chat = metrics(server), clerk.ask("rhubarb")
    until(lambda: "turn failed" in server.log.read_text().partition(chat.id)[2])
    lines = [json.loads(line) for line in server.log.read_text().splitlines() if chat.id in line]
    assert {"turn running", "call running", "call unknown", "turn failed"} <= {line["message"] for line in lines}
    assert [len({line[key] for line in lines if key in line}) for key in ("turn", "call")] == [1, 1]
    assert ("KeyError" in str(lines), "rhubarb" in server.log.read_text()) == (True, False)
    unknown = 'countersign_tool_calls_total{status="unknown"}'
    assert metrics(server)[unknown] == before.get(unknown, 0) + 1


def test_a_full_disk_is_an_error_and_nothing_runs_unrecorded(server, clerk, model, service):
    """As the server sees it: no file may grow, nor be written past its first byte."""
    model.script(calls(("refund", REFUND)), answer())
    chat, unlimited = clerk.ask(), resource.RLIM_INFINITY
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
    try:
        refused = clerk.decide(chat.calls[0])
        assert (refused.status_code, "disk is full" in refused.text) == (503, True)
        assert (chat.statuses, service.requests) == (["pending"], [])
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert (chat.approve().rest().statuses, len(service.requests)) == (["succeeded"], 1)
    list(integrity.verify())


def test_a_client_that_stops_reading_is_dropped_before_it_costs_memory(server, clerk):
    seed_conversation((chat := clerk.chat()).id, 4)
    Message.objects.update(text="x" * 250_000)
    until(lambda: not metrics(server)["countersign_sockets"])
    before, line = metrics(server), socket.socket()
    line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    line.connect(("127.0.0.1", server.port))
    with clerk.socket(sock=line, max_queue=1, close_timeout=0) as deaf:
        for _ in range(300):
            deaf.send(json.dumps({"type": "watch", "conversation": chat.id}))
        until(lambda: not metrics(server)["countersign_sockets"])
        assert metrics(server)["process_resident_memory_bytes"] - before["process_resident_memory_bytes"] < 50e6
        with pytest.raises(ConnectionClosed):
            list(deaf)


def readiness(server):
    reply = HTTP.get(f"{server.url}/readyz")
    return reply.status_code, reply.json()["status"]


def test_a_node_that_may_write_no_more_is_not_ready_until_it_may(server):
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, unlimited := resource.RLIM_INFINITY))
    try:
        until(lambda: readiness(server) == (503, "disk full"))
        assert HTTP.get(f"{server.url}/healthz").status_code == 200
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    until(lambda: readiness(server) == (200, "ok"))


def test_a_node_is_not_ready_while_its_disk_is_full():
    with small_disk(16) as disk, Server(disk.folder) as node:
        assert readiness(node) == (200, "ok")
        with disk.full():
            until(lambda: readiness(node) == (503, "disk full"))
        until(lambda: readiness(node) == (200, "ok"))


def test_a_node_is_not_ready_while_the_disk_of_postgresql_is_full(tmp_path):
    with (
        small_disk(100) as disk,
        Postgres(disk.folder) as postgres,
        Server(tmp_path, DATABASE_URL=postgres.url) as node,
    ):
        assert readiness(node) == (200, "ok")
        with disk.full():
            until(lambda: readiness(node) == (503, "disk full"))
        until(lambda: readiness(node) == (200, "ok"))
