"""What a user does to a conversation between turns: making, setting up, rating and deleting it."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.text import shorten
from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.audit.chain import record
from chatapp.catalog.models import Settings, Tool
from chatapp.common.errors import Conflict, Invalid, NotFound
from chatapp.conversations.access import access_conversation, access_message
from chatapp.conversations.branches import leaf_through
from chatapp.conversations.changes import Change, changing, create
from chatapp.conversations.models import Conversation, Message, ToolCall
from chatapp.conversations.snapshots import page_ending_at
from chatapp.db.transactions import writing
from chatapp.permissions.access import default_model, permitted_tools, usable_assistants, usable_models
from chatapp.turns import gate
from chatapp.turns.actions import (
    MINUTE,
    TITLE_CHARACTERS,
    begin_turn,
    changing_own,
    check_rate,
    message_in,
    request_stop,
)
from chatapp.turns.steps import model_of


def create_conversation(user: User, choices: dict[str, Any]) -> Conversation:
    since = timezone.now() - MINUTE
    check_rate(user.conversation_set.filter(updated_at__gt=since, created_at__gt=since).count(), Settings.objects.get())
    fields = resolve(user, choices)
    if (name := fields.pop("assistant", None)) is not None:
        fields = of_assistant(user, name) | fields
    fields["model"] = fields.get("model") or default_model(user)
    tools = fields.pop("tools", None)
    with writing():
        conversation = create(user, all_tools=tools is None, **fields)
        if tools:
            conversation.picked_tools.set(tools)
    return conversation


def of_assistant(user: User, name: str) -> dict[str, Any]:
    if not (assistant := usable_assistants(user).filter(name=name).first()):
        raise Invalid(_("There is no assistant named “%(name)s”.") % {"name": name})
    tools = set(assistant.tools.all())
    return {
        "assistant": assistant,
        "model": usable_models(user).filter(pk=assistant.model_id or 0).first(),
        "effort": assistant.effort,
        "tools": [tool for tool in permitted_tools(user) if tool in tools],
    }


def edit(user: User, conversation_id: UUID, choices: dict[str, Any]) -> None:
    """A new model or set of tools counts from the next response, and a new effort from the next turn."""
    with changing_own(user, conversation_id) as change:
        fields = resolve(user, choices)
        if leaf := fields.pop("leaf", None):
            switch_branch(change, message_in(change, leaf))
        if "title" in fields:
            change.retitle(fields.pop("title"))
        if "tools" in fields:
            pick_tools(change, fields.pop("tools"))
        if fields:
            change.edit(**fields)


def pick_tools(change: Change, tools: list[Tool] | None) -> None:
    """With None, the conversation has all that are permitted, now and later."""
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
    change.edit(leaf=leaf)
    for message in page_ending_at(leaf):
        change.show(message)


def resolve(user: User, choices: dict[str, Any]) -> dict[str, Any]:
    """From the names that a client gives to the rows that a conversation points at."""
    fields = dict(choices)
    if "effort" in fields:
        fields["effort"] = fields["effort"] or ""
    if (name := fields.get("model")) is not None:
        if not (model := usable_models(user).filter(name=name).first()):
            raise Invalid(_("There is no model named “%(name)s”.") % {"name": name})
        fields["model"] = model
    if (names := fields.get("tools")) is not None:
        permitted = {tool.name: tool for tool in permitted_tools(user)}
        for name in sorted(set(names) - permitted.keys()):
            raise Invalid(_("No tool named “%(name)s” is available.") % {"name": name})
        fields["tools"] = [permitted[name] for name in names]
    return fields


def check_model(user: User, conversation_id: UUID, expected: str | None) -> None:
    """Refuses unless the next turn can use the model that the client expects, if it names one.

    No event tells a client that a model has been deleted or restricted, so it may still show that one.
    """
    if expected is None:
        return
    model = model_of(access_conversation(user, conversation_id))
    if not model or not usable_models(user).filter(pk=model.pk).exists():
        if not usable_models(user).exists():
            raise Conflict(_("No model is set up for you yet. An administrator must add one."))
        raise Conflict(_("You may no longer use %(model)s. Choose another model.") % {"model": model or expected})
    if model.name != expected:
        words = _("This conversation's model is now %(model)s. Try again to use it, or choose another.")
        raise Conflict(words % {"model": model.name})


def delete(user: User, conversation_id: UUID) -> None:
    with changing_own(user, conversation_id) as change:
        request_stop(change, Phrase("The user deleted the conversation before this call ran."))
        change.edit(deleted_at=timezone.now())
        record(user.username, "conversation.deleted", str(change.conversation), change.conversation.about)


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
        message.save(update_fields=["rating", "comment", "rated_at"])
        change.show(message)


def try_tool(user: User, name: str, arguments: str) -> ToolCall:
    """A call that the user has written, in a conversation of its own. It passes the gate like a model's."""
    with transaction.atomic(), changing(create_conversation(user, {}).id) as change:
        words = _("Try %(tool)s") % {"tool": name}
        begin_turn(change, trial=True)
        change.append(Message.Role.USER, text=words)
        change.retitle(shorten(words, TITLE_CHARACTERS))
        message = change.append(Message.Role.ASSISTANT)
        call = ToolCall(
            conversation=change.conversation, user=user, message=message, position=0, name=name, written=arguments
        )
        call.provider_id = f"call_{call.id.hex[:24]}"
        gate.admit(change, call, cut_off=False, bar=None)
        return call
