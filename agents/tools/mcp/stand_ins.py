"""Keeps the bulk of a long result from the SDK, which would parse it on the event loop in many times its size.

The SDK is given the same message with a short stand-in for each part that is set aside. `restore` puts them back.
"""

import asyncio
import secrets
from itertools import groupby
from typing import Any

import msgspec
from mcp_types import CallToolResult, ContentBlock, EmbeddedResource
from msgspec import Raw

from agents.tools.base import CutOff
from agents.tools.mcp.server import UNREADABLE

MAX_HELD = 16  # results; any more go to the SDK whole
HOLD_SECONDS = 60  # for a result that nobody takes, as after its call's time limit
MARK = secrets.token_hex()  # the key by which a stand-in is known, and which no server can guess

Part = list[Raw]  # pieces of JSON, unparsed
held: dict[str, list[Part]] = {}  # the parts of each result


class Response(msgspec.Struct):
    jsonrpc: str
    id: int | str
    result: dict[str, Raw]


class Block(msgspec.Struct):
    type: str


def with_stand_ins(message: memoryview) -> bytes:
    """The message with stand-ins, if it is the result of a call or a resource's contents. Otherwise it is unchanged."""
    key = secrets.token_hex()
    parts: list[Part] = []

    def set_aside(part: Part) -> dict[str, Any]:
        parts.append(part)
        return {MARK: [key, len(parts) - 1]}

    try:
        response = msgspec.json.decode(message, type=Response)
        result: dict[str, Any] = dict(response.result)
        if "content" in result:
            result["content"] = [
                block
                for is_link, blocks in runs_of_blocks(result["content"])
                for block in (blocks if is_link else [{"type": "text", "text": "", "_meta": set_aside(blocks)}])
            ]
            if "structuredContent" in result:
                result["structuredContent"] = set_aside([result["structuredContent"]])
        elif "contents" in result:
            contents = msgspec.json.decode(result["contents"], type=Part)
            result["contents"] = [{"uri": "", "text": "", "_meta": set_aside(contents)}]
    except (ValueError, RecursionError):
        return bytes(message)
    if not parts or len(held) >= MAX_HELD:
        return bytes(message)
    held[key] = parts
    asyncio.get_running_loop().call_later(HOLD_SECONDS, held.pop, key, None)
    return msgspec.json.encode(msgspec.structs.replace(response, result=result))


def runs_of_blocks(content: Raw) -> list[tuple[bool, Part]]:
    """The blocks in order, grouped by whether they are links. Links stay in the message, so that they are followed."""
    kinds = iter(msgspec.json.decode(content, type=list[Block]))
    runs = groupby(msgspec.json.decode(content, type=Part), lambda _: next(kinds).type == "resource_link")
    return [(is_link, list(blocks)) for is_link, blocks in runs]


def place_in(mark: object) -> tuple[str, int] | None:
    """The key of a held result and the number of its part, if this is a stand-in's mark."""
    return tuple(mark[MARK]) if isinstance(mark, dict) and MARK in mark else None


def part_behind(mark: object) -> Part | None:
    """What was set aside, if this is a stand-in's mark."""
    if not (place := place_in(mark)):
        return None
    key, number = place
    if key not in held:
        raise CutOff(UNREADABLE)
    return held[key][number]


def mark_of(block: ContentBlock) -> object:
    return block.resource.meta if isinstance(block, EmbeddedResource) else block.meta


def restore(reply: CallToolResult) -> dict[str, Any] | None:
    """The reply's content for msgspec to encode, with all that was set aside of it. None if nothing was."""
    marks = [*map(mark_of, reply.content), reply.structured_content]
    if not (keys := {key for key, _number in filter(None, map(place_in, marks))}):
        return None
    content: list[object] = []
    for block in reply.content:
        if (part := part_behind(mark_of(block))) is None:
            content.append(block.model_dump(mode="json", by_alias=True, exclude_none=True))
        elif isinstance(block, EmbeddedResource):
            content += [{"type": "resource", "resource": each} for each in part]
        else:
            content += part
    [structured] = part_behind(reply.structured_content) or [reply.structured_content]
    for key in keys:
        del held[key]
    return {"content": content, "structuredContent": structured}
