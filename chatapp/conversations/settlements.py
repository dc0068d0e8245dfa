"""How the model learns what a reviewer has found out about one of its calls."""

from uuid import UUID

from django.db.models import QuerySet

from chatapp.calls.display.shaping import finding
from chatapp.calls.models import ToolCall
from chatapp.conversations.branches import branch_ids
from chatapp.conversations.changes import Change
from chatapp.db.queries import prepared


def news_for(change: Change) -> str:
    """What this branch has not been told. It ends the next request, since a changed result would change the prefix."""
    conversation = change.conversation
    if not (settled := settled_calls(conversation.id)):
        return ""
    change.save()
    lines = [
        f"\n\n[About the earlier call of {call.name} with {call.arguments}, whose outcome was unknown. "
        f"{finding(call)} ({call.settled_at:%Y-%m-%d %H:%M:%S} UTC)]"
        for call in ToolCall.objects.filter(pk__in=settled).order_by("settled_at")
    ]
    told = "".join(conversation.messages.filter(pk__in=branch_ids(conversation)).values_list("news", flat=True))
    return "".join(line for line in lines if line not in told)


@prepared
def settled_calls(conversation_id: UUID) -> QuerySet[ToolCall, UUID]:
    calls = ToolCall.objects.filter(conversation_id=conversation_id, status__in=["unknown", "failed"])
    return calls.filter(settlement__gt="").order_by().values_list("pk", flat=True)
