"""Trying a link before it is saved. A preview's try is a real call that reads. An undo's makes no call."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef

from agents.previews import value_of
from agents.rules.links import Link
from agents.tools.arguments import InvalidArguments, canonical
from agents.tools.base import Arguments
from agents.tools.schemas.validation import validate
from chatapp.accounts.models import User
from chatapp.calls import previews
from chatapp.calls.display import shapes
from chatapp.calls.display.arguments import shown_arguments
from chatapp.calls.display.previews import preview_shape
from chatapp.calls.models import OPEN, WAITING, CallStatus, Origin, ToolCall
from chatapp.calls.trying import try_tool, wait_for
from chatapp.catalog.models import Tool
from chatapp.common.phrases import say
from chatapp.console.links.paths import showable_in
from chatapp.conversations.models import Conversation

START_SECONDS = 2  # allowed for a call to start and for its outcome to be stored


def latest_own_call(user: User, tool: Tool) -> ToolCall | None:
    """The user's latest successful call of the tool.

    An administrator may read nobody else's calls, so only their own can be an example.
    """
    deleted = Conversation.objects.filter(pk=OuterRef("conversation_id"), deleted_at__isnull=False)
    calls = ToolCall.objects.filter(~Exists(deleted), user=user, tool=tool, status=CallStatus.SUCCEEDED)
    return calls.order_by("-created_at").first()


def take_preview(user: User, link: Link, arguments: Arguments) -> ToolCall:
    """Makes the read call, and waits for it as long as a card would. Raises InvalidLink and TooMany."""
    call = try_tool(user, link.tool, canonical(link.arguments_for({"args": arguments})), must_only_read=True)
    return wait_for(call, previews.MAX_SECONDS + START_SECONDS)


def earlier_try(user: User, other: Tool, call_id: str) -> ToolCall | None:
    with suppress(ValueError):
        return ToolCall.objects.filter(pk=UUID(call_id), user=user, tool=other, batch__origin=Origin.TRIAL).first()
    return None


@dataclass(frozen=True)
class TriedPreview:
    call: ToolCall

    @property
    def arguments(self) -> list[shapes.ShownArgument]:
        return shown_arguments(json.loads(self.call.arguments or "null"), self.call.raw_arguments)

    @property
    def waits(self) -> bool:
        return self.call.status in WAITING

    @property
    def was_asked(self) -> bool:
        """Whether the call has needed an approval. A card's own preview would not have waited for a person."""
        return self.waits or self.call.is_sent_on

    @property
    def is_too_slow(self) -> bool:
        started, finished = self.call.started_at, self.call.finished_at
        return bool(started and (not finished or finished - started > timedelta(seconds=previews.MAX_SECONDS)))

    def fields(self) -> dict[str, Any]:
        return showable_in(value_of(self.call.result)) if self.call.status == CallStatus.SUCCEEDED else {}

    def card(self, show: list[str]) -> shapes.Preview | None:
        """The preview as a card would show it, or None until the call has ended."""
        return None if self.call.status in OPEN else preview_shape(previews.outcome_of(self.call, show))


@dataclass(frozen=True)
class TriedUndo:
    arguments: list[shapes.ShownArgument]
    fault: str | None  # for which the gate would find the call invalid


def try_undo(link: Link, other: Tool, arguments: Arguments, result: str) -> TriedUndo:
    """Raises InvalidLink."""
    made, fault = link.arguments_for({"args": arguments, "result": value_of(result)}), None
    try:
        validate(made, other.schema)
    except InvalidArguments as error:
        fault = say(error.phrase)
    return TriedUndo(shown_arguments(made, ""), fault)
