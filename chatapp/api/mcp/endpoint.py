"""The HTTP side of /mcp: who may ask, how much, and whether a result has reached them.

It is plain ASGI, since a Django view would hold a thread for as long as its call waits.
"""

import asyncio
import json
import logging
import time
from functools import cache
from importlib import import_module
from typing import Any

from django.conf import settings
from django.http.request import split_domain_port, validate_host
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.tools.arguments import InvalidArguments, check_digits, unique_keys
from chatapp.accounts.authentication import is_own_origin
from chatapp.accounts.credentials import Credential, from_token, note_use
from chatapp.accounts.models import Scope
from chatapp.api.mcp import waiting
from chatapp.api.mcp.exchanges import Exchange
from chatapp.audit.versions import current_config
from chatapp.calls.clients import check_client
from chatapp.common import metrics
from chatapp.common.errors import Forbidden
from chatapp.common.phrases import say
from chatapp.db.threads import DB_UNAVAILABLE, in_thread
from chatapp.events import tasks

logger = logging.getLogger(__name__)

PATHS = ("/mcp", "/mcp/")
MAX_BODY_BYTES = 2 * 2**20  # the longest arguments, with each character escaped, and room to spare
BODY_SECONDS = 30
PARSE_ERROR, INVALID_REQUEST = -32700, -32600  # JSON-RPC's codes


class Rejected(Exception):
    def __init__(self, status: int, words: str, headers: dict[str, str] | None = None, code: int = INVALID_REQUEST):
        super().__init__(words)
        self.status, self.headers, self.code = status, headers or {}, code


async def serve(scope: Any, receive: Any, send: Any) -> None:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    begun, arrived_at = time.monotonic(), timezone.now()
    try:
        check_address(headers)
        credential = await admitted(headers)
        if scope["method"] != "POST":
            raise Rejected(405, _("This address does not take that method."), {"Allow": "POST"})
        body = await read_body(headers, receive)
        message = parse(body)
        if tasks.leaving.is_set():
            raise Rejected(503, _("The server is restarting. Try again in a moment."), {"Retry-After": "1"})
    except Rejected as rejection:
        metrics.requests.labels(rejection.status).observe(time.monotonic() - begun)
        await reject(rejection, send)
        return
    params = message["params"] if isinstance(message.get("params"), dict) else {}
    if message.get("method") == "notifications/cancelled":
        waiting.announce_cancel(credential, params.get("requestId"))
    wants_progress = isinstance(params.get("_meta"), dict) and "progressToken" in params["_meta"]
    server = await asyncio.shield(loading_server())
    exchange = Exchange(credential, headers, body, send, streams=wants_progress, at=arrived_at)
    await exchange.run(server.handle, scope, receive)


@cache
def loading_server() -> "asyncio.Task[Any]":
    """The SDK takes about a second to import, which a server that no client uses is spared."""

    async def load() -> Any:
        server = await asyncio.to_thread(import_module, "chatapp.api.mcp.server")
        await server.start()
        return server

    return asyncio.create_task(load())


def check_address(headers: dict[str, str]) -> None:
    """Against DNS rebinding, by which a web page could reach a server that listens only on this computer."""
    host = headers.get("host", "")
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        raise Rejected(421, _("This server does not answer to that name. An administrator can set COUNTERSIGN_URL."))
    if "origin" in headers and not is_own_origin(headers["origin"], host):
        raise Rejected(403, _("A page of another site may not use this address."))


async def admitted(headers: dict[str, str]) -> Credential:
    scheme, _space, secret = headers.get("authorization", "").partition(" ")
    try:
        return await in_thread(authenticate, secret.strip() if scheme.lower() == "bearer" else "", headers["host"])
    except Forbidden as error:
        raise Rejected(403, str(error)) from None
    except DB_UNAVAILABLE as error:
        logger.error("/mcp could not use the database: %s", error)
        raise Rejected(503, _("The database is unavailable, or its disk is full. Try again.")) from None


def authenticate(secret: str, host: str) -> Credential:
    """Raises Rejected or Forbidden."""
    if not (credential := from_token(secret) if secret else None):
        raise Rejected(
            401, _("Sign in, or send a valid API token."), challenge(host, "invalid_token" if secret else "")
        )
    try:
        credential.require(Scope.TOOLS)
    except Forbidden as error:
        raise Rejected(403, str(error), challenge(host, "insufficient_scope")) from None
    check_client(current_config(), credential)
    note_use(credential.token)
    return credential


def challenge(host: str, error: str) -> dict[str, str]:
    """The header of RFC 6750, section 3. It also says where a client learns how to sign in (RFC 9728)."""
    metadata = (settings.PUBLIC_URL or f"http://{host}") + "/.well-known/oauth-protected-resource/mcp"
    parameters = {"error": error, "scope": Scope.TOOLS.value, "resource_metadata": metadata}
    return {"WWW-Authenticate": "Bearer " + ", ".join(f'{key}="{value}"' for key, value in parameters.items() if value)}


async def read_body(headers: dict[str, str], receive: Any) -> bytes:
    body, message = bytearray(), {"more_body": True}
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while max(len(body), int(headers.get("content-length", 0))) <= MAX_BODY_BYTES:
                if not message.get("more_body"):
                    return bytes(body)
                message = await receive()
                body += message.get("body", b"")
    except TimeoutError:
        raise Rejected(408, _("The request took too long to arrive.")) from None
    raise Rejected(413, _("The request is larger than %(limit)s MiB.") % {"limit": MAX_BODY_BYTES // 2**20})


def parse(body: bytes) -> dict[str, Any]:
    """More strictly than the SDK will: it would round a long number, and take the last of a key that is given twice."""
    try:
        message = json.loads(body, object_pairs_hook=unique_keys)
    except (ValueError, RecursionError, InvalidArguments):
        raise Rejected(
            400, _("The request's body is not valid JSON, or gives a key twice."), code=PARSE_ERROR
        ) from None
    try:
        check_digits(body)
    except InvalidArguments as error:
        raise Rejected(400, say(error.phrase) or "") from None
    return message if isinstance(message, dict) else {}


async def reject(rejection: Rejected, send: Any) -> None:
    error = {"code": rejection.code, "message": str(rejection)}
    body = json.dumps({"jsonrpc": "2.0", "id": None, "error": error}).encode()
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body)), **rejection.headers}
    pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": rejection.status, "headers": pairs})
    await send({"type": "http.response.body", "body": body})
