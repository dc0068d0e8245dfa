"""Reads an attached file as text and pictures, in a process of its own."""

import asyncio
import base64
import threading

from agents.attachments.content import MAX_FILE_BYTES, Cause, Content, Omission, Picture, Unreadable, describe, explain
from agents.confinement import ParserFailed, run_confined
from agents.text import clean
from agents.wording import joined

__all__ = ["MAX_FILE_BYTES", "Content", "Picture", "Unreadable", "read"]

MAX_READINGS = 4  # at once
MAX_WAIT_SECONDS = 30  # for one of those to end
MAX_SECONDS = 60
MAX_NAMED = 20  # of a mail's attachments that could not be read. Its text marks them all.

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
    pictures = [Picture(clean(label), base64.b64decode(data), kind) for label, data, kind in found["pictures"]]
    whole = pictures.pop(0) if found["is_image"] else Picture("", b"", "")
    notes = [describe(Omission[what], count) for what, count in found["omitted"].items()]
    notes += [explain(Cause[cause], inner) for inner, cause in found["unread"][:MAX_NAMED]]
    left_out = joined(notes, "\n") if notes else None
    return Content(clean(found["text"]), whole.data, whole.media_type, tuple(pictures), left_out)
