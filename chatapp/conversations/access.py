"""Every read that depends on who is asking."""

from uuid import UUID

from django.db.models import QuerySet

from chatapp.accounts.models import User
from chatapp.calls.deciding.access import check_concerned
from chatapp.calls.models import ToolCall
from chatapp.common.errors import NotFound
from chatapp.conversations.models import Conversation, Message
from chatapp.db.queries import prepared


def conversations_of(user: User | int) -> QuerySet[Conversation]:
    return Conversation.objects.filter(user=user, deleted_at=None)


def access_conversation(user: User, conversation_id: UUID) -> Conversation:
    if found := own_conversations(user.pk, conversation_id):
        return found[0]
    raise NotFound


@prepared
def own_conversations(user_id: int, conversation_id: UUID) -> QuerySet[Conversation]:
    return conversations_of(user_id).filter(pk=conversation_id)


def access_call(user: User, call_id: UUID) -> ToolCall:
    """One's own, unless its conversation has been deleted, or one that one is or was asked to sign."""
    check_concerned(user, [call_id])
    if not (call := ToolCall.objects.filter(pk=call_id).first()):
        raise NotFound
    if call.user_id == user.pk and call.conversation_id:
        access_conversation(user, call.conversation_id)
    return call


def access_message(user: User, message_id: UUID) -> Message:
    if message := Message.objects.filter(conversation__user=user, conversation__deleted_at=None, pk=message_id).first():
        return message
    raise NotFound
