"""Keeps the reports' sums and each conversation's last use, in the transaction of what they count."""

from collections.abc import Collection
from datetime import date, datetime
from decimal import Decimal

from django.db.models import Value
from django.db.models.functions import Greatest
from django.utils import timezone

from chatapp.conversations.models import CallStatus, Conversation, Message, ModelUse, ToolCall, ToolUse
from chatapp.conversations.models.tallies import LastUse
from chatapp.db.rows import add_to

COUNTED = [CallStatus.DENIED, CallStatus.BLOCKED, CallStatus.INVALID, CallStatus.FAILED, CallStatus.UNKNOWN]


KEY = ("monthly", "day", "name", "user")


def count_request(name: str, user_id: int, cost: Decimal | None, **amounts: int) -> None:
    rows = rows_of(timezone.now().date(), name, user_id)
    add_to(
        [ModelUse(**row, requests=1, cost=cost or 0, unknown_costs=int(cost is None), **amounts) for row in rows], KEY
    )


def count_call(call: ToolCall, **amounts: int) -> None:
    name = call.name if call.tool_id or call.definition_digest else ""
    add_to([ToolUse(**row, **amounts) for row in rows_of(call.created_at.date(), name, call.user_id)], KEY)


def note_use(conversation: Conversation, messages: Collection[Message], calls: Collection[ToolCall]) -> None:
    """Moves the conversation's last use up to the latest event in these rows. Call it under the conversation's lock.

    The times come from the rows, so showing an old branch again, or judging a waiting call anew, is no use.
    """
    times = [time for each in messages for time in (each.created_at, each.rated_at)]
    for call in calls:
        times += [call.started_at, call.finished_at, call.settled_at]
        if not (call.started_at or call.finished_at):  # otherwise its decisions are earlier
            times += call.approvals.values_list("created_at", flat=True)
    if latest := max(filter(None, times), default=None):
        row = LastUse.objects.filter(conversation=conversation)
        if not row.update(at=Greatest("at", Value(latest))):
            LastUse.objects.create(conversation=conversation, at=latest)


def rows_of(day: date, name: str, user_id: int) -> list[dict[str, object]]:
    periods = {False: day, True: day.replace(day=1)}
    return [{"monthly": monthly, "day": first, "name": name, "user_id": user_id} for monthly, first in periods.items()]


def outcome_of(call: ToolCall) -> dict[str, int]:
    amounts = {call.status: 1} if call.status in COUNTED else {}
    if call.started_at and call.finished_at:
        amounts |= {"ran": 1, "run_ms": milliseconds(call.started_at, call.finished_at)}
    return amounts


def milliseconds(start: datetime, end: datetime) -> int:
    """Two nodes' clocks may have given the two."""
    return max(0, round((end - start).total_seconds() * 1000))
