"""A server that is a child process."""

import asyncio
import codecs
import errno
import os
import re
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from encodings import utf_8
from pathlib import Path
from typing import IO, Any, TextIO, cast

import anyio
from mcp import StdioServerParameters, stdio_client

from agents.text import clean, mask, one_line
from agents.tools.mcp.server import Server
from agents.tools.mcp.transports import supervisor, web
from agents.tools.mcp.transports.incoming import Incoming

ENCODING = "utf_8_in_bounded_lines"
LAST_CHARACTERS = 600
VARIABLE = re.compile(r"\$\{(\w+)\}")  # in an argument, it stands for one of the server's own

overflow: ContextVar[asyncio.Event] = ContextVar("overflow")  # the SDK's reading task inherits it


class BoundedLines(utf_8.IncrementalDecoder):
    """The SDK would buffer an endless line. The encoding is the only say that it gives us in its reading."""

    def __init__(self, errors: str = "strict") -> None:
        super().__init__(errors)
        self.unended, self.incoming = 0, Incoming(in_lines=True)

    def decode(self, input: Any, final: bool = False) -> str:
        first, *others = bytes(input).split(b"\n")
        self.unended += len(first)
        if self.unended > web.MAX_REPLY_BYTES:
            overflow.get().set()
            raise anyio.ClosedResourceError  # at which the SDK closes the session, and logs no traceback
        if others:
            self.unended = len(others[-1])
        return super().decode(self.incoming.feed(bytes(input)), final)


CODEC = codecs.CodecInfo(utf_8.encode, utf_8.decode, incrementaldecoder=BoundedLines, name=ENCODING)
codecs.register({ENCODING: CODEC}.get)


@asynccontextmanager
async def transport(server: Server, log: IO[bytes] | None, overflowed: asyncio.Event) -> AsyncIterator[Any]:
    """Starts the server as a child process, and yields its streams.

    With no `log`, the child's standard error is discarded: it may hold secrets and conversations.
    """
    overflow.set(overflowed)
    env = dict(server.variables + server.env)
    program, *args = server.command
    args = [VARIABLE.sub(lambda found: env.get(found[1], found[0]), each) for each in args]
    check_program(program, server.folder, os.get_exec_path(dict(os.environ) | env))
    args = ["-I", "-S", supervisor.__file__, str(os.getpid()), program, *args]
    folder = server.folder or None
    child = StdioServerParameters(command=sys.executable, args=args, env=env, cwd=folder, encoding=ENCODING)
    with open(os.devnull, "w") as nowhere:  # noqa: ASYNC230, PTH123
        async with stdio_client(child, cast(TextIO, log) or nowhere) as streams:
            yield streams


def check_program(program: str, folder: str, path: list[str]) -> None:
    """Raises what starting it would. From the supervisor, that would look like a server that had started."""
    places = [program] if os.sep in program else [Path(each, program) for each in path]
    files = [Path(folder, each).absolute() for each in places]
    if not any(map(shutil.which, files)):
        code = errno.EACCES if any(map(os.path.exists, files)) else errno.ENOENT
        raise OSError(code, os.strerror(code), program)


def last_words(server: Server, log: IO[bytes]) -> str:
    """Masked before they are cut, so that no half of a secret is left."""
    log.seek(max(0, log.seek(0, os.SEEK_END) - 2**20))
    words = mask(clean(log.read().decode(errors="replace")), dict(server.env).values())
    return one_line(words)[-LAST_CHARACTERS:]
