"""What the runner does in the database. Each function is one short transaction, under the runner's claim."""

from base64 import b64decode
from dataclasses import dataclass
from uuid import UUID

from django.utils import timezone

from agents.loop import Run
from agents.tools.execution import Outcome
from agents.wording import Phrase
from chatapp.catalog.models import Model, Settings
from chatapp.conversations import tallying
from chatapp.conversations.changes import Change
from chatapp.conversations.models import WAITING, CallStatus, Conversation, Message, ToolCall, Turn, TurnState
from chatapp.conversations.settlements import news_for
from chatapp.permissions import budgets
from chatapp.permissions.access import default_model, usable_assistants, usable_models
from chatapp.turns import cards, gate
from chatapp.turns.claims import Claim, holding

MAX_FUTILE_ROUNDS = 3
STOPPED = Phrase("The turn was stopped before this call ran.")


@dataclass(frozen=True)
class Begun:
    """A response whose empty message has been stored."""

    model: Model
    message: Message
    system_prompt: str


def next_step(claim: Claim, *, leaving: bool) -> Begun | Run | None:
    """A node that is `leaving` starts nothing new. Once its tools have ended, it gives the turn up."""
    with holding(claim) as (change, turn):
        calls = change.open_calls()
        approved = [call for call in calls if call.status == CallStatus.APPROVED and not leaving]
        jobs = [job for call in approved if (job := gate.start(change, call))]
        if approved:
            cards.refresh_others(change, approved)
        statuses = {call.status for call in (change.open_calls() if approved else calls)}
        if CallStatus.RUNNING in statuses:
            return Run(jobs)
        if (
            turn.stop_requested
            or (not statuses and has_expired(change, turn))
            or not change.conversation.user.is_active
        ):
            cancel_unstarted(change, STOPPED)
            change.set_state(TurnState.STOPPED)
        elif statuses and statuses <= set(WAITING):
            change.set_state(TurnState.WAITING)
        elif turn.trial and not statuses:
            change.set_state(TurnState.DONE)
        elif leaving:
            turn.lease_until = timezone.now()
            turn.save()
        else:
            return begin_response(change, turn)
        return None


def has_expired(change: Change, turn: Turn) -> bool:
    """After an expiry nobody is there, so the model does not go on by itself."""
    leaf = change.conversation.leaf
    if not leaf or leaf.role == Message.Role.USER or leaf.turn_id != turn.id:
        return False
    return leaf.calls.filter(status=CallStatus.EXPIRED).exists()


def cancel_unstarted(change: Change, why: Phrase, *actor: str) -> None:
    for call in change.open_calls():
        if call.status != CallStatus.RUNNING:
            change.end_unrun(call, CallStatus.CANCELLED, why, *actor)


def begin_response(change: Change, turn: Turn) -> Begun | None:
    settings = Settings.objects.get()
    if not (model := model_of(change.conversation)):
        change.fail_turn(TurnState.FAILED, Phrase("No model is set up for you yet. An administrator must add one."))
        return None
    if obstacle := obstacle_to(change.conversation, turn, model, settings):
        change.fail_turn(TurnState.FAILED, obstacle)
        return None
    turn.rounds += 1
    turn.save(update_fields=["rounds"])
    change.edit(model=model)
    news = news_for(change.conversation) if turn.rounds == 1 else ""
    message = change.append(Message.Role.ASSISTANT, status=Message.Status.STREAMING, model=model.name, news=news)
    return Begun(model, message, system_prompt(change.conversation, settings))


def system_prompt(conversation: Conversation, settings: Settings) -> str:
    own = conversation.user.instructions.strip()
    parts = [
        settings.system_prompt,
        conversation.assistant.prompt if conversation.assistant else "",
        own and f"The user's own standing instructions:\n{own}",
    ]
    return "\n\n".join(filter(None, parts))


def model_of(conversation: Conversation) -> Model | None:
    return conversation.model or default_model(conversation.user)


def obstacle_to(conversation: Conversation, turn: Turn, model: Model, settings: Settings) -> Phrase | None:
    if turn.rounds >= settings.max_rounds:
        return Phrase("The model reached the limit of %(limit)s rounds in one turn.", limit=settings.max_rounds)
    if is_stuck(turn):
        return Phrase(
            "The model made the same call %(count)s times, and each time it could not run. "
            "Say what to change, or choose another model.",
            count=MAX_FUTILE_ROUNDS,
        )
    if model.restricted and not usable_models(conversation.user).filter(pk=model.pk).exists():
        return Phrase("You may no longer use %(model)s. Choose another model.", model=model.name)
    if (assistant := conversation.assistant) and not usable_assistants(conversation.user).filter(
        pk=assistant.pk
    ).exists():
        return Phrase("You may no longer use the assistant “%(name)s”. Start a new conversation.", name=assistant.name)
    return budgets.refusal(conversation.user, model)


def is_stuck(turn: Turn) -> bool:
    """Whether the last rounds have all made the same calls, none of which could run."""
    if turn.rounds < MAX_FUTILE_ROUNDS:
        return False
    rounds: dict[UUID, list[tuple[str, str]]] = {
        message: [] for message in turn.messages.order_by("-depth").values_list("pk", flat=True)[:MAX_FUTILE_ROUNDS]
    }
    for call in ToolCall.objects.filter(message__in=rounds).defer("result"):
        if call.status not in (CallStatus.INVALID, CallStatus.BLOCKED):
            return False
        rounds[call.message_id].append((call.name, call.arguments_digest or call.written))
    first, *others = map(sorted, rounds.values())
    return bool(first) and all(other == first for other in others)


def store_outcome(claim: Claim, call_id: UUID, outcome: Outcome) -> None:
    with holding(claim) as (change, _):
        running = ToolCall.objects.select_related("message").filter(status=CallStatus.RUNNING)
        end_running(change, running.get(pk=call_id), outcome)


def end_running(change: Change, call: ToolCall, outcome: Outcome) -> None:
    call.result, call.notice, call.partial = outcome.result, outcome.notice, outcome.partial
    call.sources = [vars(source) for source in outcome.sources]
    call.images = [
        call.image_set.create(media_type=image.media_type, data=b64decode(image.data)).pk for image in outcome.images
    ]
    if spent := outcome.spent:
        budgets.spend(change.conversation.user, spent.tokens, spent.dollars)
        tallying.count_request(call.name, call.user_id, spent.dollars, input_tokens=spent.tokens)
    change.move(call, CallStatus(outcome.status))
