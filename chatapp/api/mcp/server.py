"""The MCP side of /mcp: its list of tools, and its calls. The SDK speaks the protocol, in each of its revisions."""

import asyncio
import logging
from contextlib import AsyncExitStack
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

import mcp_types as types
import pydantic
from django.utils import translation
from django.utils.translation import gettext as _
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError

from chatapp.accounts.credentials import Credential
from chatapp.accounts.locale import language_of
from chatapp.api.calls import NewCall
from chatapp.api.mcp import exchanges, results, waiting
from chatapp.api.mcp.exchanges import Exchange
from chatapp.api.mcp.results import MAX_INLINE_BYTES, MAX_STREAMED_BYTES, WAIT_TOOL
from chatapp.api.schemas import Strict
from chatapp.audit.versions import Config, current_config, once_a_version
from chatapp.calls import clients, proposals
from chatapp.calls.loading import calls_with_ids
from chatapp.calls.models import ASKING, OPEN, WAITING, CallStatus, ToolCall
from chatapp.catalog import cached
from chatapp.catalog.models import Tool
from chatapp.cli import version
from chatapp.common.errors import Invalid, NotFound, Refusal
from chatapp.common.validation import describe_faults
from chatapp.db.group_commit import in_group
from chatapp.db.threads import DB_UNAVAILABLE, in_thread
from chatapp.events.hub import Message
from chatapp.turns.prompting.offers import pickable_tools

logger = logging.getLogger(__name__)

Context = ServerRequestContext[Any, Any]

TOOLS_A_PAGE = 500
INSTRUCTIONS = (
    "Countersign checks and records each call. One that changes data waits for the user's approval on Countersign's "
    f"own page. If a result says that a call is not over, give the user its link, and use {WAIT_TOOL} for the outcome. "
    "Never say that something was done unless a result says so."
)
NO_CONVERSATION = (
    "\nFrom this client there is no conversation, so read, rows and propose do not work. Put the data in the code, "
    "and call other tools yourself."
)
WAIT = types.Tool(
    name=WAIT_TOOL,
    title="Wait for a call",
    description=(
        f"Waits up to {waiting.WAIT_SECONDS} s for an earlier call that was not over, and gives its outcome. "
        "It runs nothing itself, and can be used again."
    ),
    input_schema={
        "type": "object",
        "properties": {"call": {"type": "string", "description": "The id that the earlier result gave."}},
        "required": ["call"],
        "additionalProperties": False,
    },
    annotations=types.ToolAnnotations(read_only_hint=True, idempotent_hint=True, open_world_hint=False),
)


class WaitArguments(Strict):
    call: UUID


def exchange_of(context: Context) -> Exchange:
    assert context.request
    exchange: Exchange = context.request.scope["exchange"]
    return exchange


async def list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    after = params.cursor if params else None
    try:
        return await in_thread(page_of_tools, exchange_of(context).credential.user.pk, after or "")
    except DB_UNAVAILABLE:
        raise MCPError(
            types.INTERNAL_ERROR, _("The database is unavailable, or its disk is full. Try again.")
        ) from None


def page_of_tools(user_id: int, after: str) -> types.ListToolsResult:
    """The cursor is a name, so that a change between two pages repeats no tool."""
    config = current_config()
    rest = [tool for tool in pickable_tools(config, user_id) if tool.name > after and tool.name != WAIT_TOOL]
    page = [listed(config, tool) for tool in sorted(rest, key=lambda tool: tool.name)[:TOOLS_A_PAGE]]
    if len(rest) > TOOLS_A_PAGE:
        return types.ListToolsResult(tools=page, next_cursor=page[-1].name)
    return types.ListToolsResult(tools=[*page, WAIT])


@once_a_version
def listed(config: Config, tool: Tool) -> types.Tool:
    """With no output schema, which the reply for a call that is not over could not match."""
    hints = types.ToolAnnotations(
        title=tool.label,
        read_only_hint=tool.only_reads,
        destructive_hint=not tool.only_reads,
        idempotent_hint=tool.only_reads,
        open_world_hint=tool.open_destination or not tool.trusted,
    )
    schema = {**cached.spec(config, tool).parameters, "type": "object"}
    # MCP takes only objects as the schemas of arguments, where JSON Schema also has true and false.
    if properties := schema.get("properties"):
        forms: dict[bool, object] = {True: {}, False: {"not": {}}}
        schema["properties"] = {
            key: forms[each] if isinstance(each, bool) else each for key, each in properties.items()
        }
    description = tool.description + (NO_CONVERSATION if proposals.runs_code(tool) else "")
    return types.Tool(name=tool.name, title=tool.label, description=description, input_schema=schema, annotations=hints)


async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    """A disconnect ends only the wait: the call is a row, and the gate runs it in a task of its own."""
    exchange = exchange_of(context)
    try:
        async with waiting.opened(exchange.credential, context.request_id, exchange.headers.get("prefer", "")) as wait:
            exchange.on_gone = wait.abandon
            if exchange.gone.is_set():
                wait.abandon()
            call = await call_for(wait, params, exchange.sent_at)
            call = await wait.until_over(call, Reporter(context, call).report)
        build = partial(results.result_of, call, MAX_STREAMED_BYTES if exchange.streams else MAX_INLINE_BYTES)
        result = await in_thread(build) if results.needs_database(call) else build()
    except Refusal as error:
        return results.refusal(str(error))
    except DB_UNAVAILABLE as error:
        logger.error("/mcp could not use the database: %s", error)
        return results.refusal(
            "Countersign's database is unavailable, so it is not known what has become of this call. "
            "Send exactly the same call again in a moment: it joins this one, and does not repeat it."
        )
    if call.status not in OPEN and not wait.is_abandoned:
        exchange.result_of = call
    return result


async def call_for(wait: waiting.Wait, params: types.CallToolRequestParams, sent_at: datetime) -> ToolCall:
    """The call that is to be waited for. Raises a Refusal."""
    meta: dict[str, Any] = dict(params.meta or {})
    try:
        if params.name == WAIT_TOOL:
            return await in_thread(own_call, wait.credential, WaitArguments.model_validate(params.arguments or {}).call)
        extras = {name: meta.get(f"countersign/{name}") for name in ("client_id", "note")}
        request = NewCall(tool=params.name, arguments=params.arguments or {}, **extras).request(sent_at)
    except pydantic.ValidationError as error:
        raise Invalid(describe_faults(error.errors())) from None
    await wait.listen_to(request.batch_id)
    return await in_group(clients.submit, wait.credential, request, dict(exchanges.fetched))


def own_call(credential: Credential, call_id: UUID) -> ToolCall:
    if (calls := calls_with_ids({call_id})) and clients.is_made_by(calls[0], credential):
        return calls[0]
    raise NotFound


class Reporter:
    """Sends progress to a client that has asked for it. People read it, so it is in the user's language."""

    def __init__(self, context: Context, call: ToolCall) -> None:
        self.context, self.call, self.progress = context, call, 0.0

    async def report(self, message: Message) -> None:
        """MCP's number must rise each time, so a step that has no share of its own adds a trifle."""
        if not exchange_of(self.context).streams:
            return
        fraction = message.get("fraction")
        self.progress = max(self.progress + 0.000_001, 100 * (fraction or 0))
        words = message["text"] if message["type"] == "progress" else self.words_for(message["status"])
        await self.context.session.report_progress(self.progress, None if fraction is None else 100, words or None)

    def words_for(self, status: str) -> str:
        exchange = exchange_of(self.context)
        with translation.override(language_of(exchange.credential.user, exchange.headers.get("accept-language", ""))):
            words = _("waiting for your answer") if status == ASKING else str(CallStatus(status).label)
        return f"{words}: {results.page_url(self.call)}" if status in (*WAITING, ASKING) else words


server = Server(
    "countersign",
    title="Countersign",
    version=version(),
    instructions=INSTRUCTIONS,
    get_tool_input_schema=lambda name: None,  # or the SDK would list all tools for each call, to check headers
    on_list_tools=list_tools,
    on_call_tool=call_tool,
)
server.middleware.clear()  # its tracing, which nothing here collects

# Neither keeps sessions, so any node can take any request. A stream costs more, and only progress needs one.
managers = {
    streams: StreamableHTTPSessionManager(server, json_response=not streams, stateless=True)
    for streams in (False, True)
}
holders: list[asyncio.Task[None]] = []


async def start() -> None:
    """A manager works only while a task holds it open."""

    async def hold() -> None:
        async with AsyncExitStack() as stack:
            for manager in managers.values():
                await stack.enter_async_context(manager.run())
            started.set()
            await asyncio.Event().wait()

    started = asyncio.Event()
    holders.append(asyncio.create_task(hold()))
    await started.wait()


async def handle(scope: Any, receive: Any, send: Any) -> None:
    await managers[scope["exchange"].streams].handle_request(scope, receive, send)
