import asyncio
import base64
import json
import random
from dataclasses import replace
from itertools import accumulate

import pytest
from mcp_types import CallToolResult
from starlette.requests import Request
from starlette.responses import JSONResponse

from agents.tools.base import BrokeOff, Context, CutOff, User
from agents.tools.mcp import McpTool, Server, close_all, definition_digest, links, long_results, stand_ins
from agents.tools.mcp.transports import incoming
from tests.support.mcp_server import PIXEL, SCHEMA, TOOLS, HttpServer, StdioServer

LONG_BYTES = 5000  # more than any message of the handshake
ROWS = [{"order": number, "note": 'Conceição said "😀"\n'} for number in range(200)]
LINK = {"type": "resource_link", "name": "Report", "uri": "files:report.csv"}
REPORT = {"uri": LINK["uri"], "text": "a,b\n" + "1,😀\n" * 2000}
RESOURCES = {LINK["uri"]: [REPORT], "files:note": [{"uri": "files:note", "text": "A note"}]}


def text(words):
    return {"type": "text", "text": words}


REPLIES = {
    "one text": {"content": [text(json.dumps(ROWS, ensure_ascii=False))]},
    "a block for each row": {"content": [text(json.dumps(row)) for row in ROWS], "structuredContent": {"rows": ROWS}},
    "structured content alone": {"content": [], "structuredContent": {"rows": ROWS}},
    "a link to something long": {"content": [text("See:"), LINK]},
    "every kind of block": {
        "content": [
            text("Before\0" * 1000),
            LINK,
            {"type": "image", "data": PIXEL, "mimeType": "image/png"},
            LINK | {"uri": "files:note"},
            {"type": "resource", "resource": {"uri": "files:a.bin", "blob": base64.b64encode(bytes(99)).decode()}},
            text("After"),
        ]
    },
}


@pytest.fixture(autouse=True)
def short_is_long(monkeypatch):
    monkeypatch.setattr(incoming, "LONG_BYTES", LONG_BYTES)
    monkeypatch.setattr(stand_ins, "held", {})


def echo(server):
    async def then_close():
        tool = McpTool(server, "echo", definition_digest(TOOLS["echo"], SCHEMA))
        context = Context(User("ada", "Ada", "", ()), "call-1", 100, print, is_kept=True)
        try:
            return await asyncio.wait_for(tool.run({}, context), 30)
        finally:
            await close_all()

    return asyncio.run(then_close())


def assert_read_as_a_short_one(server, monkeypatch):
    long = echo(server)
    assert not stand_ins.held
    monkeypatch.setattr(incoming, "LONG_BYTES", 2**30)
    short = echo(server)
    assert long == replace(short, text="", utf8=short.text.replace("\0", "\ufffd").encode())


@pytest.mark.parametrize("shape", REPLIES)
def test_a_long_result_is_read_as_a_short_one_is(shape, monkeypatch):
    peer = HttpServer()
    peer.change(reply=REPLIES[shape], resources=RESOURCES)  # before it starts, or it would offer no resources
    with peer:
        assert_read_as_a_short_one(Server(url=peer.url), monkeypatch)


def test_a_commands_long_result_is_read_as_a_short_one_is(tmp_path, monkeypatch):
    peer = StdioServer(tmp_path)
    peer.change(reply=REPLIES["every kind of block"], resources=RESOURCES)
    assert_read_as_a_short_one(Server(command=peer.command), monkeypatch)


@pytest.mark.parametrize("sse_path", ["", "/sse"])
def test_a_long_result_in_an_event_is_read_as_a_short_one_is(sse_path, monkeypatch):
    with HttpServer(legacy=True, sse_path=sse_path) as peer:
        peer.change(reply=REPLIES["one text"])
        assert_read_as_a_short_one(Server(url=peer.url), monkeypatch)


def test_a_long_error_is_an_error_and_its_start_is_given():
    with HttpServer() as peer:
        peer.change(reply={"content": [text("No. " * 2000)], "isError": True})
        with pytest.raises(BrokeOff) as raised:
            echo(Server(url=peer.url))
    assert raised.value.detail == "No. " * 25


def test_long_linked_resources_share_one_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(links, "MAX_KEPT_BYTES", LONG_BYTES)
    peer = StdioServer(tmp_path)
    peer.change(reply={"content": [LINK, LINK | {"uri": "files:note"}]}, resources=RESOURCES)
    result = echo(Server(command=peer.command))
    assert [file.data.decode() for file in result.files] == [REPORT["text"]]
    assert result.utf8.endswith(b"[Its content was not read.]")


def test_a_long_result_that_cannot_be_read_leaves_the_call_unknown():
    result = {"resultType": "complete", "content": [{"type": "text", "text": ["x" * LONG_BYTES]}]}

    async def answer(scope, receive, send):
        asked = await Request(scope, receive).json()
        await JSONResponse({"jsonrpc": "2.0", "id": asked["id"], "result": result})(scope, receive, send)

    with HttpServer() as peer:
        peer.instead.append(answer)
        with pytest.raises(CutOff, match="could not be read"):
            echo(Server(url=peer.url))


def test_a_stand_in_whose_part_is_gone_is_never_taken_for_the_result(monkeypatch):
    async def after_the_hold(session, reply, context):
        await asyncio.sleep(0.01)
        return reply

    monkeypatch.setattr(stand_ins, "HOLD_SECONDS", 0)
    monkeypatch.setattr("agents.tools.mcp.calling.with_linked", after_the_hold)
    with HttpServer() as peer:
        peer.change(reply=REPLIES["one text"])
        with pytest.raises(CutOff, match="could not be read"):
            echo(Server(url=peer.url))


def test_only_so_many_results_are_held():
    message = json.dumps({"jsonrpc": "2.0", "id": 1, "result": REPLIES["one text"]}).encode()

    async def unasked():
        return [stand_ins.with_stand_ins(memoryview(message)) == message for _ in range(stand_ins.MAX_HELD + 1)]

    assert asyncio.run(unasked()) == [False] * stand_ins.MAX_HELD + [True]


def test_only_so_many_processes_read_at_once(monkeypatch):
    message = json.dumps({"jsonrpc": "2.0", "id": 1, "result": REPLIES["one text"]}).encode()
    output_of, changes = long_results.output_of, []

    async def counted(*arguments):
        changes.append(1)
        written = await output_of(*arguments)
        changes.append(-1)
        return written

    async def read():
        short = json.loads(stand_ins.with_stand_ins(memoryview(message)))
        return await long_results.read(CallToolResult.model_validate(short["result"]), ())

    async def one_too_many():
        return await asyncio.gather(*(read() for _ in range(long_results.MAX_PROCESSES + 1)))

    monkeypatch.setattr(long_results, "output_of", counted)
    assert all(json.loads(result.utf8) == ROWS for result in asyncio.run(one_too_many()))
    assert max(accumulate(changes)) == long_results.MAX_PROCESSES


def test_what_is_no_result_passes_unchanged_wherever_it_is_cut():
    chance = random.Random(7)
    listing = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": ROWS}}).encode()
    lines = [listing, b"data: " + listing, listing[:-1], b"Starting up.", b""]
    for _ in range(50):
        sent = b"".join(chance.choice(lines) + chance.choice([b"\n", b"\r\n", b"\r"]) for _ in range(6))
        cuts = sorted(chance.randrange(len(sent)) for _ in range(20))
        reader = incoming.Incoming(in_lines=True)
        assert b"".join(reader.feed(sent[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)) == sent
