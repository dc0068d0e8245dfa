"""Keeps the reports' sums, in the transaction of what they count."""

from collections import Counter, defaultdict
from datetime import date
from typing import Any

from django.dispatch import receiver
from django.utils import timezone

from chatapp.calls.models import OPEN, CallStatus, ToolCall
from chatapp.calls.models.calls import NEW, milliseconds
from chatapp.calls.transitions import Saved, calls_saved
from chatapp.db.rows import add_to
from chatapp.permissions.budgets import Charge, charged
from chatapp.usage.models import KEY, ModelUse, ToolUse

COUNTED = [CallStatus.DENIED, CallStatus.BLOCKED, CallStatus.INVALID, CallStatus.FAILED, CallStatus.UNKNOWN]


@receiver(charged)
def count_request(charge: Charge, **_: Any) -> None:
    amounts = {"requests": 1, "cost": charge.cost or 0, "unknown_costs": int(charge.cost is None), **charge.counts}
    add_to([ModelUse(**row, **amounts) for row in rows_of(timezone.now().date(), charge.name, charge.user_id)], KEY)


@receiver(calls_saved)
def count_calls(saved: Saved, **_: Any) -> None:
    sums = defaultdict[tuple[date, str, int], Counter[str]](Counter)

    def count(call: ToolCall, **amounts: int) -> None:
        name = call.name if call.tool_id or call.definition_digest else ""
        sums[call.created_at.date(), name, call.user_id].update(amounts)

    for call, previous, status in saved.moves:
        if call.preview_of_id:
            is_unsuccessful = status not in (*OPEN, CallStatus.SUCCEEDED)
            if previous == NEW or is_unsuccessful:
                count(call, previews=int(previous == NEW), unsuccessful_previews=int(is_unsuccessful))
            continue
        if previous == NEW:
            count(call, calls=1, client_calls=int(bool(call.credential)))
        if status in COUNTED:
            count(call, **{status.value: 1})
        if status == call.status and call.started_at and call.finished_at:
            count(call, ran=1, run_ms=milliseconds(call.started_at, call.finished_at))
    for approval in saved.approvals:
        if approval.stage == "user":
            count(approval.call, approvals=1, approval_ms=approval.waited_ms)
        else:
            count(approval.call, signatures=1, signature_ms=approval.waited_ms)
    add_to([ToolUse(**row, **amounts) for key, amounts in sums.items() for row in rows_of(*key)], KEY)


def rows_of(day: date, name: str, user_id: int) -> list[dict[str, Any]]:
    periods = {False: day, True: day.replace(day=1)}
    return [{"monthly": monthly, "day": first, "name": name, "user_id": user_id} for monthly, first in periods.items()]
