"""One connection to a server, and its list of tools."""

import asyncio
import contextvars
from contextlib import AsyncExitStack
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client, ClientSession, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp_types import CONNECTION_CLOSED

from agents.tools.base import Failed
from agents.tools.mcp import elicitation, oauth
from agents.tools.mcp.faults import failure, root
from agents.tools.mcp.listing import read_pages, shield_page
from agents.tools.mcp.server import Listed, Server
from agents.tools.mcp.transports import sse, stdio, web
from agents.wording import Phrase

LIST_SECONDS = 20.0  # includes starting the server
GOODBYE_SECONDS = 2

never_asked: set[tuple[str, ...]] = set()  # the commands that have died of the question, which can take seconds


class Connection:
    """It has a task of its own, because the SDK's client must be entered and left by the same task."""

    def __init__(
        self, server: Server, context: contextvars.Context | None = None, log: IO[bytes] | None = None
    ) -> None:
        self.server, self.log = server, log
        self.tokens: set[str] = set()  # the user's OAuth tokens, to be masked
        self.session: ClientSession | None = None
        self.error: Exception = ConnectionError()
        self.settled, self.closing = asyncio.Event(), asyncio.Event()
        self.overflowed = asyncio.Event()  # the server has sent too long a line, which ends its session
        self.listing: asyncio.Task[list[Listed]] | None = None
        self.scope = anyio.CancelScope()
        self.owner = asyncio.create_task(self.own(), context=context)

    async def own(self) -> None:
        try:
            with self.scope:
                async with AsyncExitStack() as stack:
                    self.session = await self.open(stack)
                    self.settled.set()
                    await self.closing.wait()
        except Exception as error:  # noqa: BLE001  # raised again to whoever uses the connection
            self.error = error
        finally:
            self.session = None
            self.settled.set()

    async def open(self, stack: AsyncExitStack) -> ClientSession:
        """A server on HTTP is tried with both transports, the likelier first. No call has been sent by then."""
        server = self.server
        if server.command:
            return await self.open_command(stack)
        auth = oauth.auth_for(server, self.tokens)
        first, second = self.open_streamable, self.open_sse
        if urlsplit(server.url).path.rstrip("/").endswith("/sse"):
            first, second = second, first
        try:
            return await first(stack, auth)
        except Exception as error:
            if not is_other_transport(error):
                raise
            try:
                return await second(stack, auth)
            except Exception as later:  # noqa: BLE001  # the SDK has no one type for a bad server
                raise (error if is_other_transport(later) else later) from None

    async def open_command(self, stack: AsyncExitStack) -> ClientSession:
        """A server on an early Python SDK dies when asked for its revisions, so it is started again and not asked."""
        server = self.server
        if server.command not in never_asked:
            try:
                return await start_session(stack, stdio.transport(server, self.log, self.overflowed))
            except Exception as error:
                if not (isinstance(cause := self.cause_of(error), MCPError) and cause.code == CONNECTION_CLOSED):
                    raise
            if self.log:
                self.log.seek(0)
                self.log.truncate()
        never_asked.discard(server.command)  # it may have been upgraded, and then refuse the old handshake
        session = await start_session(stack, stdio.transport(server, self.log, self.overflowed), mode="legacy")
        never_asked.add(server.command)
        return session

    async def open_streamable(self, stack: AsyncExitStack, auth: httpx2.Auth | None) -> ClientSession:
        transport = streamable_http_client(
            self.server.url,
            http_client=await stack.enter_async_context(web.client(self.server, auth)),
            max_sse_event_size=web.MAX_REPLY_BYTES,
            keep_open_on_network_error=True,
        )
        return await start_session(stack, transport)

    async def open_sse(self, stack: AsyncExitStack, auth: httpx2.Auth | None) -> ClientSession:
        return await start_session(stack, sse.transport(self.server, auth, self.overflowed), mode="legacy")

    def close(self) -> None:
        if not self.closing.is_set():
            self.closing.set()
            now = self.owner.get_loop().time()  # with sniffio installed, anyio finds no loop from a timer
            self.scope.deadline = now + (GOODBYE_SECONDS if self.session else 0)

    def cause_of(self, error: Exception) -> BaseException:
        return web.TooLong() if self.overflowed.is_set() else root(error)

    async def tools(self) -> list[Listed]:
        """Calls that ask while a listing is under way share it. Raises Failed."""
        if not self.listing or self.listing.done():
            self.listing = asyncio.create_task(self.list_tools())
            self.listing.add_done_callback(lambda task: task.cancelled() or task.exception())  # all may have given up
        await asyncio.wait([listing := self.listing])  # not `shield`, whose failure Python 3.14 would log
        return listing.result()

    async def list_tools(self) -> list[Listed]:
        try:
            async with asyncio.timeout(LIST_SECONDS):
                await self.settled.wait()
                if not self.session:
                    raise self.error
                return await read_pages(self.session)
        except TimeoutError:
            words = Phrase("The MCP server did not list its tools within %(limit)s s.", limit=f"{LIST_SECONDS:g}")
            raise Failed(words) from None
        except Exception as error:  # noqa: BLE001  # the SDK has no one type for a bad server
            raise failure(self.cause_of(error), self.server) from None


async def start_session(stack: AsyncExitStack, transport: Any, mode: str = "auto") -> ClientSession:
    client = Client(
        transport,
        mode=mode,
        cache=None,
        validate_tool_results=False,
        middleware=[shield_page],
        elicitation_callback=elicitation.on_request,
    )
    return (await stack.enter_async_context(client)).session


def is_other_transport(error: Exception) -> bool:
    """Whether the server answered, but not as one of this transport would."""
    match root(error):
        case web.BadReply(status=status):
            return status not in (401, 403) and not 300 <= status < 400
        case MCPError(code=code):
            return code != CONNECTION_CLOSED
        case other:
            return isinstance(other, sse.NoEndpoint)


async def list_once(server: Server) -> list[Listed]:
    """A failure's detail is the end of a command's standard error."""
    with TemporaryFile() as log:
        connection = Connection(server, log=log)
        try:
            return await connection.tools()
        except Failed as error:
            error.detail = stdio.last_words(server, log)
            raise
        finally:
            connection.close()
            await asyncio.wait([connection.owner])
