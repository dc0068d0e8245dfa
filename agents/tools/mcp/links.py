"""Reads the resources that a result links to, from the server that gave it."""

import asyncio
import logging
from contextlib import suppress

from mcp import ClientSession
from mcp_types import (
    BlobResourceContents,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

from agents.tools.base import MAX_KEPT_BYTES, Context
from agents.tools.mcp import stand_ins
from agents.tools.mcp.deadline import AHEAD_SECONDS

logger = logging.getLogger(__name__)

MAX_LINKS = 10
MAX_SECONDS = 10  # for all of them


async def with_linked(session: ClientSession, reply: CallToolResult, context: Context) -> CallToolResult:
    """Each link is followed by its content, or by word that it was not read. The call has succeeded either way."""
    links = {block.uri: block for block in reply.content if isinstance(block, ResourceLink)}
    if not (links and context.is_kept and session.server_capabilities and session.server_capabilities.resources):
        return reply
    found: dict[str, list[ContentBlock]] = {}
    with suppress(TimeoutError):
        deadline = min(asyncio.get_running_loop().time() + MAX_SECONDS, context.deadline - AHEAD_SECONDS)
        async with asyncio.timeout_at(deadline):
            await read_into(found, session, list(links.values())[:MAX_LINKS])
    content: list[ContentBlock] = []
    for block in reply.content:
        content.append(block)
        if isinstance(block, ResourceLink) and links[block.uri] is block:
            content += found.get(block.uri) or [TextContent(text="[Its content was not read.]")]
    return reply.model_copy(update={"content": content})


async def read_into(found: dict[str, list[ContentBlock]], session: ClientSession, links: list[ResourceLink]) -> None:
    room = MAX_KEPT_BYTES
    for link in links:
        if (link.size or 1) > room:
            continue
        try:
            contents = (await session.read_resource(link.uri)).contents
        except Exception as error:  # noqa: BLE001  # the SDK has no one type for a bad server
            logger.info("A linked resource was not read: %s", type(error).__name__)
            continue
        room -= sum(map(size_of, contents))
        found[link.uri] = [EmbeddedResource(resource=each) for each in contents]


def size_of(contents: TextResourceContents | BlobResourceContents) -> int:
    if part := stand_ins.part_behind(contents.meta):
        return sum(map(len, part))
    return len(contents.text if isinstance(contents, TextResourceContents) else contents.blob)
