"""The one door through which a conversation is written to."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone, translation
from prometheus_client import Counter

from agents.text import shorten
from agents.tools.arguments import digest
from agents.tools.execution import error_result
from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.audit.chain import SYSTEM, lock, record
from chatapp.common import metrics
from chatapp.conversations import search, snapshots, tallying
from chatapp.conversations.arguments import shown_arguments
from chatapp.conversations.models import OPEN, CallStatus, Conversation, File, Message, ToolCall, Turn, TurnState
from chatapp.db.threads import DB_UNAVAILABLE
from chatapp.db.transactions import writing
from chatapp.events.bus import bus

logger = logging.getLogger(__name__)


class Change:
    """One transaction's writes, under the conversation's lock. Watchers get them as one numbered event."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.turn = conversation.live_turn()
        self.edited = {"seq"}
        self.messages: dict[UUID, Message] = {}
        self.calls: dict[UUID, ToolCall] = {}
        self.signers: set[int] = set()  # those who have more or fewer calls to decide
        self.visible = False

    def edit(self, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(self.conversation, name, value)
        self.edited |= fields.keys()
        self.visible = True

    def retitle(self, title: str) -> None:
        if self.conversation.title:
            self.conversation.search_entries.filter(kind=search.Kind.TITLE).delete()
        self.edit(title=title)
        search.index(self.conversation, search.Kind.TITLE, title)

    def begin_turn(self, **demands: str | bool) -> Turn:
        conversation = self.conversation
        self.turn = Turn(conversation=conversation, user=conversation.user, effort=conversation.effort, **demands)
        self.edit(updated_at=timezone.now(), archived=False, language=translation.get_language())
        return self.turn

    def set_state(self, state: TurnState) -> None:
        assert self.turn
        self.turn.state, self.visible = state, True
        self.turn.save()
        self.report("turn", state, metrics.turns)

    def append(self, role: Message.Role, files: Sequence[File] = (), **fields: Any) -> Message:
        assert self.turn
        parent = self.conversation.leaf
        message = Message.objects.create(
            conversation=self.conversation,
            turn=self.turn,
            parent=parent,
            depth=parent.depth + 1 if parent else 0,
            role=role,
            untrusted_source=(parent and untrusted_source(parent)) or (shorten(files[0].name, 100) if files else ""),
            has_files=bool(files),
            **fields,
        )
        if files:
            message.files.set(files)
        search.index(self.conversation, search.Kind.MESSAGE, search.message_text(message), message)
        self.messages[message.id] = message
        self.edit(leaf=message)
        return message

    def fail_turn(self, state: TurnState, error: Phrase) -> None:
        """Ends the turn with a message that tells the user why."""
        self.append(Message.Role.ASSISTANT, status=Message.Status.FAILED, error=error)
        self.set_state(state)

    def save_message(self, message: Message) -> None:
        """Once, when a response has ended."""
        message.save()
        search.index(self.conversation, search.Kind.MESSAGE, message.text, message)
        self.show(message)

    def show(self, message: Message) -> None:
        self.messages[message.id], self.visible = message, True

    def open_calls(self) -> list[ToolCall]:
        """Only the leaf can have any: the model does not go on until each call has its result."""
        if not (leaf := self.conversation.leaf) or leaf.role == Message.Role.USER:
            return []
        return list(leaf.calls.filter(status__in=OPEN).select_related("tool__toolset"))

    def move(self, call: ToolCall, status: CallStatus, actor: str = SYSTEM, /, **noted: object) -> None:
        """Saves a call in its next status, and records that. Of two writers that saw the same status, one fails."""
        lock()
        previous, call.status, is_new = call.status, status, call._state.adding
        if status not in OPEN:
            call.finished_at = timezone.now()
            noted |= {"notice": call.notice, "result_digest": digest(call.result)}
        if is_new:
            noted |= {"arguments": call.arguments or call.written, "user": self.conversation.user}
            call.save()
            self.index(call, search.Kind.ARGUMENTS, call.arguments or call.written)
        else:
            values = {
                field.attname: getattr(call, field.attname) for field in call._meta.fields if not field.primary_key
            }
            if not ToolCall.objects.filter(pk=call.pk, status=previous).update(**values):
                raise RuntimeError(f"{call} is no longer {previous}")
        self.calls[call.id], self.visible = call, True
        if status in (CallStatus.SUCCEEDED, CallStatus.FAILED):
            self.index(call, search.Kind.RESULT, call.result)
        if CallStatus.PENDING in (previous, status):
            self.signers.add(self.conversation.user_id)
        if CallStatus.AWAITING_COUNTERSIGN in (previous, status):
            asked = Q(groups__in=call.asked_groups.all()) | Q(groups__name__in=call.approvers)
            self.signers.update(User.objects.filter(asked).values_list("pk", flat=True))
        noted["row"] = call.fingerprint([] if is_new else call.approvals.all())
        self.note(call, status, actor, verdict=call.level, reason=call.reason, destination=call.destination, **noted)
        self.report("call", status, metrics.calls, call=call.id)
        tallying.count_call(call, calls=int(is_new), **tallying.outcome_of(call))

    def report(self, what: str, state: str, counter: Counter, **ids: UUID) -> None:
        """To the operator's log and metrics."""
        facts = {"conversation": self.conversation.id, "turn": self.turn and self.turn.id, **ids}
        transaction.on_commit(partial(logger.info, "%s %s", what, state, extra={"facts": facts}))
        transaction.on_commit(counter.labels(state).inc)

    def index(self, call: ToolCall, kind: search.Kind, text: str) -> None:
        search.index(self.conversation, kind, search.values_in(text), call=call)

    def note(self, call: ToolCall, what: str, actor: str, /, **facts: object) -> None:
        record(actor, f"call.{what}", str(call), self.conversation.about, tool=call.name, digest=call.digest, **facts)

    def end_unrun(self, call: ToolCall, status: CallStatus, why: Phrase, actor: str = SYSTEM) -> None:
        call.result, call.notice = error_result(status, why), why
        self.move(call, status, actor)


def untrusted_source(parent: Message) -> str:
    if parent.untrusted_source or parent.role == Message.Role.USER:
        return parent.untrusted_source
    untrusted = parent.calls.filter(trusted=False, status__in=[CallStatus.SUCCEEDED, CallStatus.FAILED])
    if not (call := untrusted.first()):
        return ""
    first = [shorten(argument["value"], 60) for argument in shown_arguments(json.loads(call.arguments), "")[:1]]
    return " · ".join([shorten(call.title, 100), *first])


def summary(conversation: Conversation, turn: Turn | None) -> dict[str, Any]:
    """What its user's list shows of it."""
    shown = snapshots.summary(conversation, turn.state if turn else None)
    return {**shown, "seq": None, "deleted": conversation.deleted_at is not None}


def tell_listed(conversation: Conversation, shown: dict[str, Any]) -> None:
    event = {"type": "listed", "item": shown | {"seq": conversation.seq}}
    transaction.on_commit(partial(bus.tell_user, conversation.user_id, event))


def create(user: User, **fields: Any) -> Conversation:
    with writing():
        conversation = Conversation.objects.create(user=user, **fields)
        search.index(conversation, search.Kind.TITLE, conversation.title)
        tell_listed(conversation, summary(conversation, None))
    return conversation


@contextmanager
def changing(conversation_id: UUID) -> Iterator[Change]:
    with writing():
        conversations = Conversation.objects.select_for_update(of=["self"], no_key=True).select_related("user")
        change = Change(conversations.get(pk=conversation_id))
        before = summary(change.conversation, change.turn)
        yield change
        conversation = change.conversation
        if change.visible:
            conversation.seq += 1
            conversation.save(update_fields=change.edited)
            tallying.note_use(conversation, change.messages.values(), change.calls.values())
            with translation.override(conversation.language):
                event = snapshots.update(conversation, change.turn, change.messages.values(), change.calls.values())
            transaction.on_commit(partial(bus.publish, {**event, "language": conversation.language}))
        if (after := summary(conversation, change.turn)) != before:
            tell_listed(conversation, after)
        for user_id in change.signers:
            transaction.on_commit(partial(bus.tell_user, user_id, {"type": "inbox"}))


def change_each(conversation_ids: Iterable[UUID], work: Callable[[Change], None]) -> list[UUID]:
    """In a transaction each, so that each fails alone. Gives those that failed.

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
