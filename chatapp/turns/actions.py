"""How a user starts and stops a turn."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.messages import ToolChoice
from agents.text import shorten
from agents.tools.arguments import digest
from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.catalog.models import Settings
from chatapp.common.errors import Conflict, Invalid, NotFound, TooMany
from chatapp.common.phrases import say
from chatapp.conversations import files
from chatapp.conversations.branches import branch_ids
from chatapp.conversations.changes import Change, changing
from chatapp.conversations.models import LIVE, CallStatus, Conversation, Message, Turn, TurnState
from chatapp.events.bus import bus
from chatapp.turns import titles
from chatapp.turns.bodies import NewMessage
from chatapp.turns.claims import claim
from chatapp.turns.prompts import Unaskable, check_askable, offered_tools
from chatapp.turns.runner import Runner, wake
from chatapp.turns.steps import cancel_unstarted, model_of

MINUTE = timedelta(minutes=1)
TITLE_CHARACTERS = 60
MAX_MESSAGES = 10_000
PASSED_OVER = Phrase("The user wrote a new message instead of approving this call.")
WITHDRAWN = Phrase("The user had approved this call, but withdrew it with a new message before it was countersigned.")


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


def send(user: User, conversation_id: UUID, new: NewMessage) -> None:
    if not (new.text.strip() or new.files):
        raise Invalid(_("The message is empty."))
    client_key, choice = "" if new.client_id is None else digest(new.client_id), new.choice()
    with changing_own(user, conversation_id) as change:
        conversation = change.conversation
        if client_key and conversation.messages.filter(client_key=client_key).exists():
            return
        if change.turn and change.turn.state == TurnState.WAITING:
            for call in change.open_calls():
                signing = call.status == CallStatus.AWAITING_COUNTERSIGN
                change.end_unrun(call, CallStatus.CANCELLED, WITHDRAWN if signing else PASSED_OVER, user.username)
            change.set_state(TurnState.STOPPED)
        if choice.forced:
            check_choice(conversation, choice)
        schema = new.schema_text(conversation.assistant.answer_schema if conversation.assistant else "")
        settings = begin_turn(change, tool_choice=choice.mode, named_tool=choice.name, schema=schema)
        if new.replaces:
            branch_before(change, message_in(change, new.replaces), Message.Role.USER)
        attached = files.attach(conversation, new.files)
        change.append(Message.Role.USER, attached, text=new.text, client_key=client_key)
        if not conversation.title:
            change.retitle(shorten(" ".join(new.text.strip()[:1000].split()) or attached[0].name, TITLE_CHARACTERS))
            if settings.title_model_id and new.text.strip():
                transaction.on_commit(partial(bus.call, titles.start, conversation, new.text))


def branch_before(change: Change, message: Message, role: Message.Role) -> None:
    """What comes next is the message's sibling. A response with calls is never replaced: they may have run."""
    if message.role != role:
        raise Invalid(_("Only your own message can be edited, and only a reply can be regenerated."))
    if message.id not in branch_ids(change.conversation):
        raise Conflict(_("That message is on another branch. Switch to it first."))
    change.edit(leaf=message if message.calls.exists() else message.parent)


def regenerate(user: User, conversation_id: UUID, message_id: UUID | None = None) -> None:
    """Asks again from after the last tool result, so no action is repeated. The old reply stays, on its own branch."""
    with changing_own(user, conversation_id) as change:
        if not (old := message_in(change, message_id) if message_id else change.conversation.leaf):
            raise Conflict(_("There is no message to answer yet."))
        begin_turn(change, tool_choice=old.turn.tool_choice, named_tool=old.turn.named_tool, schema=old.turn.schema)
        if message_id or old.role == Message.Role.ASSISTANT:
            branch_before(change, old, Message.Role.ASSISTANT)


def check_choice(conversation: Conversation, choice: ToolChoice) -> None:
    try:
        if model := model_of(conversation):
            check_askable(model.ready(), [tool.name for tool in offered_tools(conversation)], choice)
    except Unaskable as error:
        raise Invalid(say(error.phrase)) from None


def begin_turn(change: Change, **demands: str | bool) -> Settings:
    if change.turn and change.turn.state in LIVE:
        raise Conflict(_("The last turn has not finished. Wait for it, or stop it."))
    settings, turns = Settings.objects.get(), Turn.objects.filter(user=change.conversation.user)
    check_rate(turns.filter(created_at__gt=timezone.now() - MINUTE).count(), settings)
    if turns.filter(state=TurnState.RUNNING).count() >= (limit := settings.max_running_turns):
        raise TooMany(_("You have %(limit)s turns running, which is the limit. Wait for one.") % {"limit": limit})
    if change.conversation.leaf_id and change.conversation.messages.count() >= MAX_MESSAGES:
        raise Conflict(_("A conversation holds at most %(limit)s messages. Start a new one.") % {"limit": MAX_MESSAGES})
    change.begin_turn(**demands)
    start_runner(change)
    return settings


def check_rate(in_last_minute: int, settings: Settings) -> None:
    if in_last_minute >= (limit := settings.max_messages_per_minute):
        raise TooMany(_("The limit is %(limit)s messages a minute. Wait a little.") % {"limit": limit})


def start_runner(change: Change) -> None:
    transaction.on_commit(partial(bus.call, Runner, claim(change)))


def stop(user: User, conversation_id: UUID) -> None:
    with changing_own(user, conversation_id) as change:
        request_stop(change, Phrase("The user stopped the turn before this call ran."))


def request_stop(change: Change, why: Phrase) -> None:
    if not (turn := change.turn):
        return
    cancel_unstarted(change, why, change.conversation.user.username)
    if turn.state == TurnState.WAITING:
        change.set_state(TurnState.STOPPED)
    else:
        turn.stop_requested = True
        turn.save()
        wake(turn.id, stop=True)
