"""What a rule would have done to recent real calls."""

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import accumulate

from django.utils import timezone

from agents.policy import Verdict
from agents.rules.totals import NOTHING, Sums, Whose, sums_of
from chatapp.audit.changesets import Changeset
from chatapp.audit.versions import current_config
from chatapp.calls.judging.policies import Circumstances, policy_for
from chatapp.calls.judging.totals import Started, Summed, owner_for, started_calls
from chatapp.calls.loading import CONTEXT
from chatapp.calls.models import ToolCall
from chatapp.catalog import cached
from chatapp.permissions import coverage
from chatapp.permissions.models import NamedList, Rule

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
    """Judges each call without the rule as it now is, and with it: under today's permissions, at that call's time."""
    config = current_config()
    stored = next((each for own in coverage.enabled_rules(config).values() for each in own if each.pk == rule.pk), None)
    if (essence(stored) if stored else None) == (essence(rule) if rule.enabled else None):
        return Preview(0, [])
    tools = {
        pk: tool for pk, tool in cached.tools(config).items() if rule.covers(tool) or (stored and stored.covers(tool))
    }
    recent = ToolCall.objects.filter(tool__in=tools, created_at__gt=timezone.now() - RECENT).exclude(destination=None)
    contexts = (f"{batch}__{name}" for batch in ("batch", "batch__root") for name in CONTEXT)
    recent = recent.select_related("batch__root", "user").defer("result", *contexts)
    calls, changed = list(recent.order_by("-created_at")[:MAX_CALLS]), []
    lists = {
        **coverage.lists(config),
        **{each.name: each.as_items() for each in (rule.changeset or Changeset()).rows(NamedList)},
    }
    for tool in (tools[pk] for pk in {call.tool_id for call in calls} if pk):
        before = coverage.rules_for(config, tool)
        after = [each for each in before if each.rule.pk != rule.pk]
        after += coverage.fitted([rule], tool, lists) if rule.enabled and rule.covers(tool) else []
        window = max((each.rule.window for each in [*before, *after]), default=timedelta())
        history = History(tool.pk, started_calls(tool.pk, calls[-1].created_at - window) if window else [])
        for call in (call for call in calls if call.tool_id == tool.pk):
            at, policy = call.started_at or call.created_at, policy_for(config, call.user_id, tool)
            earlier = partial(history.before, at, call.user_id)
            circumstances = Circumstances(
                earlier,
                untrusted_source=call.batch.untrusted_source,
                is_undo=call.undoes_id is not None,
                origin=(call.batch.root or call.batch).origin_in_rules,
                preview=call.preview,
                now=at,
            )
            old, new = (
                replace(policy, rules=rules, lists=lists).weigh(json.loads(call.arguments), circumstances)
                for rules in (before, after)
            )
            if (old.level, old.quorums) != (new.level, new.quorums):
                changed.append(Changed(call, old, new))
    return Preview(len(calls), sorted(changed, key=lambda each: each.call.created_at, reverse=True))


class History:
    """A tool's totals as they were at any time, for rules that may have no stored series."""

    def __init__(self, tool_id: int, calls: list[Started]) -> None:
        self.tool_id, self.calls = tool_id, calls[::-1]
        self.owned: dict[Summed, dict[int, list[Started]]] = {}
        self.series: dict[tuple[Summed, int], tuple[list[datetime], list[Sums]]] = {}

    def before(self, at: datetime, user_id: int, path: str, window: timedelta, whose: Whose) -> Sums:
        summed = Summed(self.tool_id, path, whose.everyone, whose.key)
        if summed not in self.owned:
            self.owned[summed] = defaultdict(list)
            for call in self.calls:
                self.owned[summed][summed.owner_of(call.user_id, call.arguments)].append(call)
        if (key := (summed, owner_for(whose, user_id))) not in self.series:
            calls = self.owned[summed][key[1]]
            running = accumulate((sums_of([call.arguments], path) for call in calls), Sums.plus, initial=NOTHING)
            self.series[key] = [call.at for call in calls], list(running)
        times, sums = self.series[key]
        return sums[bisect_left(times, at)].minus(sums[bisect_right(times, at - window)])


def essence(rule: Rule) -> tuple[object, ...]:
    """The parts of a rule that can change a verdict."""
    covered = (rule.tool_id, rule.toolset_id, rule.only)
    return *covered, rule.when, rule.level, rule.approvers_id, rule.signatures, rule.passkey
