"""What a rule would have done to recent real calls."""

import json
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import accumulate

from django.utils import timezone

from agents.policy import Verdict
from agents.rules.totals import NOTHING, Sums, sums_of
from chatapp.audit.versions import current_config
from chatapp.calls.judging.facts import policy_of
from chatapp.calls.judging.policies import Circumstances, rules_of
from chatapp.calls.judging.totals import EVERYONE, Started, started_calls
from chatapp.calls.models import ToolCall
from chatapp.permissions.models import Rule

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
    config = current_config()
    stored = rules_of(config, rule.tool_id)
    proposed = [each for each in stored if each.pk != rule.pk] + ([rule] if rule.enabled else [])
    if {essence(each) for each in stored} == {essence(each) for each in proposed}:
        return Preview(0, [])
    recent = ToolCall.objects.filter(tool=rule.tool_id, created_at__gt=timezone.now() - RECENT).exclude(
        destination=None
    )
    calls = list(
        recent.select_related("batch", "user")
        .defer("result", "batch__context", "batch__earlier_context")
        .order_by("-created_at")[:MAX_CALLS]
    )
    if not calls:
        return Preview(0, [])
    window = max(each.window for each in [*stored, rule])
    history, changed = History(started_calls(rule.tool_id, calls[-1].created_at - window) if window else []), []
    for call in calls:
        if policy := policy_of(config, call.user_id, rule.tool_id):
            earlier = partial(history.before, call.started_at or call.created_at, call.user_id)
            circumstances = Circumstances(earlier, untrusted_source=call.batch.untrusted_source, preview=call.preview)
            before, after = (
                replace(policy, rules=rules).weigh(json.loads(call.arguments), circumstances)
                for rules in (stored, proposed)
            )
            if (before.level, before.quorums) != (after.level, after.quorums):
                changed.append(Changed(call, before, after))
    return Preview(len(calls), changed)


class History:
    """The totals as they were at any time, for rules that may have no stored series."""

    def __init__(self, calls: list[Started]) -> None:
        self.calls = calls[::-1]
        self.series: dict[tuple[str, int], tuple[list[datetime], list[Sums]]] = {}

    def before(self, at: datetime, user_id: int, path: str, window: timedelta, *, everyone: bool) -> Sums:
        if (key := (path, EVERYONE if everyone else user_id)) not in self.series:
            calls = [call for call in self.calls if everyone or call.user_id == user_id]
            running = accumulate((sums_of([call.arguments], path) for call in calls), Sums.plus, initial=NOTHING)
            self.series[key] = [call.at for call in calls], list(running)
        times, sums = self.series[key]
        return sums[bisect_left(times, at)].minus(sums[bisect_right(times, at - window)])


def essence(rule: Rule) -> tuple[object, ...]:
    return rule.when, rule.level, rule.approvers_id, rule.signatures, rule.passkey
