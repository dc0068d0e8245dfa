"""Signing in to a server: with each user's own grant, or with one client's credentials.

The SDK's OAuthApp locks a grant's stored record, so that only one process refreshes it.
"""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode, urlsplit

import httpcore
import httpx2
from mcp.client.oauth import (
    AuthorizationServerMetadata,
    Challenge,
    Discovery,
    OAuthApp,
    OAuthError,
    OAuthSteps,
    RegisteredClient,
    ServerSettings,
    StepContext,
    StoreKey,
    UserAuth,
)

from agents import http
from agents.addresses import is_public, resolve
from agents.text import clean, shorten
from agents.tools.base import Failed
from agents.tools.mcp.faults import NoToken, oauth_failure
from agents.tools.mcp.server import CLIENT_NAME, OAuthGrant, Server, Store
from agents.tools.mcp.transports import web
from agents.tools.web.client_credentials import access_token, forget
from agents.wording import Phrase

REVOKE_SECONDS = 10
MAX_SHOWN_CHARACTERS = 300

# The settings for services that depart from what MCP asks of them, by the host that an administrator has named.
DEVIATIONS: dict[str, dict[str, Any]] = {
    # It gives a refresh token only when asked in this way.
    "accounts.google.com": {"authorization_params": {"access_type": "offline", "prompt": "consent"}},
    # Entra ID does PKCE without saying so, refuses a resource that is not an app's id (AADSTS9010010), and
    # publishes "{tenantid}" as the issuer of /common and /organizations.
    "login.microsoftonline.com": {
        "assume_pkce_support": True,
        "skip_issuer_metadata_validation": True,
        "authorization_params": {"resource": None},
        "token_params": {"resource": None},
    },
}


@dataclass(frozen=True)
class Records:
    """Adds the expiry that the SDK expects of a store. A record is the JSON of [expiry or null, value]."""

    store: Store

    async def get(self, key: StoreKey, /) -> str | None:
        return unexpired(await self.store.get(str(key)))

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        old = await self.store.get(str(key))
        new = None if value is None else json.dumps([ttl and time.time() + ttl, value])
        return unexpired(old) == expected and await self.store.compare_and_set(str(key), old, new)


def unexpired(record: str | None) -> str | None:
    expiry, value = json.loads(record) if record else (None, None)
    return value if expiry is None or time.time() < expiry else None


class Guarded(httpx2.AsyncHTTPTransport):
    """Reaches only public addresses, and hosts that an administrator named, since the MCP server chooses the URLs.

    It connects to the address that it has checked, because a second lookup could give another answer.
    """

    def __init__(self, *named_hosts: str) -> None:
        super().__init__(verify=http.tls())
        self.named_hosts = named_hosts

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.url.host in self.named_hosts:
            return await super().handle_async_request(request)
        host = request.url.raw_host.decode()
        try:
            addresses = await resolve(host)
        except httpcore.ConnectError as error:
            raise httpx2.ConnectError(str(error)) from error
        if not all(map(is_public, addresses)):
            raise OAuthError("Refusing an address that is not public", reason="unsafe_url")
        for address in addresses:
            pinned = httpx2.Request(
                request.method,
                request.url.copy_with(host=address),
                headers=request.headers,
                stream=request.stream,
                extensions={**request.extensions, "sni_hostname": host},
            )
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await super().handle_async_request(pinned)
        raise httpx2.ConnectError("No address answered")


class Steps(OAuthSteps):
    async def get_client(self, ctx: StepContext, discovery: Discovery, scopes: Sequence[str], /) -> RegisteredClient:
        """The metadata document comes last, since a service outside a company's network cannot fetch it from there."""
        try:
            return await super().get_client(replace(ctx, client_metadata_url=None), discovery, scopes)
        except OAuthError:
            if not (ctx.client_metadata_url and discovery.authorization_server.client_id_metadata_document_supported):
                raise
        unregistered = discovery.authorization_server.model_copy(update={"registration_endpoint": None})
        return await super().get_client(
            ctx, discovery.model_copy(update={"authorization_server": unregistered}), scopes
        )


def settings_for(grant: OAuthGrant) -> ServerSettings:
    client, registered = grant.client, None
    if client.client_id and client.issuer:
        secret = client.client_secret or None
        registered = RegisteredClient(issuer=client.issuer, client_id=client.client_id, client_secret=secret)
    return ServerSettings(
        client=registered,
        issuer=client.issuer or None,
        scopes=client.scopes or None,
        redirect_uri=grant.redirect_url,
        # The SDK wants each issuer sent back to an address of its own. Ours is already one for each toolset.
        allow_fixed_redirect_uri=True,
        **DEVIATIONS.get(urlsplit(client.issuer).netloc, {}),
    )


def user_auth(server: Server) -> UserAuth:
    assert server.grant
    client = server.grant.client
    named_hosts = [httpx2.URL(url).host for url in (server.url, client.issuer) if url]
    app = OAuthApp(
        CLIENT_NAME,
        store=Records(server.grant.store),
        client_metadata_url=client.metadata_url or None,
        server_settings={server.url: settings_for(server.grant)},
        steps=Steps(),
        http_client_factory=lambda: httpx2.AsyncClient(transport=Guarded(*named_hosts)),
    )
    return app.auth(server.url, user_id=server.grant.user_id)


async def discover(server: Server) -> AuthorizationServerMetadata:
    """The sign-in service that the MCP server names. It gets no secret until an administrator has named it too."""
    host = httpx2.URL(server.url).host
    context = StepContext(
        server_url=server.url,
        settings=ServerSettings(skip_issuer_metadata_validation=True),  # nothing is sent to what is found
        http_client_factory=lambda: httpx2.AsyncClient(transport=Guarded(host)),
    )
    return (await OAuthSteps().discover(context)).authorization_server


def auth_for(server: Server, tokens: set[str]) -> httpx2.Auth | None:
    """How requests to this server are authenticated, if by OAuth. It adds each token that it uses to `tokens`."""
    if server.grant:
        return Bearer(server, tokens)
    return ClientBearer(server, tokens) if server.client_credentials else None


class ClientBearer(httpx2.Auth):
    """Signs in with client credentials. After a 401, it sends all but a tool call again, with a new token."""

    def __init__(self, server: Server, tokens: set[str]) -> None:
        assert server.client_credentials
        self.server, self.tokens = server, tokens
        deviations = DEVIATIONS.get(urlsplit(server.client_credentials.token_url).netloc, {})
        resource = deviations.get("token_params", {}).get("resource", server.url.partition("?")[0])
        self.client = replace(server.client_credentials, resource=resource or "")

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        request.extensions[web.AUTH_READS_REFUSAL] = True
        for _ in range(1 if web.call_in(request) else 2):
            self.tokens.add(token := await self.token())
            request.headers["Authorization"] = f"Bearer {token}"
            if (response := (yield request)).status_code != 401:
                break
            forget(self.client, token)
        if response.status_code in (401, 403):
            raise web.BadReply(response)

    async def token(self) -> str:
        if not self.client.token_url:
            url = shown((await discover(self.server)).token_endpoint)
            raise NoToken(
                Phrase(
                    "The MCP server names %(url)s. If the client is registered there, give that as the token URL.",
                    url=url,
                )
            )
        try:
            return await access_token(self.client)
        except Failed as error:
            raise NoToken(error.phrase) from None


def shown(url: str) -> str:
    return shorten(clean(url), MAX_SHOWN_CHARACTERS)


class Bearer(httpx2.Auth):
    """The SDK's own would send any request again after a 401. This one does so with all but a tool call."""

    def __init__(self, server: Server, tokens: set[str]) -> None:
        self.user, self.tokens = user_auth(server), tokens

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        token = await self.user.get_access_token()
        request.extensions[web.AUTH_READS_REFUSAL] = True
        response = yield await self.signed(request, token)
        if response.status_code == 401 and not web.call_in(request):
            challenge = Challenge.from_response(response, self.user.server_url)
            token = await self.user.get_access_token(rejected_token=token, challenge=challenge)
            response = yield await self.signed(request, token)
        if response.status_code in (401, 403):
            raise web.BadReply(response, await self.wider_scopes(response))

    async def wider_scopes(self, refusal: httpx2.Response) -> tuple[str, ...]:
        """MCP's step-up: the earlier scopes and the missing ones. Empty if the user has been asked for them all."""
        challenge = Challenge.from_response(refusal, self.user.server_url)
        if not (challenge and challenge.insufficient_scope and (stored := await self.user.get_tokens())):
            return ()
        earlier = stored.requested_scopes or stored.scopes
        return () if set(challenge.scopes) <= set(earlier) else tuple(dict.fromkeys([*earlier, *challenge.scopes]))

    async def signed(self, request: httpx2.Request, token: str) -> httpx2.Request:
        if token not in self.tokens and (stored := await self.user.get_tokens()) and stored.refresh_token:
            self.tokens.add(stored.refresh_token)
        self.tokens.add(token)
        request.headers["Authorization"] = f"Bearer {token}"
        return request


async def begin(server: Server, scopes: Sequence[str]) -> str:
    assert server.grant
    try:
        if server.grant.client.client_id and not server.grant.client.issuer:
            url = shown((await discover(server)).issuer)
            raise Failed(
                Phrase(
                    "The MCP server names %(url)s. If the client is registered there, give that as the issuer.",
                    url=url,
                )
            )
        auth = user_auth(server)
        request = await auth.start_authorization(session_id=auth.user_id, additional_scopes=scopes)
    except OAuthError as error:
        raise oauth_failure(error) from None
    if urlsplit(request.url).scheme not in ("http", "https"):
        raise Failed(Phrase("The MCP server's sign-in page is not a web address."))
    return request.url


async def finish(server: Server, query: dict[str, str]) -> None:
    assert server.grant
    try:
        auth = user_auth(server)
        await auth.finish_authorization(f"{server.grant.redirect_url}?{urlencode(query)}", session_id=auth.user_id)
    except OAuthError as error:
        raise oauth_failure(error) from None


async def revoke(server: Server) -> bool:
    """RFC 7009. The SDK revokes the refresh token, which ends its access tokens too, or else the access token."""
    try:
        async with asyncio.timeout(REVOKE_SECONDS):
            return await user_auth(server).delete_tokens()
    except (TimeoutError, OAuthError):
        return False
