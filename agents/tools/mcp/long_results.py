"""Reads a long result in a confined process, so that it holds up no stream. Run as a program, it is that process."""

import asyncio
import sys
from collections.abc import Collection, Sequence

import msgspec
from anyio.lowlevel import RunVar
from mcp_types import CallToolResult
from pydantic import BaseModel

from agents.confinement import ParserFailed, confine, output_of
from agents.text import as_utf8, decoded_pieces, sliced
from agents.tools.base import CutOff, File, Image, Result, Source
from agents.tools.mcp import stand_ins
from agents.tools.mcp.results import read_result
from agents.tools.mcp.server import UNREADABLE

MAX_PROCESSES = 2

processes = RunVar[asyncio.Semaphore]("processes that read MCP results")


class Input(BaseModel):
    reply: CallToolResult
    tokens: list[str]


class Output(msgspec.Struct):
    utf8: bytes
    sources: Sequence[Source]
    images: Sequence[Image]
    files: Sequence[File]


async def read(reply: CallToolResult, tokens: Collection[str]) -> Result:
    """As `read_result`, for a reply that may hold stand-ins."""
    if not (restored := stand_ins.restore(reply)):
        return read_result(reply, tokens)
    document = msgspec.json.encode({"reply": restored, "tokens": list(tokens)})
    del restored  # here and below: each is as large as the result
    if (places := processes.get(None)) is None:
        processes.set(places := asyncio.Semaphore(MAX_PROCESSES))
    try:
        async with places:
            written = await output_of(["-m", __name__], document)
    except ParserFailed:
        raise CutOff(UNREADABLE) from None
    del document
    output = msgspec.msgpack.decode(written, type=Output)
    return Result("", output.sources, utf8=output.utf8, images=output.images, files=output.files, secrets=list(tokens))


def main() -> None:
    confine()
    given = Input.model_validate_json(as_utf8(decoded_pieces(sys.stdin.buffer.read(), "utf-8", "replace")))
    result = read_result(given.reply, given.tokens)
    output = Output(as_utf8(sliced(result.text)), result.sources, result.images, result.files)
    sys.stdout.buffer.write(msgspec.msgpack.encode(output))


if __name__ == "__main__":
    main()
