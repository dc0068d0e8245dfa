"""/mcp, as MCP clients use it."""

import asyncio
import base64
import json
import signal
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest
from django.utils import timezone

from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import Token, User
from chatapp.api.mcp import waiting as waits
from chatapp.calls.models import ToolCall
from chatapp.common.errors import TooMany
from tests.support.client import HTTP
from tests.support.mcp_clients import (
    ACCEPT,
    PlainClient,
    call_in,
    in_background,
    request_for,
    text_of,
    with_python_client,
    with_typescript_client,
)
from tests.support.peers import DROP, Response, json_response
from tests.support.server import until
from tests.support.site import REFUND

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.fixture
def editor(server, site):
    return PlainClient(site.client("clerk", "tools"))


def waiting_call(clerk):
    return until(lambda: clerk.ok("GET", "/approvals?own=true")["items"])[0]["call"]


def ended(call):
    until(ToolCall.objects.filter(pk=call["id"], finished_at__isnull=False).exists)


def streaming(name, arguments):
    """A request whose response begins as soon as it waits."""
    request = request_for(name, arguments)
    request["params"]["_meta"]["progressToken"] = 1
    return request


def read_until(connection, words):
    read = b""
    while words not in read:
        read += (more := connection.recv(4096))
        assert more, read
    return read


@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_python_client_lists_waits_for_an_approval_and_gets_the_result(site, editor, clerk, mode, revision):
    site.tool("hidden", level=None)
    progress = []

    async def note(_progress, _total, message):
        progress.append(message)

    async def work(client):
        tools = (await client.list_tools()).tools
        return client.protocol_version, tools, await client.call_tool("refund", REFUND, progress_callback=note)

    working = with_python_client(site.server.url, editor.api.headers, work, mode)
    until(lambda: progress or working.done())
    call = waiting_call(clerk)
    assert progress == [f"waiting for approval: {site.server.url}/calls/{call['id']}"]
    assert not site.service.requests
    clerk.decide(call).raise_for_status()
    spoken, tools, result = working.result()
    assert spoken == revision
    assert [tool.name for tool in tools] == ["current_time", "refund", "countersign_wait"]
    assert [tool.annotations.read_only_hint for tool in tools] == [True, False, True]
    assert tools[1].input_schema["required"] == ["order_id", "amount"]
    assert not result.is_error
    assert result.structured_content == json.loads(result.content[0].text) == {"receipt": "R-1"}
    assert len(site.service.requests) == 1


@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_typescript_client_does_the_same(site, editor, clerk, mode, revision):
    working = with_typescript_client(site.server.url, editor.api.headers, "refund", REFUND, mode)
    until(lambda: ToolCall.objects.exists() or (working.done() and working.result()))
    clerk.decide(call := waiting_call(clerk)).raise_for_status()
    seen = working.result()
    assert seen["revision"] == revision
    assert [tool["name"] for tool in seen["tools"]] == ["current_time", "refund", "countersign_wait"]
    assert seen["progress"][0].endswith(f"/calls/{call['id']}")
    assert seen["result"]["structuredContent"] == {"receipt": "R-1"}


def test_a_call_that_is_not_over_gives_its_id_and_link_and_can_be_waited_for(site, editor, clerk):
    site.rule("args.amount > 10")
    early = editor.call("refund", REFUND, wait=0)
    call = call_in(early)
    assert not early["isError"]
    assert "has not run yet" in text_of(early)
    assert f"{site.server.url}/calls/{call['id']}" in text_of(early)
    clerk.decide(call).raise_for_status()
    assert "second person" in text_of(editor.wait_for(call, wait=0))
    assert PlainClient(site.client("clerk", "tools")).wait_for(call)["isError"]
    waiting = in_background(editor.wait_for, call)
    site.client("signer").decide(call).raise_for_status()
    assert text_of(waiting.result()) == text_of(editor.wait_for(call)) == '{"receipt": "R-1"}'


def test_an_identical_call_joins_until_the_result_has_been_fetched_and_then_asks_with_a_warning(site, editor, clerk):
    call = editor.begin("refund", REFUND)
    assert editor.begin("refund", {"amount": 20.0, "order_id": "A1"}) == call
    assert PlainClient(site.client("clerk", "tools")).begin("refund", REFUND)["id"] != call["id"]
    clerk.decide(call).raise_for_status()
    ended(call)
    assert call_in(editor.call("refund", REFUND)) == call | {"status": "succeeded"}
    again = clerk.ok("GET", f"/tool-calls/{editor.begin('refund', REFUND)['id']}")
    assert again["status"] == "pending"
    assert "This would repeat it" in again["reason"]
    assert len(site.service.requests) == 1


def test_a_request_that_a_frozen_node_reads_after_its_retry_was_answered_is_no_new_call(site, editor, clerk):
    clerk.decide(call := editor.begin("refund", REFUND)).raise_for_status()
    ended(call)
    site.server.process.send_signal(signal.SIGSTOP)
    try:
        with editor.unread(request_for("refund", REFUND)):
            pass
        ToolCall.objects.update(fetched_at=timezone.now())  # as the node that took the retry would
    finally:
        site.server.process.send_signal(signal.SIGCONT)
    assert editor.begin("refund", REFUND | {"amount": 1})["status"] == "pending"
    assert clerk.ok("GET", "/approvals?own=true")["items"][0]["call"]["arguments"]["amount"] == 1
    assert ToolCall.objects.count() == 2


def test_a_request_that_arrived_before_the_result_was_fetched_joins(editor, clerk):
    clerk.decide(call := editor.begin("refund", REFUND)).raise_for_status()
    ended(call)
    ToolCall.objects.update(fetched_at=timezone.now() + timedelta(minutes=5))
    assert editor.begin("refund", REFUND) == call | {"status": "succeeded"}


@pytest.mark.parametrize(("minutes", "status"), [(8, "succeeded"), (11, "pending")])
def test_a_result_that_nobody_fetched_is_joined_for_ten_minutes(editor, clerk, minutes, status):
    clerk.decide(call := editor.begin("refund", REFUND)).raise_for_status()
    ended(call)
    ToolCall.objects.update(finished_at=timezone.now() - timedelta(minutes=minutes))
    assert editor.begin("refund", REFUND)["status"] == status


def test_a_long_list_of_tools_comes_in_pages(site, editor):
    site.python_tools("".join(f"@tool\ndef t{number}() -> str:\n    'Acts.'\n" for number in range(600)))
    site.apply('[[permissions]]\ntoolset = "py"\nlevel = "ask"')
    first = editor.post(LIST).json()["result"]
    second = editor.post(LIST | {"params": {"cursor": first["nextCursor"]}}).json()["result"]
    names = [tool["name"] for tool in first["tools"] + second["tools"]]
    assert len(names) == len(set(names)) == 603
    assert "nextCursor" not in second


def test_a_client_id_gives_the_same_call_even_after_its_result(site, editor, clerk):
    clerk.decide(call := editor.begin("refund", REFUND, client_id="one")).raise_for_status()
    for _ in range(2):
        assert call_in(editor.call("refund", REFUND, client_id="one")) == call | {"status": "succeeded"}
    assert "other arguments" in text_of(editor.call("refund", REFUND | {"amount": 1}, client_id="one"))


@pytest.mark.parametrize("request_of", [request_for, streaming])
@pytest.mark.parametrize("breaks", ["while it waits", "within the result"])
def test_a_retry_after_a_broken_connection_gets_the_result_of_the_one_run(site, editor, clerk, request_of, breaks):
    site.service.script(json_response({"receipt": "R" * 40_000}))
    with editor.unread(request_of("refund", REFUND)) as connection:
        call = waiting_call(clerk)
        if breaks == "while it waits":
            connection.close()
        clerk.decide(call).raise_for_status()
        if breaks == "within the result":
            read_until(connection, b"RRR")
    ended(call)
    result = editor.call("refund", REFUND, wait=0)
    assert call_in(result)["id"] == call["id"]
    assert result["structuredContent"] == {"receipt": "R" * 40_000}
    assert len(site.service.requests) == 1


def test_a_cancelled_request_ends_its_wait_and_leaves_its_call(editor, clerk):
    with editor.unread(streaming("refund", REFUND)) as connection:
        read_until(connection, b"waiting for approval")
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        assert editor.post(cancel).status_code == 202
        connection.settimeout(30)  # which is sooner than the wait would end by itself
        read_until(connection, b"has not run yet")
    assert waiting_call(clerk)["id"] == editor.begin("refund", REFUND)["id"]


def test_a_wait_is_answered_when_the_server_leaves_and_goes_on_after_the_restart(site, server, editor, clerk):
    with editor.unread(streaming("refund", REFUND)) as connection:
        read_until(connection, b"waiting for approval")
        server.process.send_signal(signal.SIGTERM)
        read_until(connection, b"has not run yet")
    server.process.wait(30)
    server.start()
    call = waiting_call(clerk)
    retry = in_background(editor.call, "refund", REFUND)
    clerk.decide(call).raise_for_status()
    assert call_in(retry.result())["id"] == call["id"]
    assert len(site.service.requests) == 1


@pytest.mark.parametrize("how", ["revoked", "deactivated"])
def test_the_end_of_a_clients_access_ends_its_wait_and_cancels_its_calls(site, editor, how):
    with editor.unread(streaming("refund", REFUND)) as connection:
        read_until(connection, b"waiting for approval")
        if how == "revoked":
            Token.objects.get().delete()
        else:
            site.apply("[users.clerk]\nactive = false")
        read_until(connection, b"access has ended")
    until(ToolCall.objects.filter(status="cancelled").exists)
    assert editor.post(LIST).status_code == 401


def test_denials_edits_and_unknown_outcomes_reach_the_client(site, editor, clerk):
    clerk.decide(call := editor.begin("refund", REFUND), "deny", reason="Wrong order.").raise_for_status()
    assert (denied := editor.wait_for(call))["isError"]
    assert json.loads(text_of(denied))["reason"] == "Wrong order."
    clerk.decide(call := editor.begin("refund", REFUND), arguments=REFUND | {"amount": 5}).raise_for_status()
    assert '"amount":5' in editor.wait_for(call)["content"][1]["text"]
    site.service.script(Response([b"{", DROP]))
    clerk.decide(call := editor.begin("refund", REFUND)).raise_for_status()
    assert (unknown := editor.wait_for(call))["isError"]
    assert json.loads(text_of(unknown))["error"] == "unknown"


def test_what_is_not_offered_is_not_run(site, editor):
    site.tool("hidden", level=None)
    site.permit("read_attachment", "allow")
    for name in ("hidden", "absent"):
        assert f"No tool named “{name}”" in text_of(editor.call(name, REFUND))
    assert "read_attachment" not in editor.post(LIST).text
    assert call_in(editor.call("read_attachment", {}))["status"] == "blocked"
    assert call_in(editor.call("refund", {"amount": "all"}))["status"] == "invalid"
    site.apply("[settings]\ntools_enabled = false")
    assert [tool["name"] for tool in editor.post(LIST).json()["result"]["tools"]] == ["countersign_wait"]
    assert call_in(editor.call("refund", REFUND))["status"] == "blocked"
    assert not site.service.requests


def test_run_python_computes_and_its_description_says_what_a_client_lacks(site, editor):
    site.permit("run_python", "allow")
    warned = [tool["name"] for tool in editor.post(LIST).json()["result"]["tools"] if "do not work" in str(tool)]
    assert warned == ["run_python"]
    saved = editor.call("run_python", {"code": "save('a.txt', str(6 * 7))"})["content"][-1]["resource"]
    assert base64.b64decode(saved["blob"]) == b"42"
    for code in ("read(-1)", "rows('a.txt')"):
        assert (result := editor.call("run_python", {"code": code}))["isError"], result
    assert "None was made" in str(editor.call("run_python", {"code": f"propose('refund', {REFUND})"}))
    assert not ToolCall.objects.filter(name="refund").exists()


def test_a_users_waits_are_capped_and_one_that_ends_makes_room():
    async def run():
        async with AsyncExitStack() as stack:

            def wait(user_id):
                return waits.opened(Credential(User(pk=user_id)), 1, "")

            for _ in range(waits.MAX_WAITS - 1):
                await stack.enter_async_context(wait(1))
            for _ in range(2):
                async with wait(1), wait(2):
                    with pytest.raises(TooMany, match="500 requests"):
                        await stack.enter_async_context(wait(1))

    asyncio.run(run())
    assert not waits.waits


def test_a_tools_progress_reaches_the_client(site, editor):
    source = """
        @tool
        async def count(context: Context, until: str) -> str:
            '''Counts.'''
            context.progress("Halfway", 0.5)
            while not Path(until).exists():
                await asyncio.sleep(0.02)
            return "Counted."
    """
    site.python_tools(source, count="allow")
    site.apply("[tools.py_count]\nread_only = true")
    with editor.unread(streaming("py_count", {"until": str(flag := site.folder / "flag")})) as connection:
        assert b'"total":100' in read_until(connection, b"Halfway")
        flag.touch()
        read_until(connection, b"Counted.")


def test_long_results_and_files_come_whole_or_as_links_that_only_their_client_can_follow(site, editor):
    site.tool("export", "allow", method="GET")
    long, data = json.dumps({"rows": ["é" * 100] * 2000}, ensure_ascii=False), bytes(range(256))
    download = {"Content-Type": "application/octet-stream", "Content-Disposition": 'attachment; filename="a.bin"'}
    site.service.script(Response([long.encode()]), Response([data], headers=download), Response([long.encode()]))
    assert [block["text"] for block in editor.call("export", REFUND)["content"]] == [long]
    file = editor.call("export", REFUND)["content"][-1]["resource"]
    assert base64.b64decode(file["blob"]) == data
    events = editor.post(streaming("export", REFUND)).text
    link = json.loads(events.rpartition("data: ")[2])["result"]["content"][-1]
    assert link["type"] == "resource_link"
    assert HTTP.get(link["uri"], headers=editor.api.headers).content == long.encode()
    assert HTTP.get(link["uri"], headers=site.client("clerk", "tools").headers).status_code == 404


def test_it_takes_only_a_token_with_the_scope_from_its_own_site(site, editor):
    anonymous = HTTP.post(editor.url, json=LIST, headers=ACCEPT)
    assert anonymous.status_code == 401
    assert anonymous.headers["WWW-Authenticate"].startswith("Bearer ")
    assert "invalid_token" in editor.post(LIST, Authorization="Bearer cs_wrong").headers["WWW-Authenticate"]
    narrow = editor.post(LIST, **site.client("clerk", "chat", "approve").headers)
    assert narrow.status_code == 403
    assert "insufficient_scope" in narrow.headers["WWW-Authenticate"]
    assert editor.post(LIST, Origin=site.server.url).status_code == 200
    assert editor.post(LIST, Origin="http://other.test").status_code == 403
    assert editor.post(LIST, Host="other.test").status_code == 421
    assert HTTP.get(editor.url, headers=editor.api.headers).status_code == 405


def test_bad_requests_are_refused_and_make_no_call(editor):
    def status_of(body):
        headers = ACCEPT | editor.api.headers | {"Content-Type": "application/json"}
        return HTTP.post(editor.url, content=body, headers=headers).status_code

    good = json.dumps(request_for("refund", REFUND))
    for body in ("", "[]", f"[{good}]", "[" * 100_000, b"\xff", good.replace('"amount"', '"amount": 1, "amount"')):
        assert status_of(body) == 400
    assert status_of(" " * 3 * 2**20) == 413
    assert "longer than" in text_of(editor.call("refund", {"order_id": "x" * 300_000}))
    for name, arguments, meta in [("x" * 300, {}, {}), ("refund", REFUND, {"note": 1}), ("countersign_wait", {}, {})]:
        assert editor.call(name, arguments, **meta)["isError"]
    assert not ToolCall.objects.exists()
