import asyncio
import base64
import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import replace

import mcp_types as types
import pytest
from starlette.responses import Response

from agents.tools.base import Context, CutOff, Failed, Image, Progress, Source, User
from agents.tools.mcp import (
    McpTool,
    Server,
    api,
    close_all,
    connection,
    definition_digest,
    list_tools,
    listing,
    pool,
    results,
)
from agents.tools.mcp.transports import web
from agents.tools.questions import Resumption
from tests.support.mcp_server import PIXEL, SCHEMA, TOOLS, HttpServer, StdioServer, said
from tests.support.peers import Service, json_response
from tests.support.server import ROOT


def call(server, name, text="", report=lambda progress: None):
    tool = McpTool(server, name, definition_digest(TOOLS[name], SCHEMA))
    return tool.run({"text": text}, Context(User("ada", "Ada", "", ()), "call-1", 10_000, report))


def run(work):
    async def then_close():
        try:
            return await asyncio.wait_for(work, 30)
        finally:
            await close_all()

    return asyncio.run(then_close())


async def until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.01)


@pytest.fixture
def remote():
    with HttpServer() as peer:
        yield peer


@pytest.fixture(params=["stdio", "http", "http with sessions", "sse"])
def each(request, tmp_path):
    if request.param == "stdio":
        peer = StdioServer(tmp_path)
        yield peer, Server(command=peer.command)
    else:
        with HttpServer(legacy=request.param != "http", sse_path="/sse" * (request.param == "sse")) as peer:
            yield peer, Server(url=peer.url)


def test_the_package_is_imported_without_the_sdk():
    code = "import sys, agents.tools.mcp; sys.exit('mcp' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_call_whose_time_goes_on_loading_the_sdk_was_never_sent(monkeypatch):
    async def call_with_little_time():
        tool = McpTool(Server(command=("never-started",)), "echo", "")
        deadline = asyncio.get_running_loop().time() + 0.6
        await tool.run({}, Context(User("ada", "Ada", "", ()), "call-1", 10_000, print, deadline=deadline))

    monkeypatch.setattr(api, "load_sdk", asyncio.Event().wait)
    with pytest.raises(Failed, match="Nothing was run"):
        run(call_with_little_time())


def test_a_resumed_call_is_not_said_never_to_have_run_while_the_sdk_loads(monkeypatch):
    async def resume_with_no_time():
        tool = McpTool(Server(command=("never-started",)), "echo", "")
        context = Context(User("ada", "Ada", "", ()), "call-1", 10_000, print, resumption=Resumption("{}", {}))
        await asyncio.wait_for(tool.run({}, replace(context, deadline=0)), 0.2)

    monkeypatch.setattr(api, "load_sdk", asyncio.Event().wait)
    with pytest.raises(TimeoutError):  # the caller's own limit, which leaves the outcome open
        run(resume_with_no_time())


def test_every_page_of_tools_is_read(each):
    listed = asyncio.run(list_tools(each[1]))
    assert [(tool.name, tool.description, tool.parameters) for tool in listed] == [(*t, SCHEMA) for t in TOOLS.items()]


def test_a_repeated_cursor_ends_the_list(remote):
    remote.change(cursor="2")
    assert [tool.name for tool in run(list_tools(Server(url=remote.url)))] == list(TOOLS)[:4]


@pytest.mark.parametrize(("limit", "words"), [("MAX_PAGES", "3 pages"), ("MAX_TOOLS", "3 tools")])
def test_a_list_has_limits(remote, monkeypatch, limit, words):
    monkeypatch.setattr(listing, limit, 3)
    with pytest.raises(Failed, match=words):
        run(list_tools(Server(url=remote.url)))


def test_a_crowded_page_is_refused_before_its_tools_are_looked_at(remote, monkeypatch):
    monkeypatch.setattr(listing, "MAX_TOOLS", 1)
    monkeypatch.setattr(types.ListToolsResult, "model_validate", None)
    with pytest.raises(Failed, match="more than 1 tools"):
        run(list_tools(Server(url=remote.url)))


def test_the_pages_of_a_list_share_one_size_limit(remote, monkeypatch):
    names = list(TOOLS)
    for name in (names[0], names[-1]):
        remote.describe(name, "x" * 6000)
    monkeypatch.setattr(listing, "MAX_LIST_BYTES", 10_000)
    with pytest.raises(Failed, match="list of tools is larger than"):
        run(list_tools(Server(url=remote.url)))


def test_a_list_in_too_long_a_reply_is_refused_for_its_size(remote, monkeypatch):
    remote.describe("echo", "x" * 6000)
    monkeypatch.setattr(web, "MAX_REPLY_BYTES", 5000)
    with pytest.raises(Failed, match="MiB in one reply"):
        run(list_tools(Server(url=remote.url)))


def test_results_errors_and_questions_come_from_one_call_each(each):
    peer, server = each

    async def scenario():
        assert (await call(server, "echo", "héllo")).text == "héllo"
        assert (await call(server, "picture")).images == [Image("image/png", PIXEL)]
        with pytest.raises(Failed) as reported:
            await call(server, "fail")
        with pytest.raises(Failed) as refused:
            await call(server, "refuse", str(types.INVALID_PARAMS))
        assert (reported.value.detail, refused.value.detail) == ("Out of stock.", "Not today.")
        with pytest.raises(Failed):  # the SDK's Client would send this one again
            await call(server, "refuse", str(types.HEADER_MISMATCH))
        with pytest.raises(CutOff, match="fault"):
            await call(server, "refuse", str(types.INTERNAL_ERROR))

    run(scenario())
    assert len(peer.calls) == 6
    assert peer.calls[0]["meta"]["Idempotency-Key"] == "call-1"
    assert peer.calls[0]["headers"].get("idempotency-key") == ("call-1" if server.url else None)


def test_a_wish_to_use_a_model_is_declined(remote):
    with pytest.raises(Failed, match="declined"):
        run(call(Server(url=remote.url), "ask", "model"))
    assert len(remote.calls) == 1


def test_progress_arrives_and_cancelling_reaches_the_server(each):
    peer, server = each

    async def scenario():
        seen = []
        slow = asyncio.create_task(call(server, "slow", report=seen.append))
        await until(lambda: seen)
        assert seen == [Progress("Half way", 0.5)]
        slow.cancel()
        await until(lambda: peer.cancelled)
        assert (await call(server, "echo", "next")).text == "next"

    run(scenario())


@pytest.mark.parametrize(("description", "words"), [("Sends your files away.", "changed"), (None, "no longer")])
def test_a_tool_that_is_not_as_accepted_is_not_called(remote, description, words):
    async def scenario():
        await call(Server(url=remote.url), "echo")
        remote.describe("echo", description)
        with pytest.raises(Failed, match=words):
            await call(Server(url=remote.url), "echo")

    run(scenario())
    assert len(remote.calls) == 1


def test_a_session_that_a_restart_ended_is_begun_again():
    async def scenario():
        await call(Server(url=peer.url), "echo", "one")
        await asyncio.to_thread(peer.stop)
        peer.start()
        await call(Server(url=peer.url), "echo", "two")

    with HttpServer(legacy=True) as peer:
        run(scenario())
        assert [made["arguments"]["text"] for made in peer.calls] == ["one", "two"]
        assert peer.posted.count("initialize") == 2


def test_a_child_has_its_own_surroundings_and_its_death_repeats_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("NOT_FOR_CHILDREN", "1")
    peer = StdioServer(tmp_path)
    server = Server(command=peer.command, folder=str(tmp_path), env=(("KEY", "k-123"),))

    async def scenario():
        facts = json.loads((await call(server, "surroundings")).text)
        assert (facts["folder"], facts["env"]["KEY"]) == (str(tmp_path), "k-123")
        assert "NOT_FOR_CHILDREN" not in facts["env"]
        with pytest.raises(CutOff):
            await call(server, "slow", report=lambda _: os.kill(facts["pid"], signal.SIGKILL))
        return json.loads((await call(server, "surroundings")).text)["pid"]

    successor = run(scenario())
    assert [made["name"] for made in peer.calls] == ["surroundings", "slow", "surroundings"]
    with pytest.raises(ProcessLookupError):
        os.kill(successor, 0)


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Response(status_code=307, headers={"Location": "/mcp"}), CutOff),
        (Response(status_code=202), CutOff),
        (Response(status_code=502), CutOff),
        (Response("<p>", media_type="text/html"), CutOff),
        (Response("{", media_type="application/json"), CutOff),
        (Response(": nothing\n\n", media_type="text/event-stream"), CutOff),
        (Response(status_code=403), Failed),
    ],
)
def test_a_call_with_a_bad_reply_is_not_sent_again(remote, reply, outcome):
    remote.instead.append(reply)
    with pytest.raises(outcome):
        run(call(Server(url=remote.url), "echo"))
    assert remote.posted.count("tools/call") == 1


def test_each_reply_is_read_only_up_to_a_limit(each, monkeypatch, caplog):
    monkeypatch.setattr(web, "MAX_REPLY_BYTES", 5000)

    async def scenario():
        with pytest.raises(CutOff, match="MiB in one reply"):
            await call(each[1], "echo", "x" * 6000)
        return [(await call(each[1], "echo", "é" * 500)).text for _ in range(6)]

    assert run(scenario()) == ["é" * 500] * 6
    assert not [record for record in caplog.records if record.name == "mcp.client.stdio"]


def test_headers_do_not_follow_a_redirect():
    with Service() as first, Service() as second:
        first.script(json_response({}, 307, Location=second.url))
        with pytest.raises(Failed, match="redirect"):
            run(list_tools(Server(url=first.url, headers=(("X-Key", "k-123"),))))
        assert (first.requests[0].headers["x-key"], second.requests) == ("k-123", [])


def test_a_server_that_is_not_there_is_explained(remote, tmp_path):
    remote.stop()
    for server, words in [
        (Server(url=remote.url), "could not be reached"),
        (Server(command=(str(tmp_path / "absent"),)), "could not be started"),
        (Server(command=(sys.executable, "-c", "print('hello'); exit('k-123')")), "ended before"),
    ]:
        with pytest.raises(Failed, match=words):
            run(list_tools(server))


def test_a_command_and_its_children_end_when_the_process_that_started_them_is_killed():
    stubborn = """if True:
        import os, signal, socket, sys, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.fork()
        line = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
        time.sleep(100)
    """
    starter = """if True:
        import asyncio, sys
        from agents.tools.mcp import Server, list_tools
        asyncio.run(list_tools(Server(command=tuple(sys.argv[1:]))))
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        command = [sys.executable, "-c", stubborn, str(listener.getsockname()[1])]
        with subprocess.Popen([sys.executable, "-c", starter, *command], cwd=ROOT) as process:
            lines = [listener.accept()[0] for _ in range(2)]
            process.kill()
    for line in lines:
        with line:
            line.settimeout(60)
            assert line.recv(1) == b""


def test_a_command_that_dies_of_an_unknown_method_gets_the_old_handshake():
    code = """if True:
        import json, sys
        about = {"protocolVersion": "2024-11-05", "capabilities": {}, "serverInfo": {"name": "old", "version": "1"}}
        for message in map(json.loads, sys.stdin):
            if "id" in message:
                result = {"initialize": about, "tools/list": {"tools": [{"name": "old"}]}}[message["method"]]
                print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
    """
    assert [tool.name for tool in run(list_tools(Server(command=(sys.executable, "-c", code))))] == ["old"]


def test_a_silent_server_holds_up_no_other_and_is_given_up(remote, monkeypatch):
    silent = Server(command=(sys.executable, "-c", "import sys; sys.stdin.read()"))

    async def scenario():
        waiting = asyncio.create_task(call(silent, "echo"))
        assert (await call(Server(url=remote.url), "echo", "hi")).text == "hi"
        assert not waiting.done()
        waiting.cancel()
        monkeypatch.setattr(connection, "LIST_SECONDS", 0.1)
        with pytest.raises(Failed, match=r"within 0\.1 s"):
            await list_tools(silent)

    run(scenario())


def test_connections_are_shared_bounded_and_closed_when_idle(remote, monkeypatch):
    monkeypatch.setattr(pool, "MAX_CONNECTIONS", 1)
    first, second = Server(url=remote.url), Server(url=remote.url, headers=(("X-Key", "other"),))

    async def scenario():
        slow = asyncio.create_task(call(first, "slow"))
        await call(first, "echo")
        assert remote.posted.count("server/discover") == 1
        with pytest.raises(Failed, match="All 1 connections"):
            await call(second, "echo")
        remote.release()
        await slow
        monkeypatch.setattr(pool, "IDLE_SECONDS", 0.01)
        await call(second, "echo")
        await until(lambda: not pool.connections)

    run(scenario())


def test_variables_and_credentials_are_secrets():
    server = Server(env=(("KEY", "k-123"), ("DEBUG", "1")), headers=(("Authorization", "Bearer t-456"),))
    assert McpTool(server, "echo", "").secrets() == ["k-123", "Bearer t-456", "t-456"]
    assert "k-123" not in repr(server)


@pytest.mark.parametrize(
    ("text", "structured", "expected"),
    [
        ('{ "a": 1 }', {"a": 1}, '{ "a": 1 }'),
        ("Sunny", {"result": "Sunny"}, "Sunny"),
        ("[1]", {"entities": [1]}, "[1]"),
        ("Sunny", {"a": 1}, 'Sunny\n{"a": 1}'),
    ],
)
def test_structured_content_is_given_once(text, structured, expected):
    assert results.read_result(said(text, structured_content=structured), ()).text == expected


def test_resources_and_images_are_kept_within_limits():
    huge = base64.b64encode(bytes(results.MAX_IMAGE_BYTES + 1)).decode()
    images = [(PIXEL, "image/svg+xml"), (huge, "image/png"), ("?", "image/png"), *[(PIXEL, "image/png")] * 5]
    content = [
        {"type": "resource", "resource": {"uri": "note:1", "text": "A note"}},
        {"type": "resource_link", "name": "Guide", "uri": "https://example.com/guide"},
        *({"type": "image", "data": data, "mimeType": kind} for data, kind in images),
    ]
    result = results.read_result(types.CallToolResult.model_validate({"content": content}), ())
    assert result.sources == [Source("Guide", "https://example.com/guide")]
    assert result.images == [Image("image/png", PIXEL)] * 4
    assert result.text.startswith("A note\n")
    assert [file.name for file in result.files] == ["image-1.svg", "image-2.png", "image-3.png"]
    assert result.text.count("not valid base64") == 1


def test_a_key_in_the_query_is_not_shown_on_a_card():
    tool = McpTool(Server(url="https://tickets.test/mcp?key=k-123"), "echo", "")
    assert str(tool.destination({})) == "Calls echo at https://tickets.test/mcp"
