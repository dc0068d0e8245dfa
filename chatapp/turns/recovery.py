"""Settles what nobody else will: a turn whose runner is gone, and a call that has waited too long."""

import time
from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from agents.tools.execution import cut_off
from agents.wording import Phrase
from chatapp.conversations import tallying
from chatapp.conversations.changes import Change, change_each
from chatapp.conversations.models import WAITING, CallStatus, Message, ToolCall, Turn, TurnState
from chatapp.events.bus import bus
from chatapp.turns.cards import refresh_stale
from chatapp.turns.claims import Claim, claim, holding, leave_to_sweep
from chatapp.turns.gate import EXPIRED
from chatapp.turns.replies import INTERRUPTED
from chatapp.turns.steps import cancel_unstarted, end_running

REFRESHED_AT_ONCE = 50  # conversations a second, so that a long queue does not hold up the leases
RETRY_SECONDS = 60

failed_at: dict[UUID, float] = {}  # by conversation


def sweep(own: list[int]) -> list[Claim]:
    """Takes over each turn whose lease has run out, and gives the claims of those that can go on.

    This node's `own` turns are left out: after a pause, their leases may just not have been renewed yet.
    """
    expire()
    if change_due(ToolCall.objects.filter(status__in=WAITING, stale=True), refresh_stale, limit=REFRESHED_AT_ONCE):
        bus.tell_nodes({"type": "policy"})
    abandoned = Turn.objects.filter(state=TurnState.RUNNING, lease_until__lte=timezone.now()).exclude(pk__in=own)
    claims = []

    def take_over(change: Change) -> None:
        if not abandoned.filter(conversation=change.conversation).exists():
            return  # its runner, or another node, got there first
        was_cut = end_cut_off_calls(change, Phrase("The server stopped while the tool was running."))
        if fail_draft(change, INTERRUPTED):
            change.set_state(TurnState.INTERRUPTED)
        elif was_cut and not change.open_calls():
            change.fail_turn(TurnState.INTERRUPTED, INTERRUPTED)
        else:
            claims.append(claim(change))

    change_due(abandoned, take_over)
    return claims


def change_due(due: QuerySet[Any], work: Callable[[Change], None], limit: int | None = None) -> bool:
    """Works on the conversation of each row, and says whether there was any. One that fails is put off for a while."""
    for conversation, at in list(failed_at.items()):
        if time.monotonic() - at > RETRY_SECONDS:
            del failed_at[conversation]
    rows = due.exclude(conversation__in=list(failed_at)).order_by()
    conversations = list(rows.values_list("conversation", flat=True).distinct()[:limit])
    failed_at.update(dict.fromkeys(change_each(conversations, work), time.monotonic()))
    return bool(conversations)


def expire() -> None:
    overdue = ToolCall.objects.filter(status__in=WAITING, expires_at__lte=timezone.now())
    change_due(overdue, expire_calls)


def expire_calls(change: Change) -> None:
    for call in change.open_calls():
        if call.status in WAITING and call.expires_at <= timezone.now():
            change.end_unrun(call, CallStatus.EXPIRED, EXPIRED)
    leave_to_sweep(change)


def give_up(held: Claim) -> None:
    """After a fault of our own, which running the turn again would only repeat."""
    error = Phrase("Countersign itself failed during this turn. The server's log has the details.")
    with holding(held) as (change, _):
        end_cut_off_calls(change, error)
        cancel_unstarted(change, error)
        if fail_draft(change, error):
            change.set_state(TurnState.FAILED)
        else:
            change.fail_turn(TurnState.FAILED, error)


def end_cut_off_calls(change: Change, cause: Phrase) -> bool:
    running = [call for call in change.open_calls() if call.status == CallStatus.RUNNING]
    for call in running:
        end_running(change, call, cut_off(cause, read_only=call.read_only))
    return bool(running)


def fail_draft(change: Change, error: Phrase) -> bool:
    """What was saved of a streaming response stays."""
    leaf = change.conversation.leaf
    if not leaf or leaf.status != Message.Status.STREAMING:
        return False
    leaf.status, leaf.error = Message.Status.FAILED, error
    change.save_message(leaf)
    tallying.count_request(leaf.model, change.conversation.user_id, None)
    change.edit(unknown_costs=change.conversation.unknown_costs + 1)
    return True
