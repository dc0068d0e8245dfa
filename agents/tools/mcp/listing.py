"""A server's list of tools. Each is read by itself, since the SDK would refuse a whole page for one odd tool."""

import json
from dataclasses import replace
from typing import Any

from mcp import ClientSession, MCPError
from mcp.client import MCPMessage, SendNext
from mcp.shared.inbound import find_invalid_x_mcp_header
from mcp_types import CONNECTION_CLOSED, PaginatedRequestParams
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from agents.tools.base import Failed
from agents.tools.mcp.server import Listed
from agents.wording import Phrase

MAX_PAGES = 100
MAX_TOOLS = 1000
MAX_LIST_BYTES = 16 * 2**20  # of all pages together
AS_SENT = "countersign/tools"  # the key in a page's `_meta` under which its tools pass the SDK, as JSON


async def shield_page(message: MCPMessage[ClientSession], call_next: SendNext) -> dict[str, Any]:
    """Middleware. The SDK is shown only what it needs: the arguments that a tool wants as headers too."""
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(tools := result.get("tools"), list):
        return result
    check_count(len(tools))
    shown = [
        {"name": tool.name, "inputSchema": {"type": "object", "properties": tool.parameters.get("properties", {})}}
        for tool in map(read_tool, tools if mirrors_headers(message.context) else ())
        if not tool.fault
    ]
    cursor = result.get("nextCursor")
    page: dict[str, Any] = {"tools": shown, "_meta": {AS_SENT: json.dumps(tools, ensure_ascii=False)}}
    page |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return page | ({"nextCursor": str(cursor)} if type(cursor) in (str, int) else {})


def mirrors_headers(session: ClientSession) -> bool:
    return session.protocol_version in MODERN_PROTOCOL_VERSIONS


def check_count(tools: int) -> None:
    if tools > MAX_TOOLS:
        raise Failed(Phrase("The MCP server has more than %(limit)s tools.", limit=MAX_TOOLS))


def read_tool(sent: object) -> Listed:
    """Reads one tool of a server's list.

    Only the name, description and input schema count, so nothing else of a tool can make it unusable.
    """
    fields = sent if isinstance(sent, dict) else {}
    name, description, schema, hints = map(fields.get, ("name", "description", "inputSchema", "annotations"))
    if not (isinstance(name, str) and name):
        return Listed("?", "", {}, False, Phrase("The MCP server lists a tool that has no name."))
    if not isinstance(schema := {} if schema is None else schema, dict) or not is_json(schema):
        return Listed(name, "", {}, False, Phrase("Its input schema is not a JSON object."))
    reads = isinstance(hints, dict) and hints.get("readOnlyHint") is True
    return Listed(name, description if isinstance(description, str) else "", schema, reads)


def is_json(value: object) -> bool:
    """The SDK's parser lets NaN and Infinity through."""
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        return False
    return True


async def read_pages(session: ClientSession) -> list[Listed]:
    """An empty cursor is a cursor. But some servers mark their last page with one, or with an earlier one."""
    tools: dict[str, Listed] = {}
    cursor, seen, size = None, set(), 0
    for _ in range(MAX_PAGES):
        try:
            page = await session.list_tools(params=PaginatedRequestParams(cursor=cursor))
        except MCPError as error:
            if cursor != "" or error.code == CONNECTION_CLOSED:
                raise
            return list(tools.values())
        sent = (page.meta or {})[AS_SENT]
        if (size := size + len(sent.encode())) > MAX_LIST_BYTES:
            limit = MAX_LIST_BYTES // 2**20
            raise Failed(Phrase("The MCP server's list of tools is larger than %(limit)s MiB.", limit=limit))
        for tool in map(read_tool, json.loads(sent)):
            if mirrors_headers(session) and find_invalid_x_mcp_header(tool.parameters):
                tool = replace(tool, fault=Phrase("Its schema asks for a header in a way that MCP forbids."))
            if tools.setdefault(tool.name, tool) != tool:
                twice = Phrase("The MCP server lists two different tools under one name.")
                tools[tool.name] = replace(tool, fault=twice)
        check_count(len(tools))
        if (cursor := page.next_cursor) is None or cursor in seen:
            return list(tools.values())
        seen.add(cursor)
    raise Failed(Phrase("The MCP server's list of tools has more than %(limit)s pages.", limit=MAX_PAGES))
