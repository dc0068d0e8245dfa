"""One call: check the connection and the tool's definition, then send it, once.

A further request goes only where the server has asked for one, to go on with that call.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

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
    InputRequiredResult,
    InputResponses,
    RequestParamsMeta,
)

from agents.text import mask
from agents.tools.base import Arguments, BrokeOff, Context, CutOff, Failed, Result
from agents.tools.mcp import elicitation, long_results, pool
from agents.tools.mcp.connection import Connection
from agents.tools.mcp.deadline import before_sending
from agents.tools.mcp.elicitation import OpenCall, Round
from agents.tools.mcp.faults import failure
from agents.tools.mcp.links import with_linked
from agents.tools.mcp.server import UNREADABLE, Listed, NotConnected, Server
from agents.tools.mcp.transports.web import IDEMPOTENCY_KEY, BadReply, TooLong
from agents.tools.questions import Paused
from agents.wording import Phrase

# Older Python servers report a crash as 0. The SDK reports a reply that it cannot read as PARSE_ERROR.
NOT_REFUSALS = (0, INTERNAL_ERROR, PARSE_ERROR, CONNECTION_CLOSED, REQUEST_TIMEOUT)
BEFORE_RUNNING = (INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS)  # any other code can come from the tool itself
MAX_ROUNDS = 30  # of one call, with those in which the server only asks for more time
BETWEEN_ROUNDS_SECONDS = 0.25


async def call(server: Server, name: str, accepted: str, arguments: Arguments, context: Context) -> Result:
    this_round, answers = elicitation.resumed(context)
    try:
        async with checked_connection(server, name, accepted, context) as connection:
            return await converse(connection, name, arguments, context, this_round, answers)
    except Failed as error:
        if isinstance(error, BrokeOff) or not this_round.continues:
            raise
        # The server may have acted before it asked, so "nothing was run" no longer holds.
        raise BrokeOff(Phrase("The call could not be continued after its question."), error.detail) from None


@asynccontextmanager
async def checked_connection(server: Server, name: str, accepted: str, context: Context) -> AsyncIterator[Connection]:
    may_reconnect = True
    while True:
        with pool.borrow(server) as connection:
            was_open = connection.settled.is_set()
            try:
                async with before_sending(context):
                    tools = await connection.tools()
            except BaseException as error:
                connection.retired = True
                if may_reconnect and was_open and isinstance(error, Failed) and not isinstance(error, NotConnected):
                    may_reconnect = False
                    continue
                raise
            check_definition(tools, name, accepted)
            yield connection
            return


def check_definition(tools: list[Listed], name: str, accepted: str) -> None:
    if not (tool := next((tool for tool in tools if tool.name == name), None)):
        raise Failed(Phrase("The MCP server no longer has this tool. Nothing was run."))
    if tool.fault or not tool.is_as(accepted):
        raise Failed(Phrase("The MCP server has changed this tool since it was accepted. Nothing was run."))


async def converse(
    connection: Connection,
    name: str,
    arguments: Arguments,
    context: Context,
    this_round: Round,
    answers: InputResponses | None,
) -> Result:
    """Sends this round's request, and those that follow without a question."""
    if not (session := connection.session):
        raise failure(connection.error, connection.server)
    with elicitation.taking_questions(session, context, connection.tokens) as open_call:
        reply = await send(connection, name, arguments, open_call, this_round, answers)
        while isinstance(reply, InputRequiredResult):
            if (pause := elicitation.pause_for(reply, open_call, this_round)).questions:
                raise Paused(pause)
            if (this_round := Round(this_round.number + 1, reply.request_state)).number > MAX_ROUNDS:
                raise BrokeOff(Phrase("The tool had not finished after %(limit)s rounds.", limit=MAX_ROUNDS))
            await asyncio.sleep(BETWEEN_ROUNDS_SECONDS)
            try:
                reply = await send(connection, name, arguments, open_call, this_round, None)
            except Failed as error:
                raise BrokeOff(error.phrase, error.detail) from None
    if reply.is_error:
        said = await long_results.read(reply, connection.tokens)
        detail = said.text or said.utf8[: context.read_limit].decode(errors="ignore")
        raise BrokeOff(Phrase("The tool reported an error."), detail)
    context = replace(context, deadline=context.deadline + open_call.waited)
    return await long_results.read(await with_linked(session, reply, context), connection.tokens)


async def send(
    connection: Connection,
    name: str,
    arguments: Arguments,
    open_call: OpenCall,
    this_round: Round,
    answers: InputResponses | None,
) -> CallToolResult | InputRequiredResult:
    context = open_call.context

    async def report(progress: float, total: float | None, message: str | None) -> None:
        context.progress(mask(message or "", connection.tokens), progress / total if total else None)

    if not connection.session:
        raise failure(connection.error, connection.server)
    key = context.call_id if this_round.number == 1 else f"{context.call_id}:{this_round.number}"
    meta: RequestParamsMeta = {IDEMPOTENCY_KEY: key}  # type: ignore[misc]
    try:
        # Not Client.call_tool, which sends the call again when the server asks for input or for other headers.
        return await connection.session.call_tool(
            name,
            arguments,
            progress_callback=report,
            input_responses=answers or None,
            request_state=this_round.request_state,
            meta=meta,
            allow_input_required=True,
        )
    except Exception as error:  # noqa: BLE001  # whatever is not known to be a refusal is cut off
        cause = connection.cause_of(error)
        if isinstance(cause, MCPError) and (pause := elicitation.pause_for_links(cause, open_call, this_round)):
            raise Paused(pause) from None
        if isinstance(fault := after_sending(cause, connection), Failed) and open_call.has_asked:
            raise BrokeOff(fault.phrase, fault.detail) from None  # a tool that asks has been started
        raise fault from None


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
            return CutOff(UNREADABLE)
