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
    Input,
    Progress,
    Proposal,
    Result,
    Source,
    Spent,
    Tool,
    User,
)
from agents.tools.results import Keep, KeptFile, Limits, masked, prepare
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
    name: str = "result"  # the tool's
    keep: Keep | None = None  # with none, only the model's part of a result is wanted


@dataclass(frozen=True)
class Outcome:
    status: Literal["succeeded", "failed", "unknown"]
    result: str  # for the model
    notice: Phrase | None = None  # for the user
    sources: tuple[Source, ...] = ()
    spent: Spent | None = None
    images: Sequence[Image] = ()
    partial: bool = False  # it failed, but may have changed something first
    remarks: str = ""  # for the model, after the result
    files: Sequence[KeptFile] = ()  # which are stored already
    proposals: Sequence[Proposal] = ()
    inputs: Sequence[Input] = ()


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

    limits = Limits(job.max_result_bytes, 1 + 6 * max(map(len, job.secrets), default=0), job.secrets, job.keep)
    context = Context(
        job.user,
        job.call_id,
        read_limit=limits.model_bytes + limits.margin,
        report=report,
        margin=limits.margin,
        deadline=loop.time() + job.timeout_seconds,
        is_kept=bool(job.keep),
        secrets=job.secrets,
    )
    try:
        async with asyncio.timeout(job.timeout_seconds):
            returned = await unless_set(stop if job.read_only else asyncio.Event(), attempt(job, context, limits))
        return returned if isinstance(returned, Outcome) else await success(returned, job, limits)
    except TimeoutError:
        cause = Phrase("The tool passed its time limit of %(seconds)s s.", seconds=f"{job.timeout_seconds:g}")
    except Stopped:
        cause = Phrase("The tool was stopped before it had finished.")
    return cut_off(cause, read_only=job.read_only)


async def attempt(job: Job, context: Context, limits: Limits) -> Result | Outcome:
    """What the tool returned, or the outcome if it did not."""
    try:
        return await job.tool.run(job.arguments, context)
    except Failed as error:
        said, _is_whole = masked(Result(error.detail), limits._replace(keep=None))
        detail = shorten(said.decode(errors="ignore"), MAX_DETAIL_CHARACTERS)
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


async def success(returned: Result, job: Job, limits: Limits) -> Outcome:
    """It is outside the tool's time limit, and the call has succeeded even if its result is lost here."""
    try:
        prepared = await prepare(returned, job.name, job.call_id, limits)
    except Exception:
        logger.exception("The result of tool call %s could not be prepared", job.call_id)
        lost = Phrase("The call succeeded, but its result was lost. The server's log has the details.")
        return Outcome("succeeded", f"[{lost}]", lost, spent=returned.spent)
    return Outcome(
        "succeeded",
        prepared.text,
        prepared.notice,
        tuple(safe_source(source, job.secrets) for source in returned.sources[:MAX_SOURCES]),
        returned.spent,
        returned.images,
        remarks="\n".join(prepared.remarks),
        files=prepared.files,
        proposals=returned.proposals,
        inputs=returned.inputs,
    )


def safe_source(source: Source, secrets: list[str]) -> Source:
    title, url = (clean(mask(text, secrets)) for text in (source.title, source.url))
    return Source(
        shorten(title, 200), url if re.fullmatch(r"https?://\S{1,2000}|/documents/[\w/.-]{1,200}", url) else ""
    )
