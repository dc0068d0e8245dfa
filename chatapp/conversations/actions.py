"""What a user does to a conversation between turns: making, setting up, rating and restoring it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.accounts.models import User
from chatapp.audit.chain import record
from chatapp.audit.versions import Config, current_config
from chatapp.catalog import cached
from chatapp.catalog.models import Assistant, Settings, Tool
from chatapp.common.errors import Conflict, Invalid, NotFound, TooMany
from chatapp.conversations.access import access_message
from chatapp.conversations.branches import leaf_through
from chatapp.conversations.changes import Change, changing, create
from chatapp.conversations.display.snapshots import page_ending_at
from chatapp.conversations.models import Conversation, Message
from chatapp.db.queries import prepared_count
from chatapp.db.transactions import writing
from chatapp.permissions.access import default_model, permitted_tools, usable_assistants, usable_models

MINUTE = timedelta(minutes=1)


@contextmanager
def changing_own(user: User, conversation_id: UUID) -> Iterator[Change]:
    try:
        with changing(conversation_id) as change:
            if change.conversation.user_id != user.pk or change.conversation.deleted_at:
                raise NotFound
            yield change
    except Conversation.DoesNotExist:
        raise NotFound from None


def message_in(change: Change, message_id: UUID) -> Message:
    if message := change.conversation.messages.filter(pk=message_id).first():
        return message
    raise Invalid(_("This conversation has no such message."))


def check_rate(in_last_minute: int, settings: Settings) -> None:
    if in_last_minute >= (limit := settings.max_messages_per_minute):
        raise TooMany(_("The limit is %(limit)s messages a minute. Wait a little.") % {"limit": limit})


def create_conversation(user: User, choices: dict[str, Any]) -> Conversation:
    with writing():
        config = current_config()
        check_rate(count_created_since(user.pk, timezone.now() - MINUTE), cached.settings(config))
        fields = resolve(config, user, choices)
        if (name := fields.pop("assistant", None)) is not None:
            fields = of_assistant(config, user, name) | fields
        fields["model"] = fields.get("model") or default_model(config, user.pk)
        tools = fields.pop("tools", None)
        conversation = create(user, all_tools=tools is None, **fields)
        if tools:
            conversation.picked_tools.set(tools)
    return conversation


@prepared_count
def count_created_since(user_id: int, since: datetime) -> QuerySet[Conversation, UUID]:
    recent = Conversation.objects.filter(user=user_id, updated_at__gt=since, created_at__gt=since)
    return recent.values_list("pk", flat=True)


def of_assistant(config: Config, user: User, name: str) -> dict[str, Any]:
    if not (assistant := next((each for each in usable_assistants(config, user.pk) if each.name == name), None)):
        raise Invalid(_("There is no assistant named “%(name)s”.") % {"name": name})
    tool_ids = cached.related_ids(config, Assistant, "tools")[assistant.pk]
    return {
        "assistant": assistant,
        "model": next((each for each in usable_models(config, user.pk) if each.pk == assistant.model_id), None),
        "effort": assistant.effort,
        "tools": [tool for tool in permitted_tools(config, user.pk) if tool.pk in tool_ids],
    }


def edit(user: User, conversation_id: UUID, choices: dict[str, Any]) -> None:
    """A new model or set of tools counts from the next response, and a new effort from the next turn."""
    with changing_own(user, conversation_id) as change:
        fields = resolve(change.config, user, choices)
        if leaf := fields.pop("leaf", None):
            switch_branch(change, message_in(change, leaf))
        if "title" in fields:
            change.retitle(fields.pop("title"))
        if "tools" in fields:
            pick_tools(change, fields.pop("tools"))
        if fields:
            change.edit(**fields)


def pick_tools(change: Change, tools: list[Tool] | None) -> None:
    """Sets the conversation's tools. With None, it has all that are permitted, now and later."""
    change.conversation.picked_tools.set(tools or [])
    change.edit(all_tools=tools is None)


def switch_branch(change: Change, wanted: Message) -> None:
    """To a branch that has this message, with all that followed it there."""
    if (leaf := leaf_through(change.conversation, wanted)) == change.conversation.leaf:
        return
    if change.turn:
        raise Conflict(_("The last turn has not finished. Wait for it, or stop it."))
    leaf.chosen_at = timezone.now()
    leaf.save(update_fields=["chosen_at"])
    change.set_leaf(leaf)
    for message in page_ending_at(leaf):
        change.show(message)


def resolve(config: Config, user: User, choices: dict[str, Any]) -> dict[str, Any]:
    """From the names that a client gives to the rows that a conversation points at."""
    fields = dict(choices)
    if "effort" in fields:
        fields["effort"] = fields["effort"] or ""
    if (name := fields.get("model")) is not None:
        if not (model := next((each for each in usable_models(config, user.pk) if each.name == name), None)):
            raise Invalid(_("There is no model named “%(name)s”.") % {"name": name})
        fields["model"] = model
    if (names := fields.get("tools")) is not None:
        permitted = {tool.name: tool for tool in permitted_tools(config, user.pk)}
        for name in sorted(set(names) - permitted.keys()):
            raise Invalid(_("No tool named “%(name)s” is available.") % {"name": name})
        fields["tools"] = [permitted[name] for name in names]
    return fields


def restore(user: User, conversation_id: UUID) -> None:
    if not Conversation.objects.filter(user=user, pk=conversation_id).exists():
        raise NotFound
    with changing(conversation_id) as change:
        if change.conversation.deleted_at:
            change.edit(deleted_at=None)
            record(user.username, "conversation.restored", str(change.conversation), change.conversation.about)


def rate(user: User, message_id: UUID, rating: int, comment: str) -> None:
    with changing_own(user, access_message(user, message_id).conversation_id) as change:
        message = message_in(change, message_id)
        if message.role != Message.Role.ASSISTANT or message.status == Message.Status.STREAMING:
            raise Conflict(_("Only a finished reply can be rated."))
        message.rating, message.comment = rating, comment if rating else ""
        message.rated_at = timezone.now()
        change.show(message)
