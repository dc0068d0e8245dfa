"""The transport of revision 2024-11-05: all replies come on one event stream, and each message is a POST of its own.

Nothing is resumed or sent again. If the stream ends, so do the session and the calls that wait on it.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.shared._per_request_error import PerRequestError

from agents.tools.base import Failed
from agents.tools.mcp.server import Server
from agents.tools.mcp.transports import web
from agents.tools.mcp.transports.incoming import Incoming
from agents.wording import Phrase

ENDPOINT_SECONDS = 8  # which leaves time to try the other transport


class NoEndpoint(Failed):
    def __init__(self) -> None:
        super().__init__(Phrase("The MCP server's event stream named no address on its own host for messages."))


class PostFailed(PerRequestError):
    """After an error of any other type, the SDK would send nothing more, and leave each request waiting."""


class Client(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            return await super().send(request, **options)
        except httpx2.RequestError as error:
            raise PostFailed from error


class EventStream(web.Capped):
    """It lasts as long as the session, so the limit is on each line."""

    def __init__(self, stream: httpx2.AsyncByteStream, incoming: Incoming, overflowed: asyncio.Event) -> None:
        super().__init__(stream, incoming)
        self.overflowed = overflowed

    async def __anext__(self) -> bytes:
        try:
            piece = await super().__anext__()
        except web.TooLong:
            self.overflowed.set()
            raise StopAsyncIteration from None
        except httpx2.RequestError:
            raise StopAsyncIteration from None  # the same end, without a traceback in the log
        if b"\n" in piece:
            self.size = len(piece.rpartition(b"\n")[2])
        return piece


async def check_reply(overflowed: asyncio.Event, response: httpx2.Response) -> None:
    if response.status_code in (401, 403) and response.request.extensions.get(web.AUTH_READS_REFUSAL):
        web.cap(response)
    elif not response.is_success:
        raise web.BadReply(response)
    elif response.request.method == "POST":
        web.cap(response)
    elif response.headers.get("Content-Type", "").lower().startswith("text/event-stream"):
        web.cap(response, partial(EventStream, overflowed=overflowed))
    else:
        raise web.BadReply(response)


@asynccontextmanager
async def transport(server: Server, auth: httpx2.Auth | None, overflowed: asyncio.Event) -> AsyncIterator[Any]:
    def client(*_: Any, **__: Any) -> httpx2.AsyncClient:
        return web.client(server, auth, Client, partial(check_reply, overflowed))

    opening = sse_client(server.url, httpx_client_factory=client, max_sse_event_size=2 * web.MAX_REPLY_BYTES)
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(ENDPOINT_SECONDS):
                streams = await stack.enter_async_context(opening)
        except* (TimeoutError, RuntimeError):  # the second is anyio's, for a stream that ends first
            raise NoEndpoint from None
        yield streams
