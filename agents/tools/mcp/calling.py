"""One call: check the connection and the tool's definition, then send it, once."""

import asyncio
import math

from mcp import MCPError
from mcp.client.oauth import OAuthError
from mcp_types import (
    CONNECTION_CLOSED,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    PARSE_ERROR,
    REQUEST_TIMEOUT,
    CallToolResult,
    RequestParamsMeta,
)

from agents.text import mask
from agents.tools.base import Arguments, BrokeOff, Context, CutOff, Failed, Result
from agents.tools.mcp import pool
from agents.tools.mcp.connection import Connection
from agents.tools.mcp.faults import failure
from agents.tools.mcp.results import read_result
from agents.tools.mcp.server import Listed, NotConnected, Server, definition_digest
from agents.tools.mcp.web import IDEMPOTENCY_KEY, BadReply, TooLong
from agents.wording import Phrase

# Older Python servers report a crash as 0. The SDK reports a reply that it cannot read as PARSE_ERROR.
NOT_REFUSALS = (0, INTERNAL_ERROR, PARSE_ERROR, CONNECTION_CLOSED, REQUEST_TIMEOUT)
BEFORE_RUNNING = (INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS)  # any other code can come from the tool itself
AHEAD_SECONDS = 0.5


async def call(server: Server, name: str, accepted: str, arguments: Arguments, context: Context) -> Result:
    may_reconnect = True
    while True:
        with pool.borrow(server) as connection:
            was_open = connection.settled.is_set()
            try:
                tools = await tools_in_time(connection, context)
            except BaseException as error:
                connection.retired = True
                if may_reconnect and was_open and isinstance(error, Failed) and not isinstance(error, NotConnected):
                    may_reconnect = False
                    continue
                raise
            check_definition(tools, name, accepted)
            return await send(connection, name, arguments, context)


async def tools_in_time(connection: Connection, context: Context) -> list[Listed]:
    """It gives up just ahead of the call's time limit, which would make a call that was never sent `unknown`."""
    try:
        async with asyncio.timeout_at(context.deadline - AHEAD_SECONDS if math.isfinite(context.deadline) else None):
            return await connection.tools()
    except TimeoutError:
        raise Failed(Phrase("The MCP server did not answer in time. Nothing was run.")) from None


def check_definition(tools: list[Listed], name: str, accepted: str) -> None:
    if not (tool := next((tool for tool in tools if tool.name == name), None)):
        raise Failed(Phrase("The MCP server no longer has this tool. Nothing was run."))
    if definition_digest(tool.description, tool.parameters) != accepted:
        raise Failed(Phrase("The MCP server has changed this tool since it was accepted. Nothing was run."))


async def send(connection: Connection, name: str, arguments: Arguments, context: Context) -> Result:
    async def report(progress: float, total: float | None, message: str | None) -> None:
        context.progress(mask(message or "", connection.tokens), progress / total if total else None)

    if not connection.session:
        raise failure(connection.error, connection.server)
    meta: RequestParamsMeta = {IDEMPOTENCY_KEY: context.call_id}  # type: ignore[misc]
    try:
        # Not Client.call_tool, which sends the call again when the server asks for input or for other headers.
        reply = await connection.session.call_tool(
            name, arguments, progress_callback=report, meta=meta, allow_input_required=True
        )
    except Exception as error:  # noqa: BLE001  # whatever is not known to be a refusal is cut off
        raise after_sending(connection.cause_of(error), connection) from None
    if isinstance(reply, CallToolResult):
        result = read_result(reply, connection.tokens)
        if reply.is_error:
            raise BrokeOff(Phrase("The tool reported an error."), result.text)
        return result
    if reply.input_requests:
        raise BrokeOff(Phrase("The tool asked to question the user or a model, which was declined."))
    raise CutOff(Phrase("The tool had not finished, and asked to be called again, which is never done."))


def after_sending(error: BaseException, connection: Connection) -> Failed | CutOff:
    match error:
        case OAuthError():  # there was no token to send it with
            return failure(error, connection.server)
        case TooLong(phrase=phrase):
            return CutOff(phrase)
        case BadReply(status=status, of_call=True) if 400 <= status < 500:  # and not from resuming the reply
            return failure(error, connection.server)
        case BadReply(status=status):
            return CutOff(Phrase("The MCP server's reply was not a result (HTTP %(status)s).", status=status))
        case MCPError(code=code, message=message) if code not in NOT_REFUSALS:
            kind = Failed if code in BEFORE_RUNNING else BrokeOff
            return kind(Phrase("The MCP server refused the call."), mask(message, connection.tokens))
        case MCPError(code=code) if code in (0, INTERNAL_ERROR):
            return CutOff(Phrase("The MCP server had a fault."))
        case _:
            return CutOff(Phrase("The connection broke, or the reply could not be read."))
