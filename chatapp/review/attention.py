"""What a reviewer should look at. Marking a conversation as reviewed takes its items off, except an `unknown` call."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db.models import Count, Max, Q
from django.utils import timezone

from chatapp.calls.models import CallStatus, ToolCall
from chatapp.conversations.models import Message
from chatapp.review.access import Viewer
from chatapp.review.call_details import NOT_A_PREVIEW
from chatapp.review.findings import AWAITS_SETTLING
from chatapp.review.lists import rows
from chatapp.review.lists.kinds import LISTS
from chatapp.review.models import is_unreviewed
from chatapp.review.unreadable import as_text, time_in

RECENT = timedelta(days=30)
REPEATED = 3
SHOWN = 20


def first_day() -> date:
    """The first day that counts as recent, in UTC.

    It is a whole day, so that a list's filter can give the same rows.
    """
    return timezone.now().date() - RECENT


def gather(viewer: Viewer) -> dict[str, dict[str, Any]]:
    """What needs attention: for each kind, how many there are, and the latest."""
    viewer.note("review.searched", "attention")
    since = datetime.combine(first_day(), time(), UTC)
    calls = ToolCall.objects.filter(Q(user__in=viewer.users) if viewer.limited else Q()).order_by("-created_at")
    recent = calls.filter(NOT_A_PREVIEW, is_unreviewed("finished_at"), created_at__gte=since)
    disliked = Message.objects.filter(is_unreviewed("rated_at"), rating=-1, rated_at__gte=since).order_by("-rated_at")
    return {
        "unknown": of_calls(calls.filter(AWAITS_SETTLING)),
        "blocked": of_calls(recent.filter(status=CallStatus.BLOCKED)),
        "denials": of_denials(recent.filter(status=CallStatus.DENIED)),
        "thumbs_down": of_replies(disliked.filter(conversation__user__in=viewer.users) if viewer.limited else disliked),
    }


def of_calls(calls: Any) -> dict[str, Any]:
    return {"count": calls.count(), "items": LISTS["tool-calls"].rows(list(calls.values_list("pk", flat=True)[:SHOWN]))}


def of_denials(calls: Any) -> dict[str, Any]:
    counted = calls.values("user__username", "name").annotate(count=Count("pk"), last=as_text(Max("created_at")))
    repeated = counted.filter(count__gte=REPEATED).order_by("-last")
    items = [
        {"user": each["user__username"], "tool": each["name"], "count": each["count"], "last": time_in(each["last"])}
        for each in repeated[:SHOWN]
    ]
    return {"count": repeated.count(), "items": items}


def of_replies(messages: Any) -> dict[str, Any]:
    latest = Message.objects.filter(pk__in=list(messages.values_list("pk", flat=True)[:SHOWN])).order_by("-rated_at")
    columns = ("conversation", "conversation__title", "conversation__user__username", "pk", "model", "comment")
    names = ("conversation", "title", "user", "message", "model", "comment")
    items: list[rows.Row] = [
        dict(zip(names, values, strict=True), at=time_in(at))
        for *values, at in latest.values_list(*columns, as_text("rated_at"))
    ]
    return {"count": messages.count(), "items": items}
