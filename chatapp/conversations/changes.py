"""The one door through which a conversation is written to."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property, partial
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone, translation

from agents.text import shorten
from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.audit.chain import SYSTEM, Act, record_all
from chatapp.audit.versions import Config, current_config
from chatapp.calls.display.arguments import source_name
from chatapp.calls.models import ToolCall
from chatapp.calls.models.calls import untrusted_content
from chatapp.common import metrics
from chatapp.conversations import fingerprints, search
from chatapp.conversations.branches import messages_with_ids
from chatapp.conversations.display import snapshots
from chatapp.conversations.models import Conversation, File, Message, SearchEntry, Share, Turn, TurnState
from chatapp.db.queries import prepared, stored_form
from chatapp.db.rows import insert, save_all
from chatapp.db.threads import DB_UNAVAILABLE
from chatapp.db.transactions import writing
from chatapp.events.bus import bus

logger = logging.getLogger(__name__)

DRAFTED = {"text", "reasoning"}  # which are also saved while a response streams, without the conversation's lock
NOTE_USE = (
    "INSERT INTO conversations_lastuse (conversation_id, at) VALUES (%s, %s) "
    "ON CONFLICT (conversation_id) DO UPDATE SET at = excluded.at WHERE excluded.at > conversations_lastuse.at"
)


class Change:
    """One transaction's writes, under the conversation's lock. Watchers get them as one numbered event.

    They are saved together at its end. Call `save` before a query that must see them.
    """

    def __init__(self, conversation: Conversation, config: Config) -> None:
        self.conversation, self.config = snapshots.with_configuration(conversation, config), config
        self.turn = conversation.live_turn()
        self.messages: dict[UUID, Message] = {}
        self.calls: dict[UUID, ToolCall] = {}
        self.search_entries: list[SearchEntry] = []
        self.ended: list[tuple[Message, Sequence[File]]] = []  # that have no entry in the record yet
        self.visible = False

    @cached_property
    def leaf(self) -> Message | None:
        return messages_with_ids([self.conversation.leaf_id])[0] if self.conversation.leaf_id else None

    def set_leaf(self, leaf: Message | None) -> None:
        self.leaf = leaf
        self.edit(leaf=leaf)

    def edit(self, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(self.conversation, name, value)
        self.visible = True

    def retitle(self, title: str) -> None:
        if self.conversation.title:
            self.conversation.search_entries.filter(kind=search.Kind.TITLE).delete()
        self.edit(title=title)
        self.index(search.Kind.TITLE, title)
        if self.conversation.was_shared:
            tell_readers(self.conversation.shares.all())

    def index(self, kind: search.Kind, text: str, message_id: UUID | None = None) -> None:
        place = {"conversation_id": self.conversation.id, "message_id": message_id}
        self.search_entries += search.entries_for(self.conversation.user_id, kind, text, **place)

    def begin_turn(self, **demands: str | int | None) -> None:
        conversation = self.conversation
        if self.turn:
            self.save()  # it has just ended, and only one may be live
        self.turn = Turn(conversation=conversation, user=conversation.user, effort=conversation.effort, **demands)
        self.edit(updated_at=timezone.now(), archived=False, language=translation.get_language())
        self.report()

    def set_state(self, state: TurnState, lease_until: datetime | None = None) -> None:
        assert self.turn
        previous, self.turn.state, self.turn.lease_until = self.turn.state, state, lease_until
        if state != previous:
            self.visible = True
            self.report()

    def report(self) -> None:
        """Tells the operator's log and metrics of the turn's state."""
        assert self.turn
        turn, state = self.turn, self.turn.state

        def tell() -> None:
            logger.info("turn %s", state, extra={"facts": {"conversation": turn.conversation_id, "turn": turn.id}})
            metrics.turns.labels(state).inc()

        transaction.on_commit(tell)

    def append(self, role: Message.Role, files: Sequence[File] = (), reads: str = "", **fields: Any) -> Message:
        """`reads` names untrusted content that comes with it, other than its files."""
        assert self.turn
        parent = self.leaf
        message = Message(
            conversation=self.conversation,
            turn=self.turn,
            parent=parent,
            depth=parent.depth + 1 if parent else 0,
            role=role,
            untrusted_source=(parent and untrusted_source(parent)) or (shorten(files[0].name, 100) if files else reads),
            has_files=bool(files),
            loaded_tools=parent.loaded_tools if parent else None,
            **fields,
        )
        self.show(message)
        self.set_leaf(message)
        if files:
            self.save()
            message.files.set(files)
        if message.status != Message.Status.STREAMING:
            self.ended.append((message, files))
        self.index(search.Kind.MESSAGE, search.message_text(message), message.id)
        return message

    def fail_turn(self, state: TurnState, error: Phrase) -> None:
        """Ends the turn with a message that tells the user why."""
        self.append(Message.Role.ASSISTANT, status=Message.Status.FAILED, error=error)
        self.set_state(state)

    def end_response(self, message: Message) -> None:
        """Indexes and shows a response that has stopped streaming, and has it recorded. Call it once."""
        self.leaf = message
        message.as_saved = {name: value for name, value in message.as_saved.items() if name not in DRAFTED}
        self.index(search.Kind.MESSAGE, message.text, message.id)
        self.show(message)
        self.ended.append((message, ()))

    def take_acts(self) -> list[Act]:
        """The entries of the messages that have ended, for the caller to record. Those must not change any more."""
        user, ended, self.ended = self.conversation.user, self.ended, []
        sender = SYSTEM if self.turn and self.turn.routine_id else user.username
        return [
            fingerprints.act_of(fingerprints.SENT, message, files, user.pk, sender)
            if message.role == Message.Role.USER
            else fingerprints.act_of(fingerprints.ANSWERED, message, files, user.pk)
            for message, files in ended
        ]

    def show(self, message: Message) -> None:
        """Has the message saved, and sent to watchers."""
        self.messages[message.id], self.visible = message, True

    def show_calls(self, calls: Iterable[ToolCall]) -> None:
        self.calls |= {call.id: call for call in calls}
        self.visible = True

    def save(self) -> None:
        if self.turn:
            save_all([self.turn])
            for message in self.messages.values():
                if message.turn_id is None:  # the turn had no number yet
                    message.turn = self.turn
        save_all([*self.messages.values(), self.conversation])
        insert(self.search_entries)
        self.search_entries = []

    def note_use(self) -> None:
        """Moves the conversation's last use up to the latest event in the rows that are shown.

        The times come from the rows, so showing an old branch again, or judging a waiting call anew, is no use.
        """
        times = [time for each in self.messages.values() for time in (each.created_at, each.rated_at)]
        for call in filter(None, (each for shown in self.calls.values() for each in (shown, shown.undo))):
            times += [call.started_at, call.finished_at, call.settled_at]
            times += [each.created_at for rows in (call.decisions, call.thread) for each in rows]
        if latest := max(filter(None, times), default=None):
            with connection.cursor() as cursor:
                cursor.execute(NOTE_USE, [stored_form(each, connection) for each in (self.conversation.id, latest)])


def untrusted_source(parent: Message) -> str:
    if parent.untrusted_source or not parent.batch_id:
        return parent.untrusted_source
    for title, arguments in first_untrusted_result(parent.batch_id):
        return source_name(title, arguments)
    return ""


@prepared
def first_untrusted_result(batch_id: UUID) -> QuerySet[ToolCall, tuple[str, str]]:
    return ToolCall.objects.filter(untrusted_content(), batch=batch_id).values_list("title", "arguments")[:1]


@prepared
def lock_conversations(conversation_id: UUID) -> QuerySet[Conversation]:
    return Conversation.objects.select_for_update(no_key=True).filter(pk=conversation_id)


def summary(conversation: Conversation, turn: Turn | None) -> dict[str, Any]:
    """What its user's list shows of it."""
    shown = snapshots.summary(conversation, turn.state if turn else None)
    return {**shown, "seq": None, "deleted": conversation.deleted_at is not None}


def tell_listed(conversation: Conversation, shown: dict[str, Any]) -> None:
    event = {"type": "listed", "item": shown | {"seq": conversation.seq}}
    transaction.on_commit(partial(bus.tell_user, conversation.user_id, event))


def tell_readers(shares: QuerySet[Share]) -> None:
    """Tells these shares' readers, after the commit, that their list of shared conversations has changed."""
    members = User.groups.through.objects.filter(group__in=shares.values("group")).values("user")
    readers = User.objects.filter(Q(pk__in=shares.values("reader")) | Q(pk__in=members))
    for user_id in readers.values_list("pk", flat=True):
        transaction.on_commit(partial(bus.tell_user, user_id, {"type": "shared"}))


def create(user: User, **fields: Any) -> Conversation:
    """Call it in a transaction."""
    save_all([conversation := Conversation(user=user, **fields)])
    insert(search.entries_for(user.pk, search.Kind.TITLE, conversation.title, conversation_id=conversation.id))
    tell_listed(conversation, summary(conversation, None))
    return conversation


@contextmanager
def changing(conversation_id: UUID) -> Iterator[Change]:
    """Raises Conversation.DoesNotExist."""
    with writing(), locked_conversation(conversation_id) as change:
        yield change


@contextmanager
def locked_conversation(conversation_id: UUID) -> Iterator[Change]:
    """`changing`, as a part of the transaction that is open."""
    if not (found := lock_conversations(conversation_id)):
        raise Conversation.DoesNotExist
    change = Change(conversation := found[0], current_config())
    before, events = summary(conversation, change.turn), list[dict[str, Any]]()
    transaction.on_commit(partial(publish, events))  # before the work that the change starts, which has events too
    yield change
    conversation.seq += change.visible
    change.save()
    if change.visible:
        change.note_use()
        with translation.override(conversation.language):
            event = snapshots.update(conversation, change.turn, change.messages.values(), change.calls.values())
        events.append({**event, "language": conversation.language})
    if (after := summary(conversation, change.turn)) != before:
        tell_listed(conversation, after)
    if acts := change.take_acts():
        record_all(acts)  # last, so that the record's head is locked for the shortest time


def publish(events: list[dict[str, Any]]) -> None:
    for event in events:
        bus.publish(event)


def change_each(conversation_ids: Iterable[UUID], work: Callable[[Change], None]) -> list[UUID]:
    """Changes each conversation in a transaction of its own, so that each fails alone. Gives those that failed.

    One that has been purged since it was listed is passed over.
    """
    failed = []
    for conversation_id in set(conversation_ids):
        try:
            with suppress(Conversation.DoesNotExist), changing(conversation_id) as change:
                work(change)
        except DB_UNAVAILABLE:
            raise
        except Exception:
            logger.exception("Conversation %s could not be changed", conversation_id)
            failed.append(conversation_id)
    return failed
