"""The entry points. Each loads the SDK at its first use, in a thread, since that takes about a second."""

import asyncio
import importlib
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import PurePath

from agents import http
from agents.tools.base import Arguments, Context, Result
from agents.tools.mcp.deadline import before_sending
from agents.tools.mcp.server import Listed, Server
from agents.tools.web.sending import SHORTEST_SECRET, header_secrets
from agents.wording import Phrase

loaded = threading.Event()


def load() -> None:
    importlib.import_module("agents.tools.mcp.calling")
    http.tls()
    loaded.set()


async def load_sdk() -> None:
    if not loaded.is_set():
        await asyncio.to_thread(load)


@dataclass(frozen=True)
class McpTool:
    server: Server
    function: str
    accepted: str  # the definition_digest or schema_digest of what the administrator accepted

    def destination(self, arguments: Arguments) -> Phrase:
        if self.server.command:
            program = PurePath(self.server.command[0]).name  # its arguments may hold a secret
            return Phrase("Calls %(tool)s in %(program)s on this server", tool=self.function, program=program)
        url = self.server.url.partition("?")[0]  # some servers take their key in the query
        return Phrase("Calls %(tool)s at %(url)s", tool=self.function, url=url)

    def secrets(self) -> list[str]:
        variables = [value for _, value in self.server.env if len(value) >= SHORTEST_SECRET]
        return variables + header_secrets(dict(self.server.headers))

    async def run(self, arguments: Arguments, context: Context) -> Result:
        async with nullcontext() if context.resumption else before_sending(context):  # a resumed call may have acted
            await load_sdk()
        from agents.tools.mcp import calling

        return await calling.call(self.server, self.function, self.accepted, arguments, context)


async def list_tools(server: Server) -> list[Listed]:
    """Lists a server's tools on a connection of its own, so any event loop will do. Raises Failed."""
    await load_sdk()
    from agents.tools.mcp import connection

    return await connection.list_once(server)


async def begin_authorization(server: Server, scopes: Sequence[str] = ()) -> str:
    """The address to send the user's browser to. `scopes` join those that the server suggests. Raises Failed."""
    await load_sdk()
    from agents.tools.mcp import oauth

    return await oauth.begin(server, scopes)


async def finish_authorization(server: Server, query: dict[str, str]) -> None:
    """Takes the query with which the browser came back. Raises Failed."""
    await load_sdk()
    from agents.tools.mcp import oauth

    await oauth.finish(server, query)


async def revoke_authorization(server: Server) -> bool:
    """Whether the sign-in service has confirmed that the user's grant is ended."""
    await load_sdk()
    from agents.tools.mcp import oauth

    return await oauth.revoke(server)


async def close_all() -> None:
    if loaded.is_set():
        from agents.tools.mcp import pool

        await pool.close_all()
