"""Runs one call within its limits, and words whatever comes of it for the model and the user."""

import asyncio
import json
import logging
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from agents.stopping import Stopped, unless_set
from agents.text import clean, mask, shorten
from agents.tools.arguments import InvalidArguments, parse_json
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
from agents.tools.questions import Answer, Ask, Pause, Paused, Question, Resumption
from agents.tools.results import Keep, KeptFile, Limits, masked, prepare
from agents.wording import Phrase, character_limit, joined

logger = logging.getLogger(__name__)

MAX_PROGRESS_CHARACTERS = 200
MAX_DETAIL_CHARACTERS = 2000
MAX_SOURCES = 50
MAX_QUESTION_CHARACTERS = 50_000  # with its form, as JSON
MAX_STATE_CHARACTERS = 1_000_000  # of a paused call
TOO_LARGE_TO_ASK = Phrase("The tool's question is too large to show.")
QUESTION_TOO_LARGE = joined([TOO_LARGE_TO_ASK, character_limit(MAX_QUESTION_CHARACTERS)])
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
    ask: Ask | None = None
    resumption: Resumption | None = None
    tells_of_files: bool = True  # the model is told how its code can reach those that are kept


@dataclass(frozen=True)
class Outcome:
    status: Literal["succeeded", "failed", "unknown", "running"]  # the last with a `pause`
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
    pause: Pause | None = None


def error_result(status: str, message: Phrase, **more: str) -> str:
    """The one form in which the model learns that a call gave no result."""
    extra = {key: value for key, value in more.items() if value}
    return json.dumps({"error": status, "message": str(message), **extra}, ensure_ascii=False)


def cut_off(cause: Phrase, *, read_only: bool) -> Outcome:
    if read_only:
        return Outcome("failed", error_result("failed", cause), cause)
    return Outcome("unknown", error_result("unknown", cause, advice=UNKNOWN_ADVICE), cause)


def broke_off(cause: Phrase, *, read_only: bool, detail: str = "") -> Outcome:
    """The tool has not finished, and will not."""
    result = error_result("failed", cause, detail=detail, advice="" if read_only else PARTIAL_ADVICE)
    return Outcome("failed", result, cause, partial=not read_only)


async def execute(job: Job, show: Callable[[Progress], None], stop: asyncio.Event) -> Outcome:
    """Runs the job within its limits, and gives its outcome.

    Never raises, and never tries twice. Stop ends a read, and lets a write finish.
    """
    loop = asyncio.get_running_loop()

    def report(progress: Progress) -> None:
        text = shorten(clean(mask(str(progress.text), job.secrets)), MAX_PROGRESS_CHARACTERS)
        share = progress.fraction
        fraction = min(1.0, max(0.0, float(share))) if share is not None and math.isfinite(share) else None
        loop.call_soon_threadsafe(show, Progress(text, fraction))

    async def ask(question: Question) -> Answer:
        """The time limit stands still while a person thinks."""
        if not (job.ask and (safe := safe_question(question, job.secrets)) and (end := time_limit.when())):
            return Answer("cancel")
        left = end - loop.time()
        time_limit.reschedule(None)
        try:
            return await job.ask(safe)
        finally:
            with suppress(RuntimeError):  # the call has ended meanwhile
                time_limit.reschedule(loop.time() + left)

    limits = Limits(job.max_result_bytes, job.secrets, job.keep, job.tells_of_files)
    context = Context(
        job.user,
        job.call_id,
        read_limit=limits.model_bytes + limits.margin,
        report=report,
        margin=limits.margin,
        deadline=loop.time() + job.timeout_seconds,
        is_kept=bool(job.keep),
        secrets=job.secrets,
        ask=ask if job.ask else None,
        resumption=job.resumption,
    )
    try:
        async with asyncio.timeout(job.timeout_seconds) as time_limit:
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
        if isinstance(error, BrokeOff):
            return broke_off(error.phrase, read_only=job.read_only, detail=detail)
        return Outcome("failed", error_result("failed", error.phrase, detail=detail), error.phrase)
    except Paused as paused:
        return waiting(paused.pause, job)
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


def waiting(pause: Pause, job: Job) -> Outcome:
    if not job.ask:
        return broke_off(Phrase("The tool has a question, and there is nobody to ask."), read_only=job.read_only)
    questions = [safe for each in pause.questions if (safe := safe_question(each, job.secrets))]
    if len(questions) < len(pause.questions):
        return broke_off(QUESTION_TOO_LARGE, read_only=job.read_only)
    if len(pause.state) > MAX_STATE_CHARACTERS:
        return broke_off(joined([TOO_LARGE_TO_ASK, character_limit(MAX_STATE_CHARACTERS)]), read_only=job.read_only)
    return Outcome("running", "", pause=replace(pause, questions=questions))


def safe_question(question: Question, secrets: list[str]) -> Question | None:
    """Cleaned and masked, or None if it is too large or too deep."""
    if len(text := json.dumps(vars(question), ensure_ascii=False)) > MAX_QUESTION_CHARACTERS:
        return None
    try:
        return Question(**parse_json(mask(text, secrets)))
    except (InvalidArguments, TypeError):  # masking a very short secret can break the JSON
        return None


def safe_source(source: Source, secrets: list[str]) -> Source:
    title, url = (clean(mask(text, secrets)) for text in (source.title, source.url))
    return Source(
        shorten(title, 200), url if re.fullmatch(r"https?://\S{1,2000}|/documents/[\w/.-]{1,200}", url) else ""
    )
