"""One connection to a server, and its list of tools."""

import asyncio
import contextvars
from contextlib import AsyncExitStack
from tempfile import TemporaryFile
from typing import IO, Any

import anyio
from mcp import Client, ClientSession
from mcp.client import MCPMessage, SendNext
from mcp.client.streamable_http import streamable_http_client
from mcp_types import PaginatedRequestParams

from agents.tools.base import Failed
from agents.tools.mcp import elicitation, oauth, stdio, web
from agents.tools.mcp.faults import failure, root
from agents.tools.mcp.server import Listed, Server
from agents.wording import Phrase

LIST_SECONDS = 20.0  # includes starting the server
GOODBYE_SECONDS = 2
MAX_PAGES = 100
MAX_TOOLS = 1000
MAX_LIST_BYTES = 16 * 2**20  # of all pages together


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
        self.overflowed = asyncio.Event()  # a command has written too long a line, which ends its session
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
        server = self.server
        if server.command:
            transport = stdio.transport(server, self.log, self.overflowed)
        else:
            auth = oauth.Bearer(server, self.tokens) if server.grant else None
            transport = streamable_http_client(
                server.url,
                http_client=await stack.enter_async_context(web.client(server, auth)),
                max_sse_event_size=web.MAX_REPLY_BYTES,
                keep_open_on_network_error=True,
            )
        client = Client(
            transport,
            cache=None,
            validate_tool_results=False,
            middleware=[refuse_crowded_page],
            elicitation_callback=elicitation.on_request,
        )
        return (await stack.enter_async_context(client)).session

    def close(self) -> None:
        if not self.closing.is_set():
            self.closing.set()
            now = self.owner.get_loop().time()  # with sniffio installed, anyio finds no loop from a timer
            self.scope.deadline = now + (GOODBYE_SECONDS if self.session else 0)

    def cause_of(self, error: Exception) -> BaseException:
        return web.TooLong() if self.overflowed.is_set() else root(error)

    async def tools(self) -> list[Listed]:
        """Raises Failed."""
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


def check_count(tools: int) -> None:
    if tools > MAX_TOOLS:
        raise Failed(Phrase("The MCP server has more than %(limit)s tools.", limit=MAX_TOOLS))


async def refuse_crowded_page(message: MCPMessage[ClientSession], call_next: SendNext) -> dict[str, Any]:
    """Before the SDK makes its models of each tool, which for a full reply holds up the event loop for seconds."""
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        check_count(len(result["tools"]))
    return result


async def read_pages(session: ClientSession) -> list[Listed]:
    tools: dict[str, Listed] = {}
    cursor, seen, size = None, set(), 0
    for _ in range(MAX_PAGES):
        page = await session.list_tools(params=PaginatedRequestParams(cursor=cursor))
        for tool in page.tools:
            reads = bool(tool.annotations and tool.annotations.read_only_hint)
            spec = Listed(tool.name, tool.description or "", tool.input_schema, reads)
            if tools.setdefault(tool.name, spec) != spec:
                raise Failed(Phrase("The MCP server lists two different tools under one name."))
        check_count(len(tools))
        if (size := size + len(page.model_dump_json(exclude_unset=True).encode())) > MAX_LIST_BYTES:
            limit = MAX_LIST_BYTES // 2**20
            raise Failed(Phrase("The MCP server's list of tools is larger than %(limit)s MiB.", limit=limit))
        if not (cursor := page.next_cursor):
            return list(tools.values())
        if cursor in seen:
            raise Failed(Phrase("The MCP server's list of tools goes round in a circle."))
        seen.add(cursor)
    raise Failed(Phrase("The MCP server's list of tools has more than %(limit)s pages.", limit=MAX_PAGES))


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
