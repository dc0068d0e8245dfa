"""A user's answer to a question of their running call."""

from functools import partial
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.tools.questions import Answer
from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import Scope
from chatapp.calls import gate
from chatapp.calls.deciding.access import calls_of, check_not_maker
from chatapp.calls.display.questions import checked_content
from chatapp.calls.execution import questions
from chatapp.calls.judging.deciders import deciders_of
from chatapp.calls.models import ToolCall
from chatapp.common.errors import Conflict, NotFound
from chatapp.events import tasks
from chatapp.events.bus import bus


def answer(credential: Credential, call_id: UUID, number: int, content: dict[str, Any] | None) -> ToolCall:
    """Stores the answer to a call's question, and lets its tool go on.

    With no `content`, the user declines. Agreeing can let a write go ahead, so it takes the scope of an approval.
    """
    user = credential.user
    with calls_of(user, [call_id]) as locked:
        call = locked.calls[call_id]
        is_user = call.user_id == user.pk
        if user.pk not in deciders_of(locked.config, call) and not (is_user and content is None):
            raise NotFound
        credential.require(Scope.CHAT if is_user and content is None else Scope.APPROVE)
        if not 0 <= number < len(asked := call.questions or []):
            raise Conflict(_("The tool has asked no such question."))
        if content is not None:
            check_not_maker(call, credential)
        if asked[number]["action"] or call.expires_at <= timezone.now():
            raise Conflict(_("This question is no longer open."))
        if not tasks.taking_work():
            raise Conflict(_("The server is restarting. Answer again in a moment."))
        given = Answer("decline") if content is None else Answer("accept", checked_content(asked[number], content))
        questions.close(locked, call, number, given, user.username, credential=str(credential))
        if not call.is_paused:
            transaction.on_commit(partial(bus.tell_nodes, {"type": "answered", "call": str(call.id)}))
        elif not call.is_asking:
            gate.resume(locked, call)
    return call
