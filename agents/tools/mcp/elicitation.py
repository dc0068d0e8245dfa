"""A server's questions to the user.

Since revision 2026-07-28 they come in place of a result, and the call is continued later with their answers. Before it,
the server sends a request of its own while the call stays open.
"""

import asyncio
import json
import time
from collections.abc import Collection, Iterator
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

from agents.tools.base import BrokeOff, Context, Failed, User
from agents.tools.execution import QUESTION_TOO_LARGE, safe_question
from agents.tools.questions import Answer, Pause, Question
from agents.wording import Phrase

GIVEN_UP_SECONDS = 600  # for which a server may still be working on a call that was stopped or timed out


@dataclass(frozen=True)
class Round:
    """One request of a call. It is what a paused call stores."""

    number: int = 1
    request_state: str | None = None  # the server's own
    is_restart: bool = False  # the server refused the one before, until the user had followed a link
    has_begun: bool = False  # it did so only after it had asked, or taken more time. So it may have acted.

    @property
    def continues(self) -> bool:
        return self.number > 1 and not self.is_restart


@dataclass(eq=False)
class OpenCall:
    context: Context
    tokens: Collection[str]  # its connection's, to be masked
    is_asking: bool = False
    has_asked: bool = False
    waited: float = 0  # seconds, by which its time limit has been put back


current: ContextVar[OpenCall | None] = ContextVar("MCP call", default=None)
open_calls = WeakKeyDictionary[ClientSession, list[OpenCall]]()
given_up_at = WeakKeyDictionary[ClientSession, dict[User, float]]()  # each user's latest call


def question_from(params: ElicitRequestParams, tokens: Collection[str], key: str = "") -> Question | None:
    """The question that a server's elicitation asks, or None if it is too large."""
    if isinstance(params, ElicitRequestURLParams):
        return safe_question(Question(params.message, url=params.url, key=key), list(tokens))
    return safe_question(Question(params.message, schema=dict(params.requested_schema), key=key), list(tokens))


def result_from(answer: Answer) -> ElicitResult:
    return ElicitResult(action=answer.action, content=answer.content)


# While the call stays open


@contextmanager
def taking_questions(session: ClientSession, context: Context, tokens: Collection[str]) -> Iterator[OpenCall]:
    calls, token = open_calls.setdefault(session, []), current.set(call := OpenCall(context, tokens))
    calls.append(call)
    try:
        yield call
    except asyncio.CancelledError:
        given_up_at.setdefault(session, {})[context.user] = time.monotonic()
        raise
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
    users = {user for user, at in given_up_at.get(session, {}).items() if time.monotonic() - at < GIVEN_UP_SECONDS}
    users |= {call.context.user for call in calls}
    return working[0] if len(working) == 1 and len(users) == 1 else None


async def on_request(context: ClientRequestContext, params: ElicitRequestParams) -> ElicitResult:
    if not (call := asker(context.session)):
        return ElicitResult(action="cancel")
    call.has_asked = True
    if not (call.context.ask and (question := question_from(params, call.tokens))):
        return ElicitResult(action="cancel")
    call.is_asking, begun = True, time.monotonic()
    try:
        return result_from(await call.context.ask(question))
    finally:
        call.is_asking, call.waited = False, call.waited + time.monotonic() - begun


# As a pause


def pause_with(asked: dict[str, ElicitRequestParams], tokens: Collection[str], next_round: Round) -> Pause:
    questions = [question for key, params in asked.items() if (question := question_from(params, tokens, key))]
    if len(questions) < len(asked):
        raise BrokeOff(QUESTION_TOO_LARGE)
    return Pause(questions, json.dumps(asdict(next_round)))


def pause_for(reply: InputRequiredResult, call: OpenCall, this_round: Round) -> Pause:
    asked = {}
    for key, request in (reply.input_requests or {}).items():
        if not isinstance(request, ElicitRequest):
            raise BrokeOff(Phrase("The tool asked to use a model or to list folders, which is declined."))
        asked[key] = request.params
    return pause_with(asked, call.tokens, Round(this_round.number + 1, reply.request_state))


def pause_for_links(error: MCPError, call: OpenCall, this_round: Round) -> Pause | None:
    """The pause that this error asks for, if any.

    In revision 2025-11-25, a server can refuse a call until its user has been to a page.
    """
    if error.code != URL_ELICITATION_REQUIRED:
        return None
    try:
        links = ElicitationRequiredErrorData.model_validate(error.data).elicitations
    except ValidationError:
        return None
    restart = Round(this_round.number + 1, is_restart=True, has_begun=this_round.continues or call.has_asked)
    return pause_with({str(place): link for place, link in enumerate(links)}, call.tokens, restart) if links else None


def resumed(context: Context) -> tuple[Round, InputResponses | None]:
    """The request to send now, and the answers that go with it."""
    if not (resumption := context.resumption):
        return Round(), None
    next_round = Round(**json.loads(resumption.state))
    if not next_round.is_restart:
        return next_round, {key: result_from(answer) for key, answer in resumption.answers.items()}
    if next_round.has_begun:
        raise BrokeOff(Phrase("The tool had begun before it needed the link, so the call was not sent again."))
    if any(answer.action != "accept" for answer in resumption.answers.values()):
        raise Failed(Phrase("The user declined the link that the tool needs. Nothing was run."))
    return next_round, None
