"""Gathers the facts about a call, for `agents.policy`. The gate, the tester and a rule's preview all use it."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone

from agents import rules, tools
from agents.policy import Facts, Grant, Level, RuleResult, Verdict, judge, permission_verdict
from agents.signatures import assign
from agents.tools import base
from agents.tools.arguments import digest
from agents.tools.base import Arguments
from agents.tools.destinations import names_destination
from agents.tools.validation import validate
from agents.wording import Phrase, joined
from chatapp.accounts.models import Group, User
from chatapp.catalog.models import Tool
from chatapp.catalog.runnable import runnable
from chatapp.conversations.models import CallStatus, Conversation, Settlement, StandingApproval, ToolCall
from chatapp.permissions.access import grants_for, obstacle_to
from chatapp.permissions.models import Rule, misfit

COUNTED = Q(status__in=[CallStatus.RUNNING, CallStatus.SUCCEEDED, CallStatus.UNKNOWN]) | Q(partial=True)
MISFIT = rules.Evaluation(True, "it does not fit the tool's parameters")


class Started(NamedTuple):
    at: datetime
    user_id: int
    arguments: Arguments


@dataclass(frozen=True)
class Circumstances:
    conversation: Conversation | None = None
    untrusted_source: str = ""
    twin_started: bool = False
    twin_ahead: bool = False


def rules_of(tool: Tool) -> list[Rule]:
    return list(Rule.objects.filter(tool=tool, enabled=True).select_related("approvers"))


def started_calls(tool: Tool, since: datetime, user: User | None) -> list[Started]:
    """Those that count towards a total: the ones that took effect, or may have."""
    calls = ToolCall.objects.filter(COUNTED, tool=tool, started_at__gt=since).order_by()
    calls = calls.exclude(settlement=Settlement.NOT_DONE)
    rows = (calls.filter(user=user) if user else calls).values_list("started_at", "user", "arguments")
    return [Started(at, user_id, json.loads(arguments)) for at, user_id, arguments in rows if at]


def as_tool_user(user: User) -> tools.User:
    return tools.User(user.username, user.name, user.email, tuple(user.groups.values_list("name", flat=True)))


def standing_approvals(user: User) -> QuerySet[StandingApproval]:
    return StandingApproval.objects.filter(user=user, expires_at__gt=timezone.now())


def signers(group: Group, requester: User) -> QuerySet[User]:
    return group.members.filter(is_active=True).exclude(pk=requester.pk)


def candidates(groups: Collection[str], requester: User) -> dict[str, set[int]]:
    """For each of the groups, by name, the people who could sign for it."""
    found: dict[str, set[int]] = {name: set() for name in groups}
    people = User.objects.filter(groups__name__in=groups, is_active=True).exclude(pk=requester.pk)
    for name, person in people.values_list("groups__name", "pk").order_by():
        found[name].add(person)
    return found


def lack_of_signers(groups: Collection[str], requester: User) -> Phrase | None:
    people = candidates(groups, requester)
    for group in sorted(name for name in people if not people[name]):
        return Phrase("But “%(group)s” has nobody else who could sign. An administrator can add someone.", group=group)
    if len(assign(people)) < len(groups):
        return Phrase(
            "But each group needs a different person, and there are too few. An administrator can add someone."
        )
    return None


@dataclass
class Judge:
    """For one user and one tool. However many rules there are, each kind of fact takes one query."""

    user: User
    tool: Tool
    rules: list[Rule]
    now: datetime = field(default_factory=timezone.now)
    started: dict[bool, list[Started]] = field(default_factory=dict)  # by whether they are everyone's

    @cached_property
    def grants(self) -> list[Grant]:
        return grants_for(self.user, self.tool)

    @cached_property
    def schema_text(self) -> str:
        return json.dumps(self.tool.schema)

    @cached_property
    def person(self) -> tools.User:
        return as_tool_user(self.user)

    @cached_property
    def runnable(self) -> base.Tool:
        return runnable(self.tool, self.person)

    def refusal(self) -> Verdict | None:
        """What needs no look at the arguments, whose faults would give away the tool's schema."""
        if (permitted := permission_verdict(self.grants)).level is not Level.DENY:
            return None
        obstacle = obstacle_to(self.user, self.tool)
        return Verdict(Level.DENY, obstacle) if obstacle else permitted

    def verdict(self, arguments: Arguments, circumstances: Circumstances) -> Verdict:
        """Raises InvalidArguments."""
        if refusal := self.refusal():
            return refusal
        validate(arguments, self.tool.schema)
        self.runnable.destination(arguments)
        verdict = self.weigh(arguments, circumstances, standing=self.has_standing(arguments, circumstances))
        if lack := lack_of_signers(verdict.approvers, self.user):
            return Verdict(Level.DENY, joined([verdict.reason, lack]), steps=verdict.steps)
        return verdict

    def weigh(self, arguments: Arguments, circumstances: Circumstances, *, standing: bool = False) -> Verdict:
        return judge(
            Facts(
                self.grants,
                self.tool.only_reads,
                circumstances.untrusted_source,
                circumstances.twin_started,
                circumstances.twin_ahead,
                picks_destination=self.tool.open_destination or names_destination(arguments, self.tool.schema),
                standing=standing,
                rules=[self.result_of(rule, arguments) for rule in self.rules],
            )
        )

    def has_standing(self, arguments: Arguments, circumstances: Circumstances) -> bool:
        fitting = standing_approvals(self.user).filter(
            Q(conversation=None) | Q(conversation=circumstances.conversation),
            tool=self.tool,
            definition_digest=self.tool.definition_digest,
            arguments_digest__in=["", digest(arguments)],
        )
        return self.tool.takes_standing and fitting.exists()

    def result_of(self, rule: Rule, arguments: Arguments) -> RuleResult:
        found = (
            MISFIT
            if misfit(rule.when, self.schema_text)
            else rules.evaluate(rule.when, arguments, self.tool.schema, self.person, self.earlier)
        )
        return RuleResult(rule.name, Level(rule.level), rule.approvers_name, found.matched, found.error, found.figures)

    def earlier(self, window: timedelta, *, everyone: bool) -> list[dict[str, Any]]:
        if everyone not in self.started:
            since = self.now - max(rule.window for rule in self.rules)
            self.started[everyone] = started_calls(self.tool, since, None if everyone else self.user)
        since = self.now - window
        return [call.arguments for call in self.started[everyone] if call.at > since]
