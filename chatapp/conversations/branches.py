"""Reading the tree of messages. It is all in the parent links."""

from collections import defaultdict
from collections.abc import Collection
from uuid import UUID

from django.db.models import Prefetch, QuerySet
from django.db.models.functions import Coalesce

from chatapp.conversations.models import Conversation, File, Message
from chatapp.db.queries import prepared

FILES = Prefetch("files", File.objects.only("name", "size", "media_type", "picture_count", "left_out", "is_large"))


def branch_ids(conversation: Conversation) -> list[UUID]:
    """The ids of the messages from the first to the current leaf."""
    return path_to(conversation.leaf) if conversation.leaf else []


def path_to(last: Message, limit: int | None = None) -> list[UUID]:
    """The ids from the root down to this message.

    With a limit, only the end of the path, at a cost that does not grow with what is above it.
    """
    if not last.parent_id:
        return [last.id]
    parents = dict(links_between(last.conversation_id, last.depth - limit + 1 if limit else 0, last.depth))
    ids = list[UUID]()
    current: UUID | None = last.id
    while current in parents:
        ids.append(current)
        current = parents[current]
    return ids[::-1]


def leaf_through(conversation: Conversation, message: Message) -> Message:
    """The end of a branch that has this message: the current branch if it does, or else the one last used."""
    return conversation.leaf if conversation.leaf and message.id in branch_ids(conversation) else latest_leaf(message)


def latest_leaf(top: Message) -> Message:
    """The message at or below this one that was last written or switched to, which is where its user last was."""
    below = Message.objects.filter(conversation=top.conversation_id, depth__gt=top.depth).order_by("depth")
    times = {top.id: (top.created_at, top.depth)}
    for pk, parent, at, depth in below.values_list("id", "parent_id", Coalesce("chosen_at", "created_at"), "depth"):
        if parent in times:
            times[pk] = (max(at, times[parent][0]), depth)  # a child counts as newer, whatever two clocks say
    return Message.objects.get(pk=max(times, key=times.__getitem__))


def siblings_of(messages: Collection[Message]) -> dict[UUID | None, list[str]]:
    """The ids of the children of these messages' parents, by parent, the oldest first."""
    children = defaultdict[UUID | None, list[str]](list)
    if messages:
        depths = [message.depth for message in messages]
        for pk, parent in links_between(next(iter(messages)).conversation_id, min(depths), max(depths)):
            children[parent].append(str(pk))
    return children


@prepared
def links_between(conversation_id: UUID, least: int, most: int) -> QuerySet[Message, tuple[UUID, UUID | None]]:
    """Each message at these depths with its parent. Siblings come in the order of their writing."""
    level = Message.objects.filter(conversation=conversation_id, depth__gte=least, depth__lte=most)
    return level.order_by("depth", "created_at", "id").values_list("id", "parent_id")


@prepared
def messages_with_ids(ids: list[UUID]) -> QuerySet[Message]:
    return Message.objects.filter(pk__in=ids).order_by("depth").defer("sealed")
