"""How a user starts and stops a turn, and deletes a conversation that may have one."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.messages import ToolChoice
from agents.text import one_line, shorten
from agents.tools.arguments import digest
from agents.tools.schemas.schema import InvalidSchema, parse_schema
from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.audit.chain import record
from chatapp.calls import gate
from chatapp.calls.locking import locked_calls
from chatapp.calls.models import OPEN, CallStatus
from chatapp.catalog import cached
from chatapp.common.errors import Conflict, Invalid, TooMany
from chatapp.common.phrases import say
from chatapp.conversations.actions import MINUTE, changing_own, check_rate, message_in
from chatapp.conversations.branches import branch_ids
from chatapp.conversations.changes import Change
from chatapp.conversations.models import LIVE, Message, Turn, TurnState
from chatapp.conversations.sharing import end_shares
from chatapp.conversations.storage import files
from chatapp.db.queries import prepared_count
from chatapp.events import tasks
from chatapp.events.bus import bus
from chatapp.permissions.access import usable_models
from chatapp.turns import titles
from chatapp.turns.prompting.offers import available_tools
from chatapp.turns.prompting.prompts import Unaskable, check_askable
from chatapp.turns.steps import ChatCaller, model_of, take_next_step

TITLE_CHARACTERS = 60
MAX_MESSAGES = 10_000
DEMANDS = ("tool_choice", "named_tool", "named_tool_id", "schema")  # the fields of a turn that Retry keeps
PASSED_OVER = Phrase("The user wrote a new message instead of approving this call.")
WITHDRAWN = Phrase("The user had approved this call, but withdrew it by editing a message before it was countersigned.")


@dataclass(frozen=True)
class Question:
    """A user's new message, and what they demand of the answer."""

    text: str
    files: Sequence[UUID] = ()
    replaces: UUID | None = None
    client_id: str | None = None
    choice: ToolChoice = field(default_factory=ToolChoice)
    schema: str | None = None  # with None, the assistant's
    model: str | None = None  # the one that the sender expects to answer
    routine_id: int | None = None  # which sends it, in the user's name


def send(user: User, conversation_id: UUID, question: Question) -> None:
    if not (question.text.strip() or question.files):
        raise Invalid(_("The message is empty."))
    client_key, choice = "" if question.client_id is None else digest(question.client_id), question.choice
    with changing_own(user, conversation_id) as change:
        conversation = change.conversation
        check_model(change, question.model)
        if client_key and conversation.leaf_id and count_sent(conversation_id, client_key):
            return
        if change.turn and change.turn.state == TurnState.WAITING:
            pass_over(change, withdraw=question.replaces is not None)
        tool_id = check_choice(change, choice) if choice.forced else None
        if (schema := question.schema) is None:
            schema = normal_schema(conversation.assistant.answer_schema if conversation.assistant else "")
        begin_turn(
            change,
            tool_choice=choice.mode,
            named_tool=choice.name,
            named_tool_id=tool_id,
            schema=schema,
            routine_id=question.routine_id,
        )
        if question.replaces:
            branch_before(change, message_in(change, question.replaces), Message.Role.USER)
        attached = files.attach(conversation, list(question.files))
        change.append(Message.Role.USER, attached, text=question.text, client_key=client_key)
        if not conversation.title:
            first_words = one_line(question.text.strip()[:1000])
            change.retitle(shorten(first_words or attached[0].name, TITLE_CHARACTERS))
            if cached.settings(change.config).title_model_id and first_words:
                tasks.after_commit(titles.start, conversation, question.text)
        take_next_step(change)


def regenerate(user: User, conversation_id: UUID, message_id: UUID | None = None, model: str | None = None) -> None:
    """Asks again from after the last tool result, so no action is repeated. The old reply stays, on its own branch."""
    with changing_own(user, conversation_id) as change:
        check_model(change, model)
        if not (old := message_in(change, message_id) if message_id else change.leaf):
            raise Conflict(_("There is no message to answer yet."))
        begin_turn(change, **{name: getattr(old.turn, name) for name in DEMANDS})
        if message_id or old.role == Message.Role.ASSISTANT:
            branch_before(change, old, Message.Role.ASSISTANT)
        take_next_step(change)


def branch_before(change: Change, message: Message, role: Message.Role) -> None:
    """Makes what comes next the message's sibling. A response with calls is never replaced: they may have run."""
    if message.role != role:
        raise Invalid(_("Only your own message can be edited, and only a reply can be regenerated."))
    if message.id not in branch_ids(change.conversation):
        raise Conflict(_("That message is on another branch. Switch to it first."))
    change.set_leaf(message if message.batch_id else message.parent)


def check_model(change: Change, expected: str | None) -> None:
    """Refuses unless the next turn can use the model that the client expects, if it names one.

    No event tells a client that a model has been deleted or restricted, so it may still show that one.
    """
    if expected is None:
        return
    model, usable = (
        model_of(change.config, change.conversation),
        usable_models(change.config, change.conversation.user_id),
    )
    if not usable:
        raise Conflict(_("No model is set up for you yet. An administrator must add one."))
    if not model or model not in usable:
        raise Conflict(_("You may no longer use %(model)s. Choose another model.") % {"model": model or expected})
    if model.name != expected:
        words = _("This conversation's model is now %(model)s. Try again to use it, or choose another.")
        raise Conflict(words % {"model": model.name})


def check_choice(change: Change, choice: ToolChoice) -> int | None:
    """Gives the id of the tool that it names, if it names one. Raises Invalid."""
    config, conversation = change.config, change.conversation
    ids = {tool.name: tool.pk for tool in available_tools(config, conversation)}
    try:
        if model := model_of(config, conversation):
            check_askable(model.ready(), list(ids), choice)
    except Unaskable as error:
        raise Invalid(say(error.phrase)) from None
    return ids.get(choice.name)


def normal_schema(text: str) -> str:
    """An answer's schema as a turn stores it. Raises Invalid."""
    try:
        return text and json.dumps(parse_schema(text, of_object=False))
    except InvalidSchema as error:
        if place := error.phrase.values.get("place"):  # the rest of that phrase is the validator's English
            words = _("The answer's schema is not valid JSON Schema at %(place)s. Correct it, or remove it.")
            raise Invalid(words % {"place": place}) from None
        raise Invalid(say(error.phrase)) from None


def begin_turn(change: Change, **demands: str | int | None) -> None:
    conversation, settings = change.conversation, cached.settings(change.config)
    if change.turn and change.turn.state in LIVE:
        raise Conflict(_("The last turn has not finished. Wait for it, or stop it."))
    check_rate(count_turns_since(conversation.user_id, timezone.now() - MINUTE), settings)
    if count_running_turns(conversation.user_id) >= (limit := settings.max_running_turns):
        raise TooMany(_("You have %(limit)s turns running, which is the limit. Wait for one.") % {"limit": limit})
    if conversation.leaf_id and count_messages(conversation.id) >= MAX_MESSAGES:
        raise Conflict(_("A conversation holds at most %(limit)s messages. Start a new one.") % {"limit": MAX_MESSAGES})
    change.begin_turn(**demands)


@prepared_count
def count_sent(conversation_id: UUID, client_key: str) -> QuerySet[Message, UUID]:
    return Message.objects.filter(conversation=conversation_id, client_key=client_key).values_list("pk", flat=True)


@prepared_count
def count_messages(conversation_id: UUID) -> QuerySet[Message, UUID]:
    return Message.objects.filter(conversation=conversation_id).values_list("pk", flat=True)


@prepared_count
def count_turns_since(user_id: int, since: datetime) -> QuerySet[Turn, int]:
    return Turn.objects.filter(user=user_id, created_at__gt=since).values_list("pk", flat=True)


@prepared_count
def count_running_turns(user_id: int) -> QuerySet[Turn, int]:
    return Turn.objects.filter(user=user_id, state=TurnState.RUNNING).values_list("pk", flat=True)


def pass_over(change: Change, *, withdraw: bool) -> None:
    """Ends the turn that waits. A call that its user has approved goes on waiting for its signers, unless withdrawn."""
    assert change.turn
    change.turn.stop_requested, username = True, change.conversation.user.username
    with locked_calls(open_calls(change, batch=change.conversation.leaf_id), ChatCaller(change)) as locked:
        if any(call.is_asking for call in locked.named):
            raise Conflict(_("A tool is waiting for your answer. Answer it, decline it or stop the turn first."))
        for call in locked.named:
            if call.status == CallStatus.AWAITING_COUNTERSIGN and not withdraw:
                call.outlived = True
                locked.note(call, "outlived", username)
        cancelled = [call for call in locked.named if not call.outlived]
        gate.stop(
            locked, cancelled, lambda call: PASSED_OVER if call.status == CallStatus.PENDING else WITHDRAWN, username
        )
    change.set_state(TurnState.STOPPED)


def stop(user: User, conversation_id: UUID, *, only_this_turn: bool = False) -> None:
    why = Phrase("The user stopped the turn before this call ran.")
    with changing_own(user, conversation_id) as change:
        request_stop(change, why, only_this_turn=only_this_turn)


def delete(user: User, conversation_id: UUID) -> None:
    with changing_own(user, conversation_id) as change:
        request_stop(change, Phrase("The user deleted the conversation before this call ran."))
        change.edit(deleted_at=timezone.now())
        end_shares(change, change.conversation.shares.all())
        record(user.username, "conversation.deleted", str(change.conversation), change.conversation.about)


def request_stop(change: Change, why: Phrase, *, only_this_turn: bool = False, actor: str = "") -> None:
    """Cancels the conversation's unstarted calls. Its turn ends at once, or when its response or running calls have."""
    if change.turn:
        change.turn.stop_requested = True
        if (leaf := change.leaf) and leaf.status == Message.Status.STREAMING:
            transaction.on_commit(partial(bus.tell_nodes, {"type": "stop_response", "message": str(leaf.id)}))
    elif only_this_turn:
        return
    if (
        ids := open_calls(change, batch=change.conversation.leaf_id, outlived=False)
        if only_this_turn
        else open_calls(change)
    ):
        with locked_calls(ids, ChatCaller(change)) as locked:
            gate.stop(locked, locked.named, lambda call: why, actor or change.conversation.user.username)


def open_calls(change: Change, **conditions: object) -> list[UUID]:
    return list(change.conversation.calls.filter(status__in=OPEN, **conditions).values_list("pk", flat=True))
