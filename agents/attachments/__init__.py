"""Reads an attached file as text or as a picture, in a process of its own."""

import asyncio
import base64
import threading

from agents.attachments.content import MAX_FILE_BYTES, Cause, Content, Unreadable, explain
from agents.confinement import ParserFailed, run_confined
from agents.text import clean

__all__ = ["MAX_FILE_BYTES", "Content", "Unreadable", "read"]

MAX_READINGS = 4  # at once
MAX_WAIT_SECONDS = 30  # for one of those to end
MAX_SECONDS = 60

readings = threading.BoundedSemaphore(MAX_READINGS)


def read(name: str, data: bytes) -> Content:
    """It blocks, so call it from a thread. The name is only for the refusal: the content decides the kind."""
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable(explain(Cause.TOO_LARGE, name))
    if not readings.acquire(timeout=MAX_WAIT_SECONDS):
        raise Unreadable(explain(Cause.BUSY, name))
    try:
        found = asyncio.run(run_confined(["-m", "agents.attachments.reader"], data, seconds=MAX_SECONDS))
    except ParserFailed:
        raise Unreadable(explain(Cause.DAMAGED, name)) from None
    finally:
        readings.release()
    if "refused" in found:
        raise Unreadable(explain(Cause[found["refused"]], name))
    return Content(clean(found["text"]), base64.b64decode(found["picture"]), found["media_type"])
