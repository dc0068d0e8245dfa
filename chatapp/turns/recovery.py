"""Keeps the leases of the responses on this node, and settles the turns whose leases have run out."""

import time
from collections.abc import Collection, Mapping
from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from agents.messages import Usage
from agents.prompting.trimming import tokens_of
from agents.wording import Phrase
from chatapp.calls.locking import statuses_in
from chatapp.calls.recovery import INTERRUPTED, RETRY_SECONDS
from chatapp.catalog import cached
from chatapp.conversations import live
from chatapp.conversations.changes import Change, change_each, changing
from chatapp.conversations.models import LIVE, Message, Turn, TurnState
from chatapp.db import leases
from chatapp.db.queries import prepared
from chatapp.db.rows import execute_for_each
from chatapp.db.transactions import lock_available, writing
from chatapp.permissions import budgets
from chatapp.turns.replies import holding
from chatapp.turns.steps import OWN_FAULT, take_next_step

TURNS_AT_ONCE = 20

failed_at: dict[UUID, float] = {}  # by conversation


def renew_leases(responses: Collection[Message], drafts: Mapping[UUID, live.Shown]) -> list[UUID]:
    """Renews these responses' leases, and saves their text so far, in one transaction for all.

    Gives those that should stop, or have been taken over.
    It takes no conversation's lock, so it must never wait for a row: a runner locks a turn and its message in either
    order, and one that is held up would hold up every lease. A row that is locked is left for the next second.
    """
    streaming = Message.objects.filter(pk__in=[each.id for each in responses], status=Message.Status.STREAMING)
    with writing():
        ours = list(streaming.values_list("pk", "turn", "turn__stop_requested"))
        due = Turn.objects.filter(pk__in=[turn for _pk, turn, _stop in ours], lease_until__lt=leases.renewal_due())
        Turn.objects.filter(pk__in=lock_available(due)).update(lease_until=leases.lease_end())
        save_drafts({pk: drafts[pk] for pk in lock_available(streaming.filter(pk__in=drafts))})
    going_on = {pk for pk, _turn, stop in ours if not stop}
    return [each.id for each in responses if each.id not in going_on]


def save_drafts(drafts: Mapping[UUID, live.Shown]) -> None:
    """Saves streaming replies' partial text.

    It is plain SQL, since building each stream's query took the ORM as long as sending a second of its frames.
    """
    statement = (
        "UPDATE conversations_message SET text = %s, reasoning = %s, reasoning_ms = %s, frame = %s WHERE id = %s"
    )
    rows = [
        (each["text"], each["reasoning"], each["reasoning_ms"], each["frame"], pk.hex) for pk, each in drafts.items()
    ]
    execute_for_each(statement, rows)


def take_over_abandoned(own: Collection[UUID]) -> bool:
    """Ends the responses whose node is gone, and goes on with the turns that were left between two steps.

    Says whether there were any. This node's `own` conversations are left out: after a pause, their leases may just not
    have been renewed yet. One that fails is put off for a while.
    """
    for conversation, at in list(failed_at.items()):
        if time.monotonic() - at > RETRY_SECONDS:
            del failed_at[conversation]
    due = [pk for pk in leased_until(timezone.now()) if pk not in own and pk not in failed_at][:TURNS_AT_ONCE]
    failed_at.update(dict.fromkeys(change_each(due, take_over), time.monotonic()))
    return bool(due)


@prepared
def leased_until(now: datetime) -> QuerySet[Turn, UUID]:
    return Turn.objects.filter(state=TurnState.RUNNING, lease_until__lte=now).values_list("conversation", flat=True)


def take_over(change: Change) -> None:
    if not (change.turn and change.turn.lease_until and change.turn.lease_until <= timezone.now()):
        return  # its runner, or another node, got there first
    if fail_draft(change, INTERRUPTED):
        change.set_state(TurnState.INTERRUPTED)
    elif (leaf := change.leaf) and leaf.batch_id and leaf.turn_id == change.turn.id:
        take_next_step(change, statuses_in(leaf.batch_id))
    else:
        take_next_step(change)


def give_up(response: Message) -> None:
    """Fails the turn after a fault of our own, which asking the model again would only repeat."""
    with holding(response) as (change, _turn):
        fail_draft(change, OWN_FAULT)
        change.set_state(TurnState.FAILED)


def fail_draft(change: Change, error: Phrase) -> bool:
    """Ends the leaf if it is streaming, and says whether it was. What was saved of its text stays."""
    if not (leaf := change.leaf) or leaf.status != Message.Status.STREAMING:
        return False
    leaf.status, leaf.error = Message.Status.FAILED, error
    change.end_response(leaf)
    budgets.spend(change.config, estimated_charge(change, leaf))
    change.edit(unknown_costs=change.conversation.unknown_costs + 1)
    return True


def estimated_charge(change: Change, draft: Message) -> budgets.Charge:
    """Its request is gone, so the input is that of the response before. With no text, it may not have been sent."""
    user_id = change.conversation.user_id
    if not (draft.text or draft.reasoning):
        return budgets.Charge(user_id, draft.model)
    earlier = Message.objects.filter(conversation=draft.conversation_id, depth__lt=draft.depth, input_tokens__gt=0)
    history = earlier.order_by("depth").values_list("input_tokens", flat=True).last() or 0
    usage = Usage(
        history + tokens_of(draft.parent.text if draft.parent else ""), tokens_of(draft.reasoning, draft.text)
    )
    model = next((each for each in cached.models(change.config).values() if each.name == draft.model), None)
    dollars = cached.ready_model(change.config, model, "").cost_for_budgets(usage) if model else None
    return budgets.Charge(user_id, draft.model, usage.input + usage.output, dollars)


def end_after_restore(error: Phrase) -> None:
    """Ends each turn that is still live once its calls have been ended."""
    for conversation_id in list(Turn.objects.filter(state__in=LIVE).values_list("conversation", flat=True)):
        with changing(conversation_id) as change:
            if fail_draft(change, error):
                change.set_state(TurnState.INTERRUPTED)
            else:
                change.fail_turn(TurnState.INTERRUPTED, error)
