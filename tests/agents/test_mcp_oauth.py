import asyncio
import json
import threading
import time
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import pytest
from starlette.responses import Response

from agents.text import MASK
from agents.tools.base import Failed
from agents.tools.mcp import (
    GrantTooNarrow,
    NotConnected,
    OAuthClient,
    OAuthGrant,
    Server,
    begin_authorization,
    finish_authorization,
    list_tools,
    oauth,
    revoke_authorization,
)
from agents.tools.web.client_credentials import ClientCredentials, access_token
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


CLIENT = ("our client", "s3cret+/:&")
DOCUMENT = "https://chat.example.com/oauth/clients/1.json"


def with_client(server, *args, **values):
    return replace(server, grant=replace(server.grant, client=OAuthClient(*args, **values)))


def asked_of(server):
    return dict(parse_qsl(urlsplit(run(begin_authorization(server))).query))


def test_a_registered_client_signs_in_refreshes_and_is_never_stored(server, issuer):
    issuer.client, issuer.metadata["registration_endpoint"] = CLIENT, None
    with pytest.raises(Failed, match="needs a registered client"):
        connect(server)
    with pytest.raises(Failed, match="Check its id and its secret"):
        connect(with_client(server, CLIENT[0], "wrong", issuer.url))
    server = with_client(server, *CLIENT, issuer.url, ("read", "write"))
    assert asked_of(server)["scope"] == "read write"
    connect(server)
    issuer.expire()
    assert (run(call(server, "echo", "hi")).text, issuer.refreshes) == ("hi", 1)
    assert "s3cret" not in str(server.grant.store.records)


def test_a_clients_secret_goes_only_to_the_issuer_that_an_administrator_named(server, issuer, remote):
    with pytest.raises(Failed, match=f"names {issuer.url}. If"):
        connect(with_client(server, *CLIENT))
    with OAuthServer() as named:
        named.url = named.url.replace("127.0.0.1", "localhost")  # private, and not the server's host
        connect(with_client(server, *CLIENT, named.url))
        assert (len(named.forms("/token")), issuer.forms("/token")) == (1, [])


@pytest.mark.parametrize(
    ("registration", "client_id"), [("/register", "client-1"), ("/shut", DOCUMENT), ("", DOCUMENT)]
)
def test_the_metadata_document_serves_where_registering_does_not(server, issuer, registration, client_id):
    issuer.metadata["client_id_metadata_document_supported"] = True
    issuer.metadata["registration_endpoint"] = issuer.url + registration if registration else None
    connect(server := with_client(server, metadata_url=DOCUMENT))
    issuer.expire()
    assert run(list_tools(server))
    assert [form["client_id"] for form in issuer.forms("/token")] == [client_id] * 2


def test_entra_and_google_are_asked_in_their_own_ways(server, issuer, monkeypatch):
    server, host = with_client(server, *CLIENT, issuer.url), urlsplit(issuer.url).netloc
    monkeypatch.setitem(oauth.DEVIATIONS, host, oauth.DEVIATIONS["accounts.google.com"])
    assert asked_of(server)["access_type"] == "offline"
    issuer.metadata |= {"code_challenge_methods_supported": [], "issuer": f"{issuer.url}/{{tenantid}}/v2.0"}
    with pytest.raises(Failed):
        connect(server)
    monkeypatch.setitem(oauth.DEVIATIONS, host, oauth.DEVIATIONS["login.microsoftonline.com"])
    connect(server)
    assert "resource" not in asked_of(server) | issuer.forms("/token")[0]


@pytest.mark.parametrize("can_revoke", [True, False])
def test_revoking_says_whether_the_service_ended_the_grant(server, issuer, can_revoke):
    issuer.metadata |= {} if can_revoke else {"revocation_endpoint": None}
    connect(server)
    assert run(revoke_authorization(server)) == can_revoke == (not issuer.access)
    with pytest.raises(NotConnected):
        run(list_tools(server))


def test_a_grant_serves_on_the_old_transport(issuer):
    with HttpServer(oauth=issuer, sse_path="/sse") as remote:
        connect(server := Server(url=remote.url, grant=OAuthGrant("ada", "http://127.0.0.1/back", MemoryStore())))
        issuer.expire()
        assert run(call(server, "echo", "hi")).text == "hi"


@pytest.fixture
def credentials(issuer):
    issuer.client = CLIENT
    return ClientCredentials(f"{issuer.url}/token", *CLIENT, "read")


def test_client_credentials_renew_a_refused_token_but_repeat_no_call(credentials, issuer, remote):
    async def scenario():
        assert json.loads((await call(server, "surroundings")).text)["authorization"] == f"Bearer {MASK}"
        issuer.expire()
        await call(server, "echo")
        remote.instead.append(Response(status_code=401))
        with pytest.raises(Failed, match="refused access"):
            await call(server, "echo")

    server = Server(url=remote.url, client_credentials=credentials)
    run(scenario())
    assert remote.posted.count("tools/call") == 3
    assert issuer.forms("/token") == [{"grant_type": "client_credentials", "scope": "read", "resource": remote.url}] * 2


def test_client_credentials_that_get_no_token_say_why(credentials, issuer, remote):
    for change, words in [({"token_url": ""}, f"names {issuer.url}/token"), ({"client_secret": "x"}, "invalid_client")]:
        with pytest.raises(Failed, match=words):
            run(list_tools(Server(url=remote.url, client_credentials=replace(credentials, **change))))


@pytest.mark.parametrize(("takes_basic", "lifetime", "tokens"), [(True, 3600, 1), (False, "3599", 1), (True, 10, 3)])
def test_a_token_is_shared_until_it_is_about_to_expire(credentials, issuer, takes_basic, lifetime, tokens):
    async def together():
        return await asyncio.gather(*(access_token(credentials) for _ in range(3)))

    issuer.takes_basic, issuer.lifetime = takes_basic, lifetime
    assert set(run(together())) == issuer.access
    assert len(issuer.access) == tokens
