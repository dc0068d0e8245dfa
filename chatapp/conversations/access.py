"""Every read that depends on who is asking."""

from uuid import UUID

from django.db.models import F, Q, QuerySet

from agents.policy import Level
from chatapp.accounts.models import User
from chatapp.common.errors import NotFound
from chatapp.conversations.models import Approval, CallStatus, Conversation, Message, ToolCall


def conversations_of(user: User) -> QuerySet[Conversation]:
    return Conversation.objects.filter(user=user, deleted_at=None)


def access_conversation(user: User, conversation_id: UUID) -> Conversation:
    if conversation := conversations_of(user).filter(pk=conversation_id).first():
        return conversation
    raise NotFound


def access_call(user: User, call_id: UUID) -> ToolCall:
    """One's own, or one that a group of one's must countersign."""
    theirs = Q(conversation__in=conversations_of(user)) | Q(asked_groups__members=user)
    if call := ToolCall.objects.filter(theirs, pk=call_id).first():
        return call
    raise NotFound


def calls_to_sign(user: User) -> list[ToolCall]:
    waiting = ToolCall.objects.filter(status=CallStatus.AWAITING_COUNTERSIGN, asked_groups__members=user)
    waiting = waiting.exclude(level=Level.DENY)
    calls = (
        waiting.exclude(conversation__user=user).select_related("conversation__user").distinct().order_by("expires_at")
    )
    groups = set(user.groups.values_list("name", flat=True))
    own = Approval.objects.filter(user=user, call__status=CallStatus.AWAITING_COUNTERSIGN, group__members=user)
    current = own.filter(arguments_digest=F("call__arguments_digest"), definition_digest=F("call__definition_digest"))
    signed = set(current.values_list("call", "group__name"))

    def has_signed(call: ToolCall) -> bool:
        return any((call.pk, group) in signed for group in call.approvers if group not in call.awaited)

    return [call for call in calls if groups.intersection(call.awaited) and not has_signed(call)]


def count_own_pending(user: User) -> int:
    return ToolCall.objects.filter(status=CallStatus.PENDING, user=user).count()


def access_message(user: User, message_id: UUID) -> Message:
    if message := Message.objects.filter(conversation__user=user, conversation__deleted_at=None, pk=message_id).first():
        return message
    raise NotFound
