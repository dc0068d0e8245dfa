"""Puts a question to a call's user while its tool waits on this node, and hands the answer back."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from agents.tools.questions import Answer, Question
from chatapp.calls.execution import questions
from chatapp.calls.locking import locked_calls
from chatapp.calls.models import CallStatus
from chatapp.db.threads import in_thread, retry_on_disconnect
from chatapp.events import tasks

WAIT = timedelta(minutes=10)  # the tool's connection stays open meanwhile
POLL_SECONDS = 1  # an answer is a row. The message between nodes only makes it arrive sooner.

waiting: dict[UUID, asyncio.Event] = {}  # by call


async def ask(call_id: UUID, question: Question) -> Answer:
    """Asks the call's user, one question at a time, and waits for the answer.

    It gives up after `WAIT`, and when the node is leaving.
    """
    if call_id in waiting:
        return Answer("cancel")
    woken = waiting[call_id] = asyncio.Event()
    try:
        if (number := await retry_on_disconnect(put, call_id, question)) is None:
            return Answer("cancel")
        try:
            async with asyncio.timeout(WAIT.total_seconds()):
                while not (tasks.leaving.is_set() or await in_thread(questions.is_closed, call_id, number)):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(woken.wait(), POLL_SECONDS)
                    woken.clear()
        except TimeoutError:
            pass
        finally:  # also if the server has taken its question back
            answer = await asyncio.shield(retry_on_disconnect(take, call_id, number))
        return answer
    finally:
        del waiting[call_id]


def wake(call_id: UUID) -> None:
    if woken := waiting.get(call_id):
        woken.set()


def put(call_id: UUID, question: Question) -> int | None:
    """Gives its number, or None if nobody is to be asked."""
    with locked_calls([call_id]) as locked:
        for call in locked.named:
            if call.status == CallStatus.RUNNING and not call.batch.stop_requested and questions.has_room(call, 1):
                questions.add(locked, call, [question], WAIT)
                return len(call.questions or ()) - 1
    return None


def take(call_id: UUID, number: int) -> Answer:
    """Closes the question if it is still open, so that what the tool is given is what the record has."""
    with locked_calls([call_id]) as locked:
        for call in locked.named:
            questions.cancel_open(locked, call)
            return questions.answer_of((call.questions or [])[number]) or Answer("cancel")
    return Answer("cancel")
