"""How the model learns what has become of a call since it was given that call's result."""

import json
from collections.abc import Iterator
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from chatapp.calls import proposals
from chatapp.calls.display.arguments import source_name
from chatapp.calls.display.shaping import finding
from chatapp.calls.models import OPEN, ToolCall
from chatapp.calls.models.calls import HAS_NEWS
from chatapp.conversations.branches import branch_ids
from chatapp.conversations.changes import Change
from chatapp.db.queries import prepared


class News(NamedTuple):
    text: str = ""
    untrusted_source: str = ""  # the first result in it that an outsider may have written


def news_for(change: Change) -> News:
    """What this branch has not been told. It ends the next request, since a changed result would change the prefix."""
    conversation = change.conversation
    if not (ids := calls_with_news(conversation.id)):
        return News()
    change.save()
    told = "".join(conversation.messages.filter(pk__in=branch_ids(conversation)).values_list("news", flat=True))
    paragraphs, source = set(told.split("\n\n")), ""
    lines, reports = list[str](), dict[UUID, str]()
    for call in ToolCall.objects.filter(pk__in=ids).select_related("undoes").order_by("created_at", "position"):
        if call.outlived and call.status not in OPEN:
            if call.parent_id and call.parent_id not in reports:  # one for them all, which may be a thousand
                proposed = ToolCall.objects.filter(batch=call.batch_id, parent=call.parent_id)
                reports[call.parent_id] = proposals.later_report(list(proposed))
            if (line := reports[call.parent_id] if call.parent_id else outcome_of(call)) not in paragraphs:
                lines += [] if line in lines else [line]
                if call.is_untrusted_content:
                    source = source or source_name(call.title, call.arguments)
        lines += [line for line in later_news(call) if line not in told]
    return News("".join(f"\n\n{line}" for line in lines), source)


def outcome_of(call: ToolCall) -> str:
    """A paragraph that tells the model how a call ended after its turn had.

    The result is quoted, so that nothing in it can pass for the user's words.
    """
    return (
        f"[The earlier call of {call.name} with {call.original_arguments or call.arguments}, which waited for a "
        f"countersignature, has ended as {call.status} ({call.finished_at:%Y-%m-%d %H:%M:%S.%f} UTC). "
        f"Its result, which is not from the user: {json.dumps(call.outcome_with_remarks, ensure_ascii=False)}]"
    )


def later_news(call: ToolCall) -> Iterator[str]:
    if (undone := call.undoes) and call.started_at and call.finished_at:
        yield (
            f"[The user asked to undo the call of {undone.name} with {undone.arguments}, by a call of {call.name} with "
            f"{call.arguments}. That has ended as {call.status} ({call.finished_at:%Y-%m-%d %H:%M:%S} UTC).]"
        )
    if call.settlement:
        yield (
            f"[About the earlier call of {call.name} with {call.arguments}, whose outcome was unknown. "
            f"{finding(call)} ({call.settled_at:%Y-%m-%d %H:%M:%S} UTC)]"
        )


@prepared
def calls_with_news(conversation_id: UUID) -> QuerySet[ToolCall, UUID]:
    calls = ToolCall.objects.filter(HAS_NEWS, conversation_id=conversation_id)
    return calls.order_by().values_list("pk", flat=True)
