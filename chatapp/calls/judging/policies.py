"""All that the configuration says of one user's calls of one tool. The gate, the tester and a rule's preview use it."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from agents import rules, tools
from agents.policy import Case, Grant, Level, RuleResult, Verdict, judge, permission_verdict
from agents.rules.totals import Earlier
from agents.signatures import assign
from agents.tools import base
from agents.tools.arguments import digest
from agents.tools.base import Arguments
from agents.tools.destinations import names_destination
from agents.tools.schema import Schema
from agents.tools.validation import validate
from agents.wording import Phrase, joined
from chatapp.audit.versions import Config, once_a_version
from chatapp.calls.models import StandingApproval
from chatapp.catalog import cached
from chatapp.catalog.connections import lacks_connection
from chatapp.catalog.models import Tool
from chatapp.catalog.runnable import runnable
from chatapp.db.queries import prepared
from chatapp.permissions.access import grants_for, obstacle_to
from chatapp.permissions.models import Rule, misfit

MISFIT = rules.Evaluation(True, "it does not fit the tool's parameters")


@dataclass(frozen=True)
class Circumstances:
    """What matters to a verdict, apart from the configuration and the arguments."""

    earlier: Earlier
    conversation_id: UUID | None = None
    untrusted_source: str = ""
    twin_started: bool = False
    twin_ahead: bool = False


@dataclass(frozen=True)
class ToolPolicy:
    user_id: int
    person: tools.User
    tool: Tool
    schema: Schema
    definition_digest: str
    grants: Sequence[Grant]
    refusal: Verdict | None  # it needs no look at the arguments, whose faults would give away the tool's schema
    rules: Sequence[Rule]
    signers: Mapping[str, frozenset[int]]  # for each group that may be asked, the people who could sign for it
    standing: Sequence[StandingApproval]
    unconnected: bool  # the user has yet to sign in at the tool's service

    @cached_property
    def digest(self) -> str:
        """It changes with anything that a waiting call's card shows or depends on."""
        tool, signers = self.tool, {group: sorted(people) for group, people in self.signers.items()}
        parts = [
            *(self.user_id, self.person, self.grants, self.refusal, self.unconnected, self.definition_digest, signers),
            *(tool.pk, tool.label, tool.trusted, tool.open_destination, tool.takes_standing),
            [(rule.name, rule.when, rule.level, rule.approvers_id, rule.approvers_name) for rule in self.rules],
            [each.pk for each in self.standing],
        ]
        return digest(repr(parts))

    @cached_property
    def runnable(self) -> base.Tool:
        """Raises InvalidArguments."""
        return runnable(self.tool, self.person)

    @cached_property
    def misfits(self) -> list[bool]:
        schema = json.dumps(self.schema)
        return [bool(misfit(rule.when, schema)) for rule in self.rules]

    def verdict(self, arguments: Arguments, circumstances: Circumstances) -> Verdict:
        """Raises InvalidArguments."""
        if self.refusal:
            return self.refusal
        validate(arguments, self.schema)
        self.runnable.destination(arguments)
        verdict = self.weigh(arguments, circumstances, standing=self.has_standing(arguments, circumstances))
        if lack := self.lack_of_signers(verdict.approvers):
            return Verdict(Level.DENY, joined([verdict.reason, lack]), steps=verdict.steps)
        return verdict

    def weigh(self, arguments: Arguments, circumstances: Circumstances, *, standing: bool = False) -> Verdict:
        """The verdict on arguments that are known to be valid."""
        results = []
        for rule, is_misfit in zip(self.rules, self.misfits, strict=True):
            found = (
                MISFIT
                if is_misfit
                else rules.evaluate(rule.when, arguments, self.schema, self.person, circumstances.earlier)
            )
            level, approvers = Level(rule.level), rule.approvers_name
            results.append(RuleResult(rule.name, level, approvers, found.matched, found.error, found.figures))
        return judge(
            Case(
                self.grants,
                self.tool.only_reads,
                circumstances.untrusted_source,
                circumstances.twin_started,
                circumstances.twin_ahead,
                picks_destination=bool(circumstances.untrusted_source)  # only then does it matter
                and (self.tool.open_destination or names_destination(arguments, self.schema)),
                standing=standing,
                rules=results,
            )
        )

    def has_standing(self, arguments: Arguments, circumstances: Circumstances) -> bool:
        return any(
            each.conversation_id in (None, circumstances.conversation_id)
            and each.arguments_digest in ("", digest(arguments))
            and each.expires_at > timezone.now()
            for each in self.standing
        )

    def lack_of_signers(self, groups: Collection[str]) -> Phrase | None:
        for group in sorted(name for name in groups if not self.signers[name]):
            return Phrase(
                "But “%(group)s” has nobody else who could sign. An administrator can add someone.", group=group
            )
        if len(assign({name: self.signers[name] for name in groups})) < len(groups):
            return Phrase(
                "But each group needs a different person, and there are too few. An administrator can add someone."
            )
        return None


@once_a_version
def policy_for(config: Config, user_id: int, tool: Tool) -> ToolPolicy:
    """`tool` is one of `cached.tools`."""
    user, definition = cached.user(config, user_id), cached.definition_digest(config, tool)
    grants, tool_rules = grants_for(config, user_id).get(tool.pk, []), rules_of(config, tool.pk)
    refusal = None
    if (permitted := permission_verdict(grants)).level is Level.DENY:
        obstacle = obstacle_to(user, tool)
        refusal = Verdict(Level.DENY, obstacle) if obstacle else permitted
    groups = {grant.approvers for grant in grants} | {rule.approvers_name for rule in tool_rules}
    return ToolPolicy(
        user_id=user_id,
        person=cached.person(config, user_id),
        tool=tool,
        schema=cached.spec(config, tool).parameters,
        definition_digest=definition,
        grants=grants,
        refusal=refusal,
        rules=tool_rules,
        signers={name: signers(config, name, user_id) for name in sorted(groups - {""})},
        standing=stored_standing(user_id, tool.pk, definition) if tool.takes_standing else [],
        unconnected=lacks_connection(tool.toolset, user.username),
    )


@once_a_version
def signers(config: Config, group_name: str, requester_id: int) -> frozenset[int]:
    """The people who could sign for a group."""
    members = cached.active_members(config, group_name)
    return members - {requester_id} if requester_id in members else members


@once_a_version
def rules_of(config: Config, tool_id: int) -> list[Rule]:
    return list(Rule.objects.filter(tool=tool_id, enabled=True).select_related("approvers"))


@prepared
def stored_standing(user_id: int, tool_id: int, definition_digest: str) -> QuerySet[StandingApproval]:
    rows = StandingApproval.objects.filter(user=user_id, tool=tool_id, definition_digest=definition_digest)
    return rows.defer("arguments")
