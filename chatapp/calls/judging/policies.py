"""All that the configuration says of one user's calls of one tool. The gate, the tester and a rule's preview use it."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from agents import rules, tools
from agents.policy import Case, Grant, Level, Quorum, RuleResult, Verdict, judge, permission_verdict
from agents.provenance import Trace
from agents.rules.links import InvalidLink, Link
from agents.rules.lists import Lists
from agents.rules.totals import Earlier
from agents.signatures import assign, seats_of
from agents.tools import base
from agents.tools.arguments import digest
from agents.tools.base import Arguments
from agents.tools.schemas.destinations import names_destination
from agents.tools.schemas.schema import Schema
from agents.tools.schemas.validation import validate
from agents.wording import Phrase, joined
from chatapp.audit.versions import Config, once_a_version
from chatapp.calls.judging.signers import allowed_delegates, members_who_can_sign
from chatapp.calls.models import Origin, Preview, StandingApproval
from chatapp.catalog import cached
from chatapp.catalog.connections import lacks_connection
from chatapp.catalog.models import Tool
from chatapp.catalog.runnable import runnable
from chatapp.db.queries import prepared
from chatapp.permissions import coverage
from chatapp.permissions.access import grants_for, obstacle_to
from chatapp.permissions.coverage import FittedRule

MISFIT = rules.Evaluation(True, Phrase("it does not fit the tool's parameters"))


@dataclass(frozen=True)
class Circumstances:
    """What matters to a verdict, apart from the configuration and the arguments."""

    earlier: Earlier
    conversation_id: UUID | None = None
    untrusted_source: str = ""
    twin_started: bool = False
    twin_ahead: bool = False
    twin_waiting: bool = False
    repeated_at: datetime | None = None  # when an identical call last started anywhere, within a day
    traces: Sequence[Trace] = ()
    is_undo: bool = False
    origin: str = "chat"
    takes_standing: bool = True  # the user's standing approvals count
    now: datetime | None = None  # with None, the present
    preview: Preview | None = None
    lacks_preview: bool = False  # it is yet to be taken, so the rules that read it are left for then


@dataclass(frozen=True)
class ToolPolicy:
    user_id: int
    person: tools.User
    tool: Tool
    preview_tool_id: int | None
    schema: Schema
    definition_digest: str
    grants: Sequence[Grant]
    refusal: Verdict | None  # it needs no look at the arguments, whose faults would give away the tool's schema
    lists: Lists  # those that its rules read
    rules: Sequence[FittedRule]
    signers: Mapping[str, frozenset[int]]  # for each group that may be asked, the people who could sign for it
    delegates: Mapping[str, frozenset[int]]  # and those who may stand in for them
    standing: Sequence[StandingApproval]
    unconnected: bool  # the user has yet to sign in at the tool's service

    @cached_property
    def digest(self) -> str:
        """It changes with anything that a waiting call's card shows or depends on."""
        tool = self.tool
        signers = {group: [sorted(people), sorted(self.delegates[group])] for group, people in self.signers.items()}
        parts = [
            *(self.user_id, self.person, self.grants, self.refusal, self.unconnected, self.definition_digest, signers),
            *(
                tool.pk,
                tool.label,
                tool.trusted,
                tool.open_destination,
                tool.takes_standing,
                tool.summary,
                self.preview,
                self.preview_tool_id,
            ),
            [(rule.name, rule.when, rule.level, rule.approvers_id, rule.approvers_name) for rule, _fit in self.rules],
            [(rule.signatures, rule.passkey, rule.message, fit) for rule, fit in self.rules],
            [(name, items.fingerprint) for name, items in sorted(self.lists.items())],
            [each.pk for each in self.standing],
        ]
        return digest(repr(parts))

    @cached_property
    def runnable(self) -> base.Tool:
        """Raises InvalidArguments."""
        return runnable(self.tool, self.person)

    @cached_property
    def preview(self) -> Link | None:
        return self.tool.link("preview")

    def preview_key(self, arguments: Arguments) -> str:
        """The same for all calls, of any tool, whose previews ask the same. It is empty if the tool has none."""
        if not (link := self.preview):
            return ""
        try:
            return digest([self.preview_tool_id, unordered(link.arguments_for({"args": arguments}))])
        except InvalidLink:
            return digest([self.preview_tool_id, link.arguments, arguments])

    def verdict(self, arguments: Arguments, circumstances: Circumstances) -> Verdict:
        """Raises InvalidArguments."""
        if self.refusal:
            return self.refusal
        validate(arguments, self.schema)
        self.runnable.destination(arguments)
        verdict = self.weigh(arguments, circumstances, standing=self.has_standing(arguments, circumstances))
        if lack := self.lack_of_signers(verdict.quorums):
            return Verdict(Level.DENY, joined([verdict.reason, lack]), steps=verdict.steps)
        return verdict

    def weigh(self, arguments: Arguments, circumstances: Circumstances, *, standing: bool = False) -> Verdict:
        """The verdict on arguments that are known to be valid."""
        results, preview = [], None if circumstances.lacks_preview else circumstances.preview
        facts, shown = rules.ToolFacts(self.tool.name, self.tool.only_reads), preview.value if preview else None
        setting = rules.Setting(facts, self.lists, circumstances.origin, circumstances.now, shown)
        for rule, (source, fault) in self.rules:
            if circumstances.lacks_preview and rules.reads_preview(source):
                continue
            found = (
                MISFIT
                if fault
                else rules.evaluate(source, arguments, self.schema, self.person, circumstances.earlier, setting)
            )
            outcome, signing = (found.matched, found.error, found.figures), (rule.signatures, rule.passkey)
            results.append(
                RuleResult(rule.name, Level(rule.level), rule.approvers_name, *outcome, *signing, rule.message)
            )
        from_client = circumstances.origin == Origin.CLIENT
        return judge(
            Case(
                self.grants,
                self.tool.only_reads,
                circumstances.untrusted_source,
                circumstances.twin_started,
                circumstances.twin_ahead,
                picks_destination=bool(circumstances.untrusted_source or from_client)  # only then does it matter
                and (self.tool.open_destination or names_destination(arguments, self.schema)),
                standing=standing,
                rules=results,
                twin_waiting=circumstances.twin_waiting,
                is_undo=circumstances.is_undo,
                preview_changed=bool(preview and preview.revision),
                repeats_elsewhere=circumstances.repeated_at is not None,
                traces=circumstances.traces,
                from_client=from_client,
            )
        )

    def has_standing(self, arguments: Arguments, circumstances: Circumstances) -> bool:
        return circumstances.takes_standing and any(
            each.conversation_id in (None, circumstances.conversation_id)
            and each.arguments_digest in ("", digest(arguments))
            and each.expires_at > timezone.now()
            for each in self.standing
        )

    def lack_of_signers(self, quorums: Sequence[Quorum], barred: Set[int] = frozenset()) -> Phrase | None:
        signers = {group: people - barred for group, people in self.signers.items()} if barred else self.signers
        for group in (each.group for each in quorums if not signers[each.group]):
            return Phrase(
                "But “%(group)s” has nobody else who could sign. An administrator can add someone.", group=group
            )
        seats = {seat: signers[seat.group] for seat in seats_of(quorums)}
        if len(assign(seats)) < len(seats):
            return Phrase(
                "But each signature needs a different person, and there are too few. An administrator can add someone."
            )
        return None


def unordered(value: object) -> object:
    """The value with each list sorted, since CEL goes through the keys of a map in any order."""
    if isinstance(value, dict):
        return {key: unordered(item) for key, item in value.items()}
    return sorted(map(unordered, value), key=digest) if isinstance(value, list) else value


@once_a_version
def policy_for(config: Config, user_id: int, tool: Tool) -> ToolPolicy:
    """`tool` is one of `cached.tools`."""
    user, definition = cached.user(config, user_id), cached.definition_digest(config, tool)
    grants, tool_rules = grants_for(config, user_id).get(tool.pk, []), coverage.rules_for(config, tool)
    refusal = None
    if (permitted := permission_verdict(grants)).level is Level.DENY:
        obstacle = obstacle_to(user, tool)
        refusal = Verdict(Level.DENY, obstacle) if obstacle else permitted
    groups = sorted(({grant.approvers for grant in grants} | {rule.approvers_name for rule, _fit in tool_rules}) - {""})
    return ToolPolicy(
        user_id=user_id,
        person=cached.person(config, user_id),
        tool=tool,
        preview_tool_id=cached.preview_tools(config).get(tool.pk),
        schema=cached.spec(config, tool).parameters,
        definition_digest=definition,
        grants=grants,
        refusal=refusal,
        rules=tool_rules,
        lists={
            name: items
            for name, items in coverage.lists(config).items()
            if any(name in rule.list_names for rule, _fit in tool_rules)
        },
        signers={name: members_who_can_sign(config, name, user_id) for name in groups},
        delegates={name: allowed_delegates(config, name) for name in groups},
        standing=stored_standing(user_id, tool.pk, definition) if tool.takes_standing else [],
        unconnected=lacks_connection(tool.toolset, user.username),
    )


@prepared
def stored_standing(user_id: int, tool_id: int, definition_digest: str) -> QuerySet[StandingApproval]:
    rows = StandingApproval.objects.filter(user=user_id, tool=tool_id, definition_digest=definition_digest)
    return rows.defer("arguments")
