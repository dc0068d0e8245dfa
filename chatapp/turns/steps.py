"""The turn's loop. It is no task: each transaction that ends one step chooses the next, and starts it on its commit.

a message ──> the model responds ──> no calls: the turn is done
                 ^         └──> calls: the gate has them; the turn runs or waits as they do
                 └──────────────────── each has a result
"""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import UUID

from django.dispatch import Signal
from django.utils import timezone

from agents.wording import Phrase
from chatapp.audit.versions import Config
from chatapp.calls.judging.deciders import routines
from chatapp.calls.models import ASKING, WAITING, CallStatus, ToolCall
from chatapp.calls.queues import IN_QUEUE
from chatapp.calls.transitions import BARRED, BatchNews
from chatapp.catalog import cached
from chatapp.catalog.models import Model
from chatapp.conversations.changes import Change, locked_conversation
from chatapp.conversations.models import LIVE, Conversation, Message, Turn, TurnState
from chatapp.conversations.news import News, news_for
from chatapp.db.leases import lease_end
from chatapp.db.threads import DB_UNAVAILABLE
from chatapp.events import tasks
from chatapp.permissions import budgets
from chatapp.permissions.access import default_model, usable_assistants, usable_models
from chatapp.turns.prompting.excerpts import attachment_tools

logger = logging.getLogger(__name__)

MAX_FUTILE_ROUNDS = 3
OWN_FAULT = Phrase("Countersign itself failed during this turn. The server's log has the details.")

# Sent with `response`, in the transaction that stores its empty message. The runner receives it.
response_started = Signal()


@dataclass(frozen=True)
class StartedResponse:
    config: Config
    model: Model
    message: Message
    system_prompt: str


@dataclass(frozen=True)
class ChatCaller:
    """The chat, as the gate's caller."""

    change: Change

    def picked_tools(self) -> list[str] | None:
        """Attaching a file picks the tools that read it, unless the conversation is to have no tools at all."""
        picked = self.change.conversation.tools
        return picked and [*picked, *(tool.name for tool in attachment_tools(self.change.config))]

    def is_deleted(self) -> bool:
        return self.change.conversation.deleted_at is not None

    def calls_changed(self, news: BatchNews) -> None:
        change = self.change
        change.show_calls(news.changed)
        if news.has_grown and change.leaf:
            change.show(change.leaf)  # watchers learn of new calls with their message
        is_awaited = news.batch.id == change.conversation.leaf_id and not all(call.outlived for call in news.changed)
        if change.turn and change.turn.state in LIVE and is_awaited:
            take_next_step(change, news.statuses, news.interruption)


@contextmanager
def open_as_caller(conversation_id: UUID) -> Iterator[ChatCaller]:
    with locked_conversation(conversation_id) as change:
        yield ChatCaller(change)


def take_next_step(change: Change, statuses: Collection[str] = (), interruption: Phrase | None = None) -> None:
    """Goes on with a live turn whose model is not responding. `statuses` are those of its last response's calls."""
    assert change.turn
    if ASKING in statuses and CallStatus.RUNNING not in statuses:  # the calls in its queue wait with it
        change.set_state(TurnState.WAITING)
    elif any(status in IN_QUEUE for status in statuses):
        change.set_state(TurnState.RUNNING)
    elif any(status in WAITING for status in statuses):
        change.set_state(TurnState.WAITING)
    elif interruption:
        change.fail_turn(TurnState.INTERRUPTED, interruption)
    elif change.turn.stop_requested or CallStatus.EXPIRED in statuses or not change.conversation.user.is_active:
        change.set_state(TurnState.STOPPED)  # after an expiry nobody is there, so the model does not go on by itself
    elif not tasks.taking_work():
        change.set_state(TurnState.RUNNING, lease_until=timezone.now())  # for a serving node's sweep
    else:
        try:
            start_response(change, change.turn, statuses)
        except DB_UNAVAILABLE:
            raise
        except Exception:  # it must not undo this transaction, which may hold a call's outcome
            logger.exception("A response could not be started")
            change.fail_turn(TurnState.FAILED, OWN_FAULT)


def start_response(change: Change, turn: Turn, statuses: Collection[str]) -> None:
    conversation, config = change.conversation, change.config
    if not (model := model_of(config, conversation)):
        change.fail_turn(TurnState.FAILED, Phrase("No model is set up for you yet. An administrator must add one."))
    elif obstacle := futility(change, turn, statuses) or obstacle_to(config, conversation, model):
        change.fail_turn(TurnState.FAILED, obstacle)
    else:
        news = news_for(change) if turn.rounds == 0 else News()
        turn.rounds += 1
        change.set_state(TurnState.RUNNING, lease_until=lease_end())
        change.edit(model=model)
        message = change.append(
            Message.Role.ASSISTANT,
            status=Message.Status.STREAMING,
            model=model.name,
            news=news.text,
            reads=news.untrusted_source,
        )
        response_started.send(
            Turn, response=StartedResponse(config, model, message, system_prompt(config, conversation, turn.routine_id))
        )


def model_of(config: Config, conversation: Conversation) -> Model | None:
    return cached.models(config).get(conversation.model_id or 0) or default_model(config, conversation.user_id)


def system_prompt(config: Config, conversation: Conversation, routine_id: int | None = None) -> str:
    """A routine that an administrator made does not get the user's instructions, which its approvers could learn."""
    terms = routines.terms(config, routine_id) if routine_id else None
    own = conversation.user.instructions.strip() if not routine_id or (terms and terms.is_personal) else ""
    parts = [
        cached.settings(config).system_prompt,
        conversation.assistant.prompt if conversation.assistant else "",
        own and f"The user's own standing instructions:\n{own}",
    ]
    return "\n\n".join(filter(None, parts))


def obstacle_to(config: Config, conversation: Conversation, model: Model) -> Phrase | None:
    """Why the user may not ask this model now."""
    if model not in usable_models(config, conversation.user_id):
        return Phrase("You may no longer use %(model)s. Choose another model.", model=model.name)
    if (assistant := conversation.assistant) and assistant not in usable_assistants(config, conversation.user_id):
        return Phrase("You may no longer use the assistant “%(name)s”. Start a new conversation.", name=assistant.name)
    return None if model.awaits_price else budgets.refusal(config, conversation.user_id, model)  # see `readiness`


def futility(change: Change, turn: Turn, statuses: Collection[str]) -> Phrase | None:
    """Why the turn has gone on for long enough."""
    if turn.rounds >= (limit := cached.settings(change.config).max_rounds):
        return Phrase("The model reached the limit of %(limit)s rounds in one turn.", limit=limit)
    if turn.rounds >= MAX_FUTILE_ROUNDS and BARRED.issuperset(statuses) and is_stuck(change, turn):
        return Phrase(
            "The model made the same call %(count)s times, and each time it could not run. "
            "Say what to change, or choose another model.",
            count=MAX_FUTILE_ROUNDS,
        )
    return None


def is_stuck(change: Change, turn: Turn) -> bool:
    """Whether the last rounds have all made the same calls, none of which could run."""
    change.save()
    batches = turn.messages.order_by("-depth").values_list("batch", flat=True)[:MAX_FUTILE_ROUNDS]
    rounds: dict[UUID | None, list[tuple[str, str]]] = {batch_id: [] for batch_id in batches}
    for call in ToolCall.objects.filter(batch__in=list(filter(None, rounds))).defer("result"):
        if call.status not in BARRED:
            return False
        rounds[call.batch_id].append((call.name, call.arguments_digest or call.raw_arguments))
    first, *others = map(sorted, rounds.values())
    return bool(first) and all(other == first for other in others)
