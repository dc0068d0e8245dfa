"""A running call's questions to its user. The call stays `running` meanwhile, since its tool has been started.

Either its node waits for the answer, holding the call's lease, or the call is paused: it has no lease and no task.
"""

import json
from collections.abc import Sequence
from datetime import timedelta
from typing import cast
from uuid import UUID

from django.utils import timezone

from agents.text import json_text, shorten
from agents.tools.execution import Outcome, broke_off
from agents.tools.questions import MAX_QUESTIONS, Action, Answer, Pause, Question, Resumption
from agents.wording import Phrase
from chatapp.audit.chain import SYSTEM
from chatapp.calls.models import AskedQuestion, ToolCall
from chatapp.calls.transitions import LockedCalls
from chatapp.catalog import cached

TOO_MANY = Phrase("The tool asked more than %(limit)s questions.", limit=MAX_QUESTIONS)
STOPPED = Phrase("The turn was stopped while the tool waited for an answer.")
UNANSWERED = Phrase("The tool's question was not answered in time.")


def has_room(call: ToolCall, more: int) -> bool:
    return len(call.questions or ()) + more <= MAX_QUESTIONS


def add(locked: LockedCalls, call: ToolCall, questions: Sequence[Question], wait: timedelta) -> None:
    """Opens questions on a call. Those that are added together are one round."""
    earlier = call.questions or []
    unanswered = {"round": len(earlier), "action": None, "content": "null", "at": None}
    new = [vars(each) | unanswered | {"schema": json_text(each.schema)} for each in questions]
    call.questions, call.is_asking, call.expires_at = [*earlier, *new], True, timezone.now() + wait
    locked.note(call, "asked", questions=list(map(vars, questions)), row=call.fingerprint())


def close(
    locked: LockedCalls, call: ToolCall, number: int, answer: Answer, actor: str = SYSTEM, **facts: object
) -> None:
    """Stores the answer to one question."""
    questions = list(call.questions or ())
    questions[number] = questions[number] | {
        "action": answer.action,
        "content": json_text(answer.content),
        "at": timezone.now().isoformat(),
    }
    call.questions, call.is_asking = questions, any(each["action"] is None for each in questions)
    locked.note(call, "answered", actor, question=number, **vars(answer), **facts, row=call.fingerprint())


def cancel_open(locked: LockedCalls, call: ToolCall) -> None:
    for number, question in enumerate(call.questions or ()):
        if question["action"] is None:
            close(locked, call, number, Answer("cancel"))


def answer_of(question: AskedQuestion) -> Answer | None:
    return Answer(cast(Action, question["action"]), json.loads(question["content"])) if question["action"] else None


def is_closed(call_id: UUID, number: int) -> bool:
    """Whether the question is no longer open, or its call has been purged."""
    questions = ToolCall.objects.filter(pk=call_id).values_list("questions", flat=True).first()
    return not questions or questions[number]["action"] is not None


def pause(locked: LockedCalls, call: ToolCall, paused: Pause) -> Outcome | None:
    """Gives the outcome that the call ends with instead, if it cannot wait."""
    if call.batch.stop_requested or not has_room(call, len(paused.questions)):
        return broke_off(STOPPED if call.batch.stop_requested else TOO_MANY, read_only=call.read_only)
    call.lease_until, call.paused_state = None, paused.state
    add(locked, call, paused.questions, timedelta(hours=cached.settings(locked.config).approval_hours))
    return None


def resumption(call: ToolCall) -> Resumption:
    """What a paused tool goes on from: its state, and the answers of the last round."""
    questions = call.questions or []
    last = [each for each in questions if each["round"] == questions[-1]["round"]]
    return Resumption(call.paused_state, {each["key"]: answer for each in last if (answer := answer_of(each))})


def for_model(call: ToolCall) -> str:
    """What the user told the tool, which the model would otherwise never learn."""
    return "\n".join(
        f"[The tool asked the user: {json_text(shorten(each['message'], 500))}. {answer_in_words(each)}]"
        for each in call.questions or ()
    )


def answer_in_words(question: AskedQuestion) -> str:
    if question["action"] != "accept":
        return "The user declined." if question["action"] == "decline" else "It was not answered."
    content = question["content"]
    return f"The user answered: {shorten(content, 2000)}" if json.loads(content) else "The user agreed."
