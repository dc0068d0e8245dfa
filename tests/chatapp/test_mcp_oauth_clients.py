"""The official MCP clients, given nothing but the address of /mcp."""

import asyncio
import json
import subprocess
from urllib.parse import urlsplit

import httpx2
import mcp
from allauth.idp.oidc.models import Token as OAuthToken
from django.utils import timezone
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

from chatapp.accounts.models import Token
from chatapp.calls.models import ToolCall
from tests.support.client import HTTP, Client
from tests.support.consenting import OAuthClient
from tests.support.mcp_clients import TYPESCRIPT, PlainClient, in_background
from tests.support.pages import visitor
from tests.support.server import until
from tests.support.site import REFUND

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


def allow(address):
    """On another node than the client's: this process. Gives the address that the browser is sent on to."""
    parts = urlsplit(address)
    reply = visitor("clerk").post(f"{parts.path}?{parts.query}", {"allow": ""}, headers={"Host": parts.netloc})
    assert reply.status_code == 200, reply.text
    return reply["Refresh"].removeprefix("0; url=")


def approve_after_the_access_token_has_expired(clerk, working):
    until(lambda: working.done() or ToolCall.objects.filter(status="pending").exists())
    assert not working.done(), working.result()
    OAuthToken.objects.filter(type="at").update(expires_at=timezone.now())
    clerk.decide({"id": ToolCall.objects.get().pk}).raise_for_status()


def assert_refreshed_once(name):
    assert (Token.objects.exclude(grant_id=None).get().name, OAuthToken.objects.filter(type="at").count()) == (name, 2)


def test_the_python_client_signs_in_waits_for_an_approval_and_refreshes(site, clerk):
    def browse(url):
        HTTP.get(allow(HTTP.get(url).headers["Location"]))

    async def open_url(url):
        browsing.append(in_background(browse, url))

    async def work():
        auth = BrowserAuth("Python", open_url=open_url, http_client_factory=lambda: httpx2.AsyncClient(trust_env=False))
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False, timeout=90) as http,
            mcp.Client(streamable_http_client(f"{site.server.url}/mcp", http_client=http)) as client,
        ):
            tools, result = (await client.list_tools()).tools, await client.call_tool("refund", REFUND)
            await client.call_tool("countersign_wait", {"call": result.meta["countersign/call"]["id"]})  # it refreshes
            return tools, result

    browsing = []
    working = in_background(lambda: asyncio.run(asyncio.wait_for(work(), 90)))
    approve_after_the_access_token_has_expired(clerk, working)
    tools, result = working.result()
    assert "refund" in [tool.name for tool in tools]
    assert (result.structured_content, len(site.service.requests), len(browsing)) == ({"receipt": "R-1"}, 1, 1)
    assert_refreshed_once("Python")


def test_the_typescript_client_signs_in_waits_for_an_approval_and_refreshes(site, clerk):
    task = json.dumps({"url": f"{site.server.url}/mcp", "name": "refund", "arguments": REFUND})
    command = ["node", TYPESCRIPT.with_name("mcp-oauth-client.js"), task]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:
        working = in_background(node.communicate, allow(node.stdout.readline().strip()), timeout=120)
        approve_after_the_access_token_has_expired(clerk, working)
        seen = json.loads(working.result()[0])
    assert "refund" in [tool["name"] for tool in seen["tools"]]
    assert (seen["result"]["structuredContent"], len(site.service.requests)) == ({"receipt": "R-1"}, 1)
    assert_refreshed_once("TypeScript")


def test_a_call_outlasts_a_refresh_and_not_the_administrator_s_limit(site, clerk):
    def editor():
        return PlainClient(Client(site.server, client.access_token))

    challenge = HTTP.post(f"{site.server.url}/mcp", json=LIST).headers["WWW-Authenticate"]
    assert f'resource_metadata="{site.server.url}/.well-known/oauth-protected-resource/mcp"' in challenge
    client = OAuthClient().sign_in()
    call = editor().api.ok("POST", "/tool-calls", {"tool": "refund", "arguments": REFUND})
    client.refresh()
    assert editor().api.ok("GET", f"/tool-calls/{call['id']}")["status"] == "pending"
    assert editor().api.decide(call).status_code == 403
    site.apply('settings.client_groups = ["finance"]')
    assert editor().post(LIST).status_code == 403
    assert editor().api.request("GET", f"/tool-calls/{call['id']}").is_client_error
    clerk.decide(call)
    until(ToolCall.objects.exclude(finished_at=None).exists)
    assert not site.service.requests
