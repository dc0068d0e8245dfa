"""Runs a parser of documents in a process of its own, under limits, because a hostile document can exhaust it."""

import asyncio
import io
import json
import resource
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

MAX_MEMORY_BYTES = 2**30  # of address space
MAX_CPU_SECONDS = 20  # this also ends a process whose server was killed
ENVIRONMENT = {"PYTHONPATH": str(Path(__file__).parent.parent)}  # and none of the server's secrets
CHUNK_BYTES = 2**20  # a pipe's writer copies what it is given, and a document can be large


class ParserFailed(Exception):
    """The process has crashed, or has been ended at a limit."""


async def run_confined(arguments: list[str], document: bytes, *, seconds: float | None = None) -> Any:
    """As `output_of`, for a program that writes JSON."""
    return json.loads(await output_of(arguments, document, seconds=seconds))


async def output_of(arguments: list[str], document: bytes, *, seconds: float | None = None) -> bytes:
    """Runs Python with these arguments and the document as its input, and gives what it writes.

    The program must call `confine` first. It is killed after `seconds`, or when the caller is cancelled.
    """
    # -P keeps a script's folder off the path, where our http.py would hide the standard library's package.
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", *arguments, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=ENVIRONMENT
    )
    assert child.stdin
    assert child.stdout
    output = io.BytesIO()  # which gives up its bytes without a copy
    try:
        async with asyncio.timeout(seconds):
            await feed(child.stdin, document)
            while chunk := await child.stdout.read(CHUNK_BYTES):
                output.write(chunk)
            await child.wait()
    except TimeoutError:
        raise ParserFailed from None
    finally:
        if child.returncode is None:
            child.kill()
            await child.communicate()
    if child.returncode:
        raise ParserFailed
    return output.getvalue()


async def feed(pipe: asyncio.StreamWriter, document: bytes) -> None:
    """Writes the document to the child's input.

    A process that ends before it has read it all says so by its exit status.
    """
    with closing(pipe), suppress(ConnectionError):
        for start in range(0, len(document), CHUNK_BYTES):
            pipe.write(document[start : start + CHUNK_BYTES])
            await pipe.drain()


def confine(cpu_seconds: int = MAX_CPU_SECONDS) -> None:
    """Puts the calling process under the limits, as far as the system takes them."""
    limits = {resource.RLIMIT_AS: MAX_MEMORY_BYTES, resource.RLIMIT_CPU: cpu_seconds, resource.RLIMIT_CORE: 0}
    for name, limit in limits.items():
        with suppress(ValueError):  # a lower one is in force already; or this is macOS, which refuses the one on memory
            resource.setrlimit(name, (limit, limit))
