"""A server's questions to the user.

Since revision 2026-07-28 they come in place of a result, and the call is continued later with their answers. Before it,
the server sends a request of its own while the call stays open.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from weakref import WeakKeyDictionary

from mcp import ClientSession, MCPError
from mcp.client.session import ClientRequestContext
from mcp_types import (
    URL_ELICITATION_REQUIRED,
    ElicitationRequiredErrorData,
    ElicitRequest,
    ElicitRequestParams,
    ElicitRequestURLParams,
    ElicitResult,
    InputRequiredResult,
    InputResponses,
)
from pydantic import ValidationError

from agents.tools.base import BrokeOff, Context, Failed
from agents.tools.questions import Answer, Pause, Question
from agents.wording import Phrase


@dataclass(frozen=True)
class Round:
    """One request of a call. It is what a paused call stores."""

    number: int = 1
    request_state: str | None = None  # the server's own
    is_restart: bool = False  # the server refused the one before, until the user had followed a link


@dataclass(eq=False)
class OpenCall:
    context: Context
    is_asking: bool = False
    waited: float = 0  # seconds, by which its time limit has been put back


current: ContextVar[OpenCall | None] = ContextVar("MCP call", default=None)
open_calls = WeakKeyDictionary[ClientSession, list[OpenCall]]()


def question_from(params: ElicitRequestParams, key: str = "") -> Question:
    if isinstance(params, ElicitRequestURLParams):
        return Question(params.message, url=params.url, key=key)
    return Question(params.message, schema=dict(params.requested_schema), key=key)


def result_from(answer: Answer) -> ElicitResult:
    return ElicitResult(action=answer.action, content=answer.content)


# While the call stays open


@contextmanager
def taking_questions(session: ClientSession, context: Context) -> Iterator[OpenCall]:
    calls, token = open_calls.setdefault(session, []), current.set(call := OpenCall(context))
    calls.append(call)
    try:
        yield call
    finally:
        calls.remove(call)
        current.reset(token)


def asker(session: ClientSession) -> OpenCall | None:
    """Over HTTP a question comes in its call's reply, and so in that call's context. Elsewhere nothing names the call.

    Users can share a connection, so a question that could be another call's goes to nobody.
    """
    calls = open_calls.get(session, [])
    if call := current.get():
        return call if call in calls else None
    working = [call for call in calls if not call.is_asking]
    return working[0] if len(working) == 1 and len({call.context.user for call in calls}) == 1 else None


async def on_request(context: ClientRequestContext, params: ElicitRequestParams) -> ElicitResult:
    if not ((call := asker(context.session)) and call.context.ask):
        return ElicitResult(action="cancel")
    call.is_asking, begun = True, time.monotonic()
    try:
        return result_from(await call.context.ask(question_from(params)))
    finally:
        call.is_asking, call.waited = False, call.waited + time.monotonic() - begun


# As a pause


def pause_for(reply: InputRequiredResult, number: int) -> Pause:
    questions = []
    for key, request in (reply.input_requests or {}).items():
        if not isinstance(request, ElicitRequest):
            raise BrokeOff(Phrase("The tool asked to use a model or to list folders, which is declined."))
        questions.append(question_from(request.params, key))
    return Pause(questions, json.dumps(asdict(Round(number + 1, reply.request_state))))


def pause_for_links(error: MCPError, number: int) -> Pause | None:
    """In revision 2025-11-25, a server can refuse a call until its user has been to a page."""
    if error.code != URL_ELICITATION_REQUIRED:
        return None
    try:
        links = ElicitationRequiredErrorData.model_validate(error.data).elicitations
    except ValidationError:
        return None
    questions = [question_from(link, str(place)) for place, link in enumerate(links)]
    return Pause(questions, json.dumps(asdict(Round(number + 1, is_restart=True)))) if questions else None


def resumed(context: Context) -> tuple[Round, InputResponses | None]:
    """The request to send now, and the answers that go with it."""
    if not (resumption := context.resumption):
        return Round(), None
    next_round = Round(**json.loads(resumption.state))
    if not next_round.is_restart:
        return next_round, {key: result_from(answer) for key, answer in resumption.answers.items()}
    if any(answer.action != "accept" for answer in resumption.answers.values()):
        raise Failed(Phrase("The user declined the link that the tool needs. Nothing was run."))
    return next_round, None
