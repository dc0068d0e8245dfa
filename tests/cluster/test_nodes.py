"""Three nodes on real PostgreSQL and Redis, and two of them behind the nginx sample."""

import json
import os
import signal
import threading
import time

import httpx
import pytest
import redis
from websockets.sync.client import connect

from tests.support import documents
from tests.support.client import HTTP, Chat, Client, Watcher
from tests.support.cluster import cluster
from tests.support.mcp_clients import PlainClient, in_background, with_python_client
from tests.support.peers import API_KEY, Response
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, stream, text


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster"), 3, proxy_changes=[("timeout 240s", "timeout 13s")]) as running:
        yield running


def test_send_on_one_node_join_late_on_a_second_and_approve_and_stop_on_a_third(nodes):
    def chatter(go_on):
        while not go_on.wait(0.03):
            yield text("and ")
        yield from [text("so"), threading.Event()]

    nodes.model.script(
        calls(("refund", REFUND)), Response(chatter(enough := threading.Event()), headers=answer().headers)
    )
    first = nodes.client(0).ask()
    second, third = (Chat(nodes.client(number), first.id) for number in (1, 2))
    with second.watch() as early:
        third.approve()
        early.hear("and and ")
        with first.watch() as late:
            late.read_until(lambda: late.events[-1]["type"] == "delta")
            enough.set()
            late.hear("and so")
            second.post("stop").rest()
            for watcher in (early, late):
                watcher.read_until(lambda watcher=watcher: watcher.view["state"] == "idle")
                assert watcher.view == first.snapshot()
            # A heartbeat can overtake an event that is still in Redis, and then rightly brings a snapshot before it.
            early.socket.send(json.dumps({"type": "ping"}))
            early.read_until(lambda: early.events[-1]["type"] == "heartbeat")
    kinds = " ".join(event["type"] for event in early.events[1:])
    assert ("snapshot" in kinds.replace("snapshot heartbeat", ""), "update" in kinds) == (False, True)
    assert nodes.shop.refunds()["A1"] == 1


def test_a_share_that_is_revoked_on_one_node_ends_the_watch_on_another(nodes):
    nodes.model.script(stream(text("Before"), hold := threading.Event(), text(" after"), finish()))
    chat = nodes.client(0).chat()
    share = chat.client.ok("POST", f"{chat.path}/shares", {"group": "finance"})
    with Chat(nodes.client(1, "signer"), chat.id).watch() as watcher:
        chat.send()
        watcher.hear("Before")
        nodes.client(2).ok("DELETE", f"{chat.path}/shares/{share['id']}")
        hold.set()
        watcher.read_until(lambda: watcher.error)
    assert (watcher.error["status"], " after" in json.dumps(watcher.events)) == (404, False)
    chat.rest()


def test_a_socket_behind_the_proxy_outlasts_a_silent_model_and_redis_forgetting_it(nodes):
    """The silence is longer than the proxy's time limit, and than redis-py's for a quiet connection."""
    nodes.model.script(stream(text("Before"), hold := threading.Event(), text(" after"), threading.Event(), finish()))
    chat, subscribers = nodes.client(2).chat().send(), redis.Redis.from_url(nodes.redis.url)
    address = nodes.nginx.url.replace("https", "wss") + "/ws"
    with subscribers, connect(address, ssl=nodes.tls, additional_headers=chat.client.headers, proxy=None) as socket:
        socket.send(json.dumps({"type": "watch", "conversation": chat.id}))
        (watcher := Watcher(socket)).hear("Before")
        subscribers.client_kill_filter(_type="pubsub")
        until(lambda: len(subscribers.client_list("pubsub")) == 3)
        connections = [each["id"] for each in subscribers.client_list("pubsub")]
        time.sleep(15)
        assert [each["id"] for each in subscribers.client_list("pubsub")] == connections
        hold.set()
        watcher.hear("Before after")
    chat.post("stop").rest()


def test_signing_in_through_the_proxy_and_the_deployment_check(nodes):
    with httpx.Client(base_url=nodes.nginx.url, verify=nodes.tls, headers={"Origin": nodes.nginx.url}) as browser:
        assert "max-age" in browser.get("/accounts/login/").headers["Strict-Transport-Security"]
        form = {"login": "clerk", "password": API_KEY, "csrfmiddlewaretoken": browser.cookies["countersign_csrf"]}
        assert "Secure" in browser.post("/accounts/login/", data=form).headers["Set-Cookie"]
        assert [browser.get(path).status_code for path in ("/", "/", "/metrics")] == [200, 200, 404]
    checked = nodes.nodes[0].run("check", "--deploy", "--fail-level", "WARNING")
    assert checked.returncode == 0, checked.stderr


def test_the_proxy_passes_large_bodies_through_and_leaves_their_refusal_to_the_nodes(nodes):
    data, headers = documents.png() + os.urandom(20 * 2**20), nodes.client(0).headers
    with httpx.Client(base_url=nodes.nginx.url, verify=nodes.tls, headers=headers, timeout=60) as client:
        file_id = client.post("/api/files", files={"file": ("a.png", data)}).json()["id"]
        assert client.get(f"/api/files/{file_id}").content == data
        refused = client.post("/api/files", files={"file": ("a.png", data * 2)})
    assert (refused.status_code, "larger than 25 MiB" in refused.text) == (413, True)


def test_an_mcp_client_waits_behind_nginx_and_its_retry_on_another_node_joins_the_call(nodes):
    token, progress = nodes.nodes[0].run("token", "clerk", "--scope", "tools").stdout.split()[-1], []
    direct, arguments = PlainClient(Client(nodes.nodes[2], token)), {"order_id": "from-a-client", "amount": 20}

    async def note(_progress, _total, message):
        progress.append(message)

    def work(client):
        return client.call_tool("refund", arguments, progress_callback=note)

    waiting = with_python_client(nodes.nginx.url, direct.api.headers, work, verify=nodes.tls)
    until(lambda: progress or (waiting.done() and waiting.result()))
    call = direct.begin("refund", arguments)
    assert progress == [f"waiting for approval: {nodes.nginx.url}/calls/{call['id']}"]
    nodes.client(2).decide(call).raise_for_status()
    assert waiting.result().structured_content == {"receipt": "from-a-client"}
    assert nodes.shop.refunds()["from-a-client"] == 1

    def race(node):
        body = {"tool": "refund", "arguments": arguments, "client_id": "one"}
        return Client(nodes.nodes[node], token).ok("POST", "/tool-calls", body)["id"]

    [raced] = {each.result() for each in [in_background(race, number % 3) for number in range(9)]}
    nodes.client(0).decide({"id": raced}, "deny").raise_for_status()


def test_a_node_that_is_told_to_end_finishes_its_write_and_another_goes_on(nodes):
    """It comes last, since the first node stays down."""
    nodes.shop.script(Response([b"{", hold := threading.Event(), b"}"]))
    nodes.model.script(calls(("refund", REFUND | {"order_id": "B2"})), answer("Went on."))
    chat, leaving = nodes.client(0).ask().approve(), nodes.nodes[0]
    until(lambda: nodes.shop.refunds()["B2"])
    leaving.process.send_signal(signal.SIGTERM)
    until(lambda: HTTP.get(f"{leaving.url}/readyz").status_code == 503)
    hold.set()
    assert leaving.process.wait(30) == 0
    chat = Chat(nodes.client(1), chat.id).rest()
    assert (chat.statuses, chat.last["text"]) == (["succeeded"], "Went on.")
