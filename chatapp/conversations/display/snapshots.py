"""Rows, as API clients and sockets see them."""

from collections.abc import Iterable
from decimal import Decimal
from uuid import UUID

from django.db.models import QuerySet, prefetch_related_objects

from chatapp.audit.versions import Config, current_config
from chatapp.calls.display.damaged import shapes_despite_damage
from chatapp.calls.display.shaping import call_shape
from chatapp.calls.loading import by_batch, calls_in, for_showing
from chatapp.calls.models import ToolCall
from chatapp.catalog import cached
from chatapp.common.errors import NotFound
from chatapp.common.phrases import say
from chatapp.conversations import live
from chatapp.conversations.branches import FILES, leaf_through, messages_with_ids, path_to, siblings_of
from chatapp.conversations.display import shapes
from chatapp.conversations.models import Conversation, File, Message, Turn, TurnState
from chatapp.conversations.trims import trim_shape
from chatapp.db.queries import prepared
from chatapp.db.unreadable import UNREADABLE
from chatapp.rendering.markdown import render, verbatim

PAGE = 200
STATES: dict[str, shapes.State] = {TurnState.RUNNING: "running", TurnState.WAITING: "waiting"}


def snapshot(
    conversation: Conversation, before: UUID | None = None, limit: int = PAGE, branch: UUID | None = None
) -> shapes.Snapshot:
    """The latest page of the current branch, or of the `branch` that has a message, or the page `before` a message.

    It takes no lock. If a change lands while it reads, it reads again, so it is exactly the state at its `seq`.
    """
    while True:
        last = end_of_page(conversation, before, branch)
        messages = page_shapes(page_ending_at(last, limit) if last else [])
        head = heading(with_configuration(conversation, current_config()), conversation.live_turn())
        if stored_seq(conversation.id) == [conversation.seq]:
            return {**head, "messages": messages}
        try:
            conversation.refresh_from_db()
        except Conversation.DoesNotExist:  # it has just been purged
            raise NotFound from None


def with_configuration(conversation: Conversation, config: Config) -> Conversation:
    """Gives it its user, model and assistant, so that none costs a query or fails for having just been deleted."""
    conversation.user = cached.user(config, conversation.user_id)
    if conversation.model_id:
        conversation.model = cached.models(config).get(conversation.model_id)
    if conversation.assistant_id:
        conversation.assistant = cached.assistants(config).get(conversation.assistant_id)
    return conversation


@prepared
def stored_seq(conversation_id: UUID) -> QuerySet[Conversation, int]:
    return Conversation.objects.filter(pk=conversation_id).values_list("seq", flat=True)


def end_of_page(conversation: Conversation, before: UUID | None, branch: UUID | None) -> Message | None:
    if not (named := before or branch):
        return conversation.leaf
    if not (message := conversation.messages.filter(pk=named).first()):
        raise NotFound
    return message.parent if before else leaf_through(conversation, message)


def page_ending_at(last: Message, limit: int = PAGE) -> list[Message]:
    return messages_with_ids(path_to(last, limit))


def update(
    conversation: Conversation, turn: Turn | None, messages: Iterable[Message], calls: Iterable[ToolCall]
) -> shapes.Update:
    whole = {message.id: message for message in messages}
    return {
        "type": "update",
        "conversation": str(conversation.id),
        "heading": heading(conversation, turn),
        "deleted": conversation.deleted_at is not None,
        "messages": message_shapes(list(whole.values())),
        "tool_calls": [call_shape(call) for call in calls if call.reply_id not in whole],
    }


def summary(conversation: Conversation, state: str | None) -> shapes.Summary:
    shown: shapes.Summary = {
        "id": str(conversation.id),
        "seq": conversation.seq,
        "title": conversation.title,
        "state": STATES.get(state or "", "idle"),
        "pinned": conversation.pinned,
        "archived": conversation.archived,
        "updated_at": conversation.updated_at.isoformat(),
    }
    return shown | {"routine": conversation.routine} if conversation.routine else shown


def heading(conversation: Conversation, turn: Turn | None) -> shapes.Heading:
    return {
        **summary(conversation, turn.state if turn else None),
        "assistant": conversation.assistant.name if conversation.assistant else None,
        "model": conversation.model.name if conversation.model else None,
        "effort": conversation.effort or None,
        "tools": conversation.tools,
        "usage": usage_shape(conversation),
        "cost": None if conversation.unknown_costs else dollars(conversation.known_cost),
        "known_cost": dollars(conversation.known_cost),
        "leaf": str(conversation.leaf_id) if conversation.leaf_id else None,
        "shared": conversation.is_shared,
    }


def load_calls(messages: Iterable[Message]) -> None:
    """Gives each message that lacks them its calls, with their decisions."""
    if lacking := {each.batch_id: each for each in messages if each.batch_id and "calls" not in vars(each)}:
        found = by_batch(for_showing(current_config(), calls_in(set(lacking))))
        for batch_id, message in lacking.items():
            message.calls = found[batch_id]


def message_shapes(messages: list[Message]) -> list[shapes.Message]:
    load_calls(messages)
    prefetch_related_objects([message for message in messages if message.has_files], FILES)
    siblings = siblings_of(messages)
    return [message_shape(message, siblings[message.parent_id]) for message in messages]


def page_shapes(messages: list[Message]) -> list[shapes.Message]:
    """Like `message_shapes`, with a stand-in for each call that cannot be read."""
    try:
        return message_shapes(messages)
    except UNREADABLE:
        for message in messages:
            message.calls = []
    return [
        shape | {"tool_calls": shapes_despite_damage(message.batch_id) if message.batch_id else []}
        for message, shape in zip(messages, message_shapes(messages), strict=True)
    ]


def file_shape(file: File) -> shapes.File:
    return {
        "id": str(file.id),
        "name": file.name,
        "size": file.size,
        "is_image": bool(file.media_type),
        "is_large": file.is_large,
        "pictures": file.picture_count,
        "left_out": (say(file.left_out) or "").splitlines(),
    }


def message_shape(message: Message, siblings: list[str]) -> shapes.Message:
    shape: shapes.Message = {
        "id": str(message.id),
        "parent": str(message.parent_id) if message.parent_id else None,
        "siblings": siblings,
        "role": message.role,
        "status": message.status,
        "created_at": message.created_at.isoformat(),
        "text": message.text,
        "files": list(map(file_shape, message.files.all())) if message.has_files else [],
        "rating": message.rating,
        "comment": message.comment,
        "reasoning": message.reasoning,
        "reasoning_ms": message.reasoning_ms,
        "model": message.model,
        "effort": message.effort,
        "depth": message.depth,
        "context_start": message.context_start,
        "trim": trim_shape(message),
        "cut_off": message.cut_off,
        "is_json": message.is_json,
        "usage": None if message.input_tokens is None else usage_shape(message),
        "cost": None if message.cost is None else dollars(message.cost),
        "first_token_ms": message.first_token_ms,
        "duration_ms": message.duration_ms,
        "notice": say(message.notice),
        "error": say(message.error),
        "error_detail": message.error_detail if message.error_detail and message.conversation.user.is_admin else None,
        "tool_calls": list(map(call_shape, message.calls)),
        "lookups": len(message.lookups or ()),
        "frame": message.frame,
        "writing": [],
    }
    if message.status == Message.Status.STREAMING and (draft := live.drafts.get(message.id)):
        return {**shape, **draft.shown}  # the stored text is up to a second behind what watchers have been sent
    return shape


def with_html(message: shapes.Message) -> shapes.Message:
    if message["role"] != "assistant":
        return message
    return {**message, "html": (verbatim if message["is_json"] else render)(message["text"])}


def usage_shape(row: Message | Conversation) -> shapes.Usage:
    return {
        "input": row.input_tokens or 0,
        "output": row.output_tokens,
        "reasoning": row.reasoning_tokens,
        "cached": row.cached_tokens,
    }


def dollars(amount: Decimal) -> float:
    return float(round(amount, 9))  # as the database keeps it
