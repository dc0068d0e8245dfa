import asyncio
import json
import threading
import time
from dataclasses import replace

import pytest
from starlette.responses import Response

from agents.text import MASK
from agents.tools.base import Failed
from agents.tools.mcp import (
    GrantTooNarrow,
    NotConnected,
    OAuthGrant,
    Server,
    begin_authorization,
    finish_authorization,
    list_tools,
    oauth,
)
from tests.agents.test_mcp import call, run
from tests.support.mcp_server import HttpServer
from tests.support.oauth_server import OAuthServer, approve


class MemoryStore:
    def __init__(self):
        self.records, self.lock = {}, threading.Lock()

    async def get(self, key):
        return self.records.get(key)

    async def compare_and_set(self, key, expected, value):
        with self.lock:
            if matches := self.records.get(key) == expected:
                self.records[key] = value
            return matches


@pytest.fixture
def issuer():
    with OAuthServer() as peer:
        yield peer


@pytest.fixture
def remote(issuer):
    with HttpServer(oauth=issuer) as peer:
        yield peer


@pytest.fixture
def server(remote):
    return Server(url=remote.url, grant=OAuthGrant("ada", "http://127.0.0.1/callback", MemoryStore()))


def as_user(server, user_id):
    return replace(server, grant=replace(server.grant, user_id=user_id))


def connect(server, *scopes):
    run(finish_authorization(server, approve(run(begin_authorization(server, scopes)))))


def test_a_grant_serves_only_its_user_and_its_tokens_are_masked(server, issuer):
    with pytest.raises(NotConnected):
        run(list_tools(server))
    connect(server)
    assert json.loads(run(call(server, "surroundings")).text)["authorization"] == f"Bearer {MASK}"
    assert run(call(server, "echo", *issuer.refresh)).text == MASK
    with pytest.raises(NotConnected):
        run(call(as_user(server, "bob"), "echo"))


def test_only_the_user_who_began_can_finish(server):
    query = approve(run(begin_authorization(server)))
    with pytest.raises(Failed, match="Another user"):
        run(finish_authorization(as_user(server, "bob"), query))
    with pytest.raises(Failed, match="unknown"):
        run(finish_authorization(server, query | {"state": "other"}))
    run(finish_authorization(server, query))
    assert run(list_tools(server))


def test_a_denial_is_explained(server, issuer):
    issuer.deny = True
    with pytest.raises(Failed, match="not granted"):
        connect(server)


def test_a_record_ends_when_the_sdk_said_it_should():
    records, key = oauth.Records(MemoryStore()), oauth.StoreKey(kind="registration")
    assert run(records.compare_and_set(key, None, "old", -1))
    assert run(records.get(key)) is None
    assert run(records.compare_and_set(key, None, "new", 600))
    assert not run(records.compare_and_set(key, None, "newer", 600))
    assert run(records.get(key)) == "new"


def test_calls_that_share_only_the_store_refresh_once(server, issuer, remote):
    connect(server)
    issuer.expire()
    remote.posted.clear()

    def until_both_are_refused():
        while remote.posted.count("server/discover") < 2 and remote.thread.is_alive():
            time.sleep(0.01)

    async def race():
        return await asyncio.gather(*(asyncio.to_thread(run, call(server, "echo", text)) for text in "ab"))

    issuer.before_refresh = until_both_are_refused
    assert [result.text for result in run(race())] == ["a", "b"]
    assert (issuer.refreshes, len(remote.calls)) == (1, 2)


def test_an_open_connection_renews_its_token_until_the_grant_is_revoked(server, issuer, remote):
    async def scenario():
        await call(server, "echo")
        issuer.expire()
        await asyncio.gather(call(server, "echo"), call(server, "echo"))
        assert issuer.refreshes == 1
        issuer.revoke()
        with pytest.raises(NotConnected):
            await call(server, "echo")

    connect(server)
    run(scenario())
    assert remote.posted.count("tools/call") == 3


def test_a_call_whose_token_is_refused_is_not_sent_again(server, remote):
    connect(server)
    remote.instead.append(Response(status_code=401, headers={"WWW-Authenticate": 'Bearer error="invalid_token"'}))
    with pytest.raises(NotConnected):
        run(call(server, "echo"))
    assert remote.posted.count("tools/call") == 1


def lacks(scope):
    challenge = f'Bearer error="insufficient_scope", scope="{scope}"'
    return Response(status_code=403, headers={"WWW-Authenticate": challenge})


def test_a_missing_scope_is_added_to_the_earlier_ones_unless_it_was_asked_for_already(server, remote):
    connect(server, "read")
    remote.instead += [lacks("write"), lacks("read")]
    with pytest.raises(GrantTooNarrow) as caught:
        run(call(server, "echo"))
    assert caught.value.scopes == ("read", "write")
    with pytest.raises(Failed, match="refused access"):
        run(call(server, "echo"))
    assert remote.posted.count("tools/call") == 2


@pytest.mark.parametrize("public", [False, True])
def test_discovery_leaves_the_servers_host_only_for_a_public_address(server, issuer, monkeypatch, public):
    issuer.url = issuer.url.replace("127.0.0.1", "localhost")
    if public:
        monkeypatch.setattr(oauth, "is_public", lambda address: True)
        connect(server)
        assert issuer.requests[0].headers["host"].startswith("localhost:")
    else:
        with pytest.raises(Failed, match="private"):
            connect(server)
        assert not issuer.requests


def test_the_browser_is_sent_only_to_a_web_address(server, issuer):
    issuer.metadata["authorization_endpoint"] = "javascript:void(0)"
    with pytest.raises(Failed):
        run(begin_authorization(server))
