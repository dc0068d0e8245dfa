"""What is peculiar to the old transport. test_mcp.py runs the rest on it too."""

import asyncio

import pytest
from starlette.responses import Response

from agents.tools.base import CutOff, Failed
from agents.tools.mcp import Server, list_tools
from agents.tools.mcp.transports import sse
from tests.agents.test_mcp import call, run, until
from tests.support import peers
from tests.support.mcp_server import HttpServer


@pytest.fixture
def remote():
    with HttpServer(sse_path="/events") as peer:
        yield peer


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Response(status_code=307, headers={"Location": "/messages/"}), CutOff),
        (Response(status_code=502), CutOff),
        (Response(status_code=404), Failed),
    ],
)
def test_a_call_whose_post_fails_is_not_sent_again_and_the_session_goes_on(remote, reply, outcome):
    async def scenario():
        with pytest.raises(outcome):
            await call(Server(url=remote.url), "echo")
        assert remote.posted.count("tools/call") == 1
        return await call(Server(url=remote.url), "echo", "next")

    remote.instead.append(reply)
    assert run(scenario()).text == "next"


def test_a_stream_that_ends_cuts_its_call_off_and_the_next_opens_another(remote):
    async def scenario():
        slow = asyncio.create_task(call(Server(url=remote.url), "slow"))
        await until(lambda: remote.calls)
        remote.end_streams()
        with pytest.raises(CutOff):
            await slow
        await call(Server(url=remote.url), "echo")

    run(scenario())
    assert [made["name"] for made in remote.calls] == ["slow", "echo"]


@pytest.mark.parametrize("is_elsewhere", [True, False])
def test_a_stream_must_name_an_address_on_its_own_host(monkeypatch, is_elsewhere):
    monkeypatch.setattr(sse, "ENDPOINT_SECONDS", 0.5)
    with peers.Service() as first, peers.Service() as other:
        event = f"event: endpoint\ndata: {other.url}/messages\n\n" if is_elsewhere else ": nothing\n\n"
        refusals = [peers.json_response({}, 405)] * 2
        first.script(peers.Response([event.encode()], 200, {"Content-Type": "text/event-stream"}), *refusals)
        with pytest.raises(Failed, match="named no address"):
            run(list_tools(Server(url=f"{first.url}/sse", headers=(("X-Key", "k-123"),))))
        assert other.requests == []
