"""What a rule would have done to recent real calls."""

import json
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from agents.policy import Verdict
from chatapp.conversations.models import ToolCall
from chatapp.permissions.models import Rule
from chatapp.turns.judging import Circumstances, Judge, rules_of, started_calls

RECENT = timedelta(days=30)
MAX_CALLS = 500


@dataclass(frozen=True)
class Changed:
    call: ToolCall
    before: Verdict
    after: Verdict


@dataclass(frozen=True)
class Preview:
    calls: int
    changed: list[Changed]


def preview(rule: Rule) -> Preview:
    """Judges each call without the rule as it now is, and with it: under today's permissions, and that day's totals."""
    stored = rules_of(rule.tool)
    proposed = [each for each in stored if each.pk != rule.pk] + ([rule] if rule.enabled else [])
    if {essence(each) for each in stored} == {essence(each) for each in proposed}:
        return Preview(0, [])
    since = timezone.now() - RECENT
    recent = ToolCall.objects.filter(tool=rule.tool, message__created_at__gt=since).exclude(destination=None)
    calls = list(
        recent.select_related("message", "conversation__user")
        .defer("result")
        .order_by("-message__created_at")[:MAX_CALLS]
    )
    if not calls:
        return Preview(0, [])
    window = max(each.window for each in [*stored, rule])
    history = started_calls(rule.tool, calls[-1].message.created_at - window, None) if window else []
    judges: dict[int, Judge] = {}
    changed = []
    for call in calls:
        user, at = call.conversation.user, call.started_at or call.message.created_at
        judge = judges.setdefault(user.pk, Judge(user, rule.tool, []))
        earlier = [each for each in history if each.at < at]
        judge.now, judge.started = at, {True: earlier, False: [each for each in earlier if each.user_id == user.pk]}
        circumstances = Circumstances(untrusted_source=call.message.untrusted_source)
        verdicts = []
        for judge.rules in (stored, proposed):
            verdicts.append(judge.weigh(json.loads(call.arguments), circumstances))
        if len({(verdict.level, verdict.approvers) for verdict in verdicts}) > 1:
            changed.append(Changed(call, *verdicts))
    return Preview(len(calls), changed)


def essence(rule: Rule) -> tuple[str, str, int | None]:
    return rule.when, rule.level, rule.approvers_id
