"""Every read that depends on who is asking.

A conversation's user may read and change it. Its readers may only read it, and `shared_with` alone says who they are.
"""

from datetime import timedelta
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.audit.chain import record
from chatapp.audit.models import Entry
from chatapp.calls.deciding.access import concerning
from chatapp.calls.judging.deciders import is_approver, routines
from chatapp.calls.models import ToolCall
from chatapp.common.errors import NotFound
from chatapp.conversations.models import Conversation, Message, Share
from chatapp.db.queries import prepared

VISIT = "share.read"
VISIT_LENGTH = timedelta(hours=1)  # a page reads many times, as it pages and reconnects, and that is one visit


def conversations_of(user: User | int) -> QuerySet[Conversation]:
    return Conversation.objects.filter(user=user, deleted_at=None)


def shared_with(user: User, only: UUID | None = None) -> QuerySet[Conversation]:
    """Other people's conversations that the user may read: by a share, or as an approver of a routine's run.

    `only` narrows it to one, which is far quicker than a filter.
    An owner who cannot sign in, to revoke, shares nothing.
    Whatever ends this must make a new version of the configuration, since only then do open sockets ask again.
    """
    groups = User.groups.through.objects.filter(user=user, user__is_active=True).values("group")
    shares = Share.objects.filter(Q(reader=user, reader__is_active=True) | Q(group__in=groups))
    runs = routines.runs_for_approver(user.pk)
    if only:
        shares, runs = shares.filter(conversation=only), runs.filter(conversation=only)
    shared = Conversation.objects.filter(pk__in=shares.values("conversation").order_by().union(runs))
    return shared.filter(deleted_at=None, user__is_active=True).exclude(user=user)


def readable_conversation(user: User, conversation_id: UUID) -> Conversation:
    """The user's own conversation, or one that is shared with them.

    The latter is recorded as a visit: send it through `reader_view`.
    """
    if own := own_conversations(user.pk, conversation_id):
        return own[0]
    if not (shared := shared_with(user, conversation_id).first()):
        raise NotFound
    record_visit(user, shared)
    return shared


def record_visit(reader: User, conversation: Conversation) -> None:
    since = timezone.now() - VISIT_LENGTH
    visits = Entry.objects.filter(conversation=str(conversation.id), action=VISIT, actor=reader.username, at__gt=since)
    if not visits.exists():
        record(reader.username, VISIT, str(conversation), conversation.about)


def access_conversation(user: User, conversation_id: UUID) -> Conversation:
    """The user's own conversation. Raises NotFound."""
    if found := own_conversations(user.pk, conversation_id):
        return found[0]
    raise NotFound


@prepared
def own_conversations(user_id: int, conversation_id: UUID) -> QuerySet[Conversation]:
    return conversations_of(user_id).filter(pk=conversation_id)


def access_call(user: User, call_id: UUID) -> ToolCall:
    """A call that the user may read whole, or is or was asked to sign.

    For its result and files, use `access_result`.
    """
    if not (call := ToolCall.objects.filter(pk=call_id).first()):
        raise NotFound
    if may_read_result(user, call) or is_signer(user, call) or is_approver(user.pk, call):
        return call
    raise NotFound


def access_result(user: User, call_id: UUID) -> ToolCall:
    """A call whose result, images and files the user may read."""
    if (call := ToolCall.objects.filter(pk=call_id).first()) and may_read_result(user, call):
        return call
    raise NotFound


def may_read_result(user: User, call: ToolCall) -> bool:
    """Whoever may read its conversation or, if it is in none, its user. Being asked to sign it is not enough."""
    if not call.conversation_id:
        return call.user_id == user.pk
    readable = conversations_of(user) if call.user_id == user.pk else shared_with(user, call.conversation_id)
    return readable.filter(pk=call.conversation_id).exists()


def is_signer(user: User, call: ToolCall) -> bool:
    return call.user_id != user.pk and concerning(user, [call.id]).exists() and call.is_sent_on


def access_message(user: User, message_id: UUID) -> Message:
    if message := Message.objects.filter(conversation__user=user, conversation__deleted_at=None, pk=message_id).first():
        return message
    raise NotFound
