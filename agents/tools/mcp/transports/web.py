"""The HTTP client under the SDK's transport, which leaves the SDK no occasion to send a call twice."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import httpx2

from agents import http
from agents.tools.mcp.server import Server
from agents.tools.mcp.transports.incoming import Incoming
from agents.wording import Phrase

IDEMPOTENCY_KEY = "Idempotency-Key"
MAX_REPLY_BYTES = 40 * 2**20  # room for the largest file that is kept, in base64
REPLY_TYPES = ("application/json", "text/event-stream")
AUTH_READS_REFUSAL = "countersign.auth_reads_refusal"  # marks a request whose 401 or 403 is left to `oauth`


class BadReply(httpx2.RequestError):
    """As a RequestError it fails one request, and leaves the connection open."""

    def __init__(self, response: httpx2.Response, scopes: tuple[str, ...] = ()) -> None:
        super().__init__(f"HTTP {response.status_code}")
        self.scopes = scopes  # those that a new grant needs
        self.status, self.of_call = response.status_code, bool(call_in(response.request))
        path, location = response.request.url.path, response.headers.get("Location", "").partition("?")[0]
        self.only_moves_slash = path != "/" and location.endswith(path[:-1] if path.endswith("/") else f"{path}/")


class TooLong(httpx2.RequestError):
    def __init__(self) -> None:
        self.phrase = Phrase(
            "The MCP server sent more than %(limit)s MiB in one reply.", limit=MAX_REPLY_BYTES // 2**20
        )
        super().__init__(str(self.phrase))


class Capped(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, incoming: Incoming) -> None:
        self.stream, self.size, self.incoming = stream, 0, incoming

    def __aiter__(self) -> AsyncIterator[bytes]:
        self.pieces = aiter(self.stream)
        return self

    async def __anext__(self) -> bytes:
        if (piece := await anext(self.pieces, None)) is None:
            if rest := self.incoming.flush():
                return rest
            raise StopAsyncIteration
        self.size += len(piece)
        if self.size > MAX_REPLY_BYTES:
            raise TooLong
        return self.incoming.feed(piece)

    async def aclose(self) -> None:
        await self.stream.aclose()


def call_in(request: httpx2.Request) -> dict[str, Any] | None:
    """The parameters, if the request is a tool call."""
    message = json.loads(request.content or "{}")
    return message["params"] if message.get("method") == "tools/call" else None


async def add_key(request: httpx2.Request) -> None:
    if call := call_in(request):
        request.headers[IDEMPOTENCY_KEY] = call["_meta"][IDEMPOTENCY_KEY]


async def check_reply(response: httpx2.Response) -> None:
    """The SDK would repeat a request after a redirect, and would report a senseless reply as a refusal."""
    status = response.status_code
    readable = status != 202 and response.headers.get("Content-Type", "").lower().startswith(REPLY_TYPES)
    if 300 <= status < 400:
        raise BadReply(response)
    if status in (401, 403):
        if not response.request.extensions.get(AUTH_READS_REFUSAL):
            raise BadReply(response)
    elif (status >= 500 or not readable) and call_in(response.request):
        raise BadReply(response)
    cap(response)


def cap(response: httpx2.Response, capped: Callable[[httpx2.AsyncByteStream, Incoming], Capped] = Capped) -> None:
    response.headers.pop("Content-Encoding", None)  # none was asked for, and inflating would get round the cap
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    is_events = response.headers.get("Content-Type", "").lower().startswith("text/event-stream")
    response.stream = capped(response.stream, Incoming(in_lines=is_events))


def client(
    server: Server,
    auth: httpx2.Auth | None,
    kind: type[httpx2.AsyncClient] = httpx2.AsyncClient,
    check: Callable[[httpx2.Response], Awaitable[None]] = check_reply,
) -> httpx2.AsyncClient:
    headers = httpx2.Headers(http.HEADERS)
    headers.update(dict(server.plain_headers + server.headers))
    return kind(
        auth=auth,
        headers=headers,
        verify=http.tls(),
        # A kept connection can be closing just as it is used, which would turn a sound write into an unknown one.
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
        timeout=httpx2.Timeout(None, connect=http.CONNECT_SECONDS),
        mounts=http.NEVER_PROXIED,
        event_hooks={"request": [add_key], "response": [check]},
    )
