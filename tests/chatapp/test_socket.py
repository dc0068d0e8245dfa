"""Reconnecting equals first load."""

import asyncio
import json
import threading
import time
from contextlib import ExitStack
from socket import create_connection
from uuid import UUID

import pytest
from websockets.client import ClientProtocol
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from chatapp.accounts.models import Token
from chatapp.api.socket import MAX_REQUESTS, EventConsumer
from chatapp.conversations import actions
from chatapp.conversations.models import Conversation, Message
from chatapp.events.bus import bus, group_of
from tests.support.asking import run
from tests.support.client import Chat, Client
from tests.support.pages import session_of
from tests.support.peers import DROP
from tests.support.seeding import seed_conversation
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, fragment, stream, text, thought


def test_whenever_a_watcher_joins_it_ends_up_with_a_fresh_snapshot(clerk, model):
    holds = [threading.Event() for _ in range(3)]
    start = fragment(0, "a", name="refund", arguments='{"order_id": "Z9",')
    parts = [thought("Hm"), holds[0], text("Right"), holds[1], start, holds[2], fragment(arguments='"amount": 1}')]
    model.script(stream(*parts, finish()), stream(text("Half"), DROP), answer())
    chat, watchers = clerk.chat(), []

    with ExitStack() as stack:

        def check(words, state):
            for watcher in watchers:
                watcher.hear(words)
                watcher.read_until(lambda watcher=watcher: watcher.view["state"] == state)
            watchers.append(stack.enter_context(chat.watch()))
            assert [watcher.view for watcher in watchers] == [chat.snapshot()] * len(watchers)

        check("", "idle")
        chat.send()
        for hold, words in zip(holds, ["Hm", "Right", "Z9"], strict=True):
            check(words, "running")
            hold.set()
        check("pending", "waiting")
        chat.approve()
        check("broke before", "idle")
        chat.post("regenerate")
        check("Done.", "idle")


def test_deltas_are_merged_into_frames(clerk, model):
    model.script(stream(*(text("a") for _ in range(500)), finish()))
    with (chat := clerk.chat()).watch() as watcher:
        chat.send()
        watcher.hear('"input": 120')
    frames = [event["text"] for event in watcher.events if event["type"] == "delta"]
    assert "".join(frames) == "a" * 500
    assert len(frames) < 100


def test_a_watcher_that_asks_for_html_gets_blocks_once_and_plain_text_between(clerk, model):
    holds = [threading.Event(), threading.Event()]
    model.script(stream(text("**One**\n\nTwo and three"), holds[0], text(" and four"), holds[1], finish()))
    with (chat := clerk.chat()).watch(html=True) as watcher:
        chat.send()
        for hold, words in zip(holds, ["three", "four"], strict=True):
            watcher.hear(words)
            hold.set()
        watcher.hear('"input": 120')
    first, second = (event for event in watcher.events if "text" in event)
    assert (first["html"], first["open_html"]) == ("<p><strong>One</strong></p>\n", "<p>Two and three</p>\n")
    assert (second["append"], "html" in second) == (" and four", False)
    assert watcher.view["messages"][-1]["html"] == "<p><strong>One</strong></p>\n<p>Two and three and four</p>\n"


def test_a_consumer_that_stalled_through_500_events_takes_a_new_snapshot(clerk):
    conversation, sent = Conversation.objects.get(pk=clerk.chat().id), []

    async def stall():
        inbox, stalled, go = asyncio.Queue(), asyncio.Event(), asyncio.Event()

        async def send(message):
            if "text" in message:
                sent.append(json.loads(message["text"]))
                stalled.set()
                await go.wait()

        inbox.put_nowait({"type": "websocket.connect"})
        inbox.put_nowait(
            {"type": "websocket.receive", "text": json.dumps({"type": "watch", "conversation": str(conversation.id)})}
        )
        consumer = EventConsumer()
        scope = {"headers": [(b"authorization", clerk.headers["Authorization"].encode())]}
        task = asyncio.create_task(consumer(scope, inbox.get, send))
        await stalled.wait()
        Conversation.objects.update(seq=500, title="Title 500")
        for seq in range(1, 501):
            update = {"type": "update", "conversation": str(conversation.id), "heading": {"seq": seq}, "messages": []}
            bus.send(group_of(conversation.id), update)
        go.set()
        while not consumer.mailbox.empty():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        inbox.put_nowait({"type": "websocket.disconnect", "code": 1000})
        await task
        assert group_of(conversation.id) not in bus.hub.groups

    run(stall())
    assert [(frame["type"], frame["conversation"]["title"]) for frame in sent] == [
        ("snapshot", ""),
        ("snapshot", "Title 500"),
    ]


def test_a_heartbeat_catches_up_on_what_no_event_told_and_ends_what_has_lost_its_credential(clerk, site, server):
    chat, revoked = clerk.chat(), site.client("clerk")
    session = session_of("clerk")
    cookie = {"additional_headers": {"Cookie": f"countersign_session={session.session_key}"}, "origin": server.url}
    with (
        chat.watch() as watcher,
        revoked.socket() as one,
        site.client("colleague").socket() as two,
        clerk.socket(**cookie) as three,
        clerk.socket() as idle,
    ):
        Token.objects.filter(user__username="clerk").latest("id").delete()
        site.apply("[users.colleague]\nactive = false")
        session.delete()
        actions.edit(Conversation.objects.get().user, UUID(chat.id), {"title": "From another process"})
        watcher.hear("From another process")
        for socket in (one, two, three):
            with pytest.raises(ConnectionClosed, match="4401"):
                [socket.recv(30) for _ in range(2)]
        assert json.loads(idle.recv(30)) == {"type": "heartbeat", "seqs": {}}


@pytest.mark.parametrize("origin", [None, "null", "http://evil.test", "http://127.0.0.1:1"])
def test_a_cookie_counts_only_from_the_same_origin(clerk, origin):
    cookie = {"Cookie": f"countersign_session={session_of('clerk').session_key}"}
    with pytest.raises(InvalidStatus, match="403"), clerk.socket(additional_headers=cookie, origin=origin):
        pass


def test_a_wrong_token_opens_no_socket(server):
    with pytest.raises(InvalidStatus, match="403"), Client(server, "wrong").socket():
        pass


@pytest.mark.parametrize(("who", "status"), [(["colleague"], 404), (["reviewer"], 404), (["clerk", "approve"], 403)])
def test_others_cannot_watch(clerk, site, model, who, status):
    model.script(calls(("refund", REFUND)))
    chat = clerk.chat()
    with Chat(site.client(*who), chat.id).watch() as watcher:
        assert (watcher.view, watcher.error["status"]) == (None, status)
        chat.send().rest()
        watcher.socket.send('{"type": "ping"}')
        assert json.loads(watcher.socket.recv(10)) == {"type": "heartbeat", "seqs": {}}


def test_a_deleted_conversation_ends_its_watch(clerk):
    with (chat := clerk.chat()).watch() as watcher:
        clerk.ok("DELETE", chat.path)
        watcher.read_until(lambda: watcher.error)
    assert watcher.error["detail"] == "The conversation was deleted."


def test_a_bad_frame_gets_an_error_and_a_flood_closes_the_socket(clerk):
    with clerk.socket() as socket:
        for frame in ("{", b"\0", '{"type": "watch"}', '{"type": "watch", "conversation": 5}'):
            socket.send(frame)
            if (reply := json.loads(socket.recv(10)))["type"] == "heartbeat":  # the server's own may fall here
                reply = json.loads(socket.recv(10))
            assert reply["status"] == 422
        for _ in range(MAX_REQUESTS - 4):
            socket.send('{"type": "ping"}')
        with pytest.raises(ConnectionClosed, match="4429"):
            [socket.recv(10) for _ in range(MAX_REQUESTS)]


def test_a_snapshot_may_be_large_and_a_clients_frame_may_not(clerk, model):
    model.script(answer("word " * 300_000))
    with clerk.ask().watch(html=True) as watcher:
        assert len(watcher.view["messages"][-1]["html"]) > 2**20
        watcher.socket.send("x" * 5000)
        with pytest.raises(ConnectionClosed):
            watcher.read_until(lambda: watcher.error)


def test_an_event_for_a_socket_that_is_closing_logs_no_traceback(clerk, server):
    """A connection outlasts its client's goodbye while the server has something left to send on it.

    How much the system's buffers take is not known, so each client is behind by one more snapshot than the last.
    """
    seed_conversation((chat := clerk.chat()).id, 2)
    Message.objects.update(text="x" * 300_000)
    watch = Frame(Opcode.TEXT, json.dumps({"type": "watch", "conversation": chat.id}).encode())
    (handshake := ClientProtocol(parse_uri(f"ws://127.0.0.1:{server.port}/ws")).connect()).headers.update(clerk.headers)
    logged = server.log.read_text()
    with ExitStack() as stack:
        lines = [stack.enter_context(create_connection(("127.0.0.1", server.port), timeout=30)) for _ in range(10)]
        for snapshots, line in enumerate(lines, 1):
            line.sendall(handshake.serialize())
            assert line.recv(4096).startswith(b"HTTP/1.1 101")
            line.sendall(watch.serialize(mask=True) * snapshots)
        time.sleep(2)
        for line in lines:
            line.sendall(Frame(Opcode.CLOSE, b"").serialize(mask=True))
        chat.choose(title="An event")
        time.sleep(2)  # Daphne looks for failures once a second
    assert "Traceback" not in server.log.read_text().removeprefix(logged)
