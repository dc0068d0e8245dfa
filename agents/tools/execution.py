"""Runs one call within its limits, and words whatever comes of it for the model and the user."""

import asyncio
import json
import logging
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from agents.stopping import Stopped, unless_set
from agents.text import clean, mask, shorten
from agents.tools.base import (
    Arguments,
    BrokeOff,
    Context,
    CutOff,
    Failed,
    Image,
    Progress,
    Result,
    Source,
    Spent,
    Tool,
    User,
)
from agents.wording import Phrase

logger = logging.getLogger(__name__)

MAX_PROGRESS_CHARACTERS = 200
MAX_DETAIL_CHARACTERS = 2000
MAX_SOURCES = 50
UNKNOWN_ADVICE = "The action may or may not have taken effect. Tell the user so, and do not repeat it without checking."
PARTIAL_ADVICE = "Part of the action may have taken effect. Tell the user so, and do not repeat it without checking."


@dataclass(frozen=True)
class Job:
    call_id: str
    tool: Tool
    arguments: Arguments
    user: User
    read_only: bool
    timeout_seconds: float
    max_result_bytes: int
    secrets: list[str] = field(repr=False)


@dataclass(frozen=True)
class Outcome:
    status: Literal["succeeded", "failed", "unknown"]
    result: str  # for the model
    notice: Phrase | None = None  # for the user
    sources: tuple[Source, ...] = ()
    spent: Spent | None = None
    images: Sequence[Image] = ()
    partial: bool = False  # it failed, but may have changed something first


def error_result(status: str, message: Phrase, **more: str) -> str:
    """The one form in which the model learns that a call gave no result."""
    extra = {key: value for key, value in more.items() if value}
    return json.dumps({"error": status, "message": str(message), **extra}, ensure_ascii=False)


def cut_off(cause: Phrase, *, read_only: bool) -> Outcome:
    if read_only:
        return Outcome("failed", error_result("failed", cause), cause)
    return Outcome("unknown", error_result("unknown", cause, advice=UNKNOWN_ADVICE), cause)


async def execute(job: Job, show: Callable[[Progress], None], stop: asyncio.Event) -> Outcome:
    """Never raises, and never tries twice. Stop ends a read, and lets a write finish."""
    loop = asyncio.get_running_loop()

    def report(progress: Progress) -> None:
        text = shorten(clean(mask(str(progress.text), job.secrets)), MAX_PROGRESS_CHARACTERS)
        share = progress.fraction
        fraction = min(1.0, max(0.0, float(share))) if share is not None and math.isfinite(share) else None
        loop.call_soon_threadsafe(show, Progress(text, fraction))

    # Read past the cap, so that a secret which lies across it is still whole when it is masked.
    margin = 1 + 6 * max(map(len, job.secrets), default=0)
    context = Context(
        job.user, job.call_id, job.max_result_bytes + margin, report, margin, loop.time() + job.timeout_seconds
    )
    try:
        async with asyncio.timeout(job.timeout_seconds):
            return await unless_set(stop if job.read_only else asyncio.Event(), attempt(job, context))
    except TimeoutError:
        cause = Phrase("The tool passed its time limit of %(seconds)s s.", seconds=f"{job.timeout_seconds:g}")
    except Stopped:
        cause = Phrase("The tool was stopped before it had finished.")
    return cut_off(cause, read_only=job.read_only)


async def attempt(job: Job, context: Context) -> Outcome:
    try:
        return success(await job.tool.run(job.arguments, context), job, context.read_limit)
    except Failed as error:
        detail = shorten(within_cap(Result(error.detail), job, context.read_limit)[0], MAX_DETAIL_CHARACTERS)
        partial = isinstance(error, BrokeOff) and not job.read_only
        result = error_result("failed", error.phrase, detail=detail, advice=PARTIAL_ADVICE if partial else "")
        return Outcome("failed", result, error.phrase, partial=partial)
    except CutOff as error:
        return cut_off(error.phrase, read_only=job.read_only)
    except BaseException:  # a tool's sys.exit() must not end the server
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        logger.exception("Tool call %s crashed", job.call_id)
        return cut_off(Phrase("The tool crashed. The server's log has the details."), read_only=job.read_only)


def success(returned: Result, job: Job, read_limit: int) -> Outcome:
    sources = tuple(safe_source(source, job.secrets) for source in returned.sources[:MAX_SOURCES])
    result, was_cut = within_cap(returned, job, read_limit)
    notice = None
    if was_cut:
        notice = Phrase("The result was longer than %(limit)s bytes, and was cut off.", limit=job.max_result_bytes)
        result = f"{result}\n[{notice}]"
    elif not result.strip():
        result = "(The tool returned nothing.)"
    return Outcome("succeeded", result, notice, sources, returned.spent, returned.images)


def safe_source(source: Source, secrets: list[str]) -> Source:
    title, url = (clean(mask(text, secrets)) for text in (source.title, source.url))
    return Source(shorten(title, 200), url if re.fullmatch(r"https?://\S{1,2000}", url) else "")


def within_cap(result: Result, job: Job, read_limit: int) -> tuple[str, bool]:
    """The text cleaned, masked and cut to the cap, and whether anything was cut."""
    raw = clean(result.text[:read_limit])
    masked = mask(raw, job.secrets).encode()
    size = max(len(raw.encode()), read_limit if result.partial else 0)  # UTF-16, say, shrinks when it is decoded
    if size <= job.max_result_bytes:
        return masked.decode(), False
    # Masks shorten the text. As much goes from its end as lay past the cap, where half a secret may be.
    end = max(0, min(job.max_result_bytes, len(masked) - (size - job.max_result_bytes)))
    return masked[:end].decode(errors="ignore"), True
