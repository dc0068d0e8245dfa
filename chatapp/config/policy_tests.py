"""Runs a file's `[[tests]]` through the function that the gate uses, once the file is in a scratch database."""

from collections.abc import Iterator
from datetime import UTC, date

from django.utils import timezone
from django.utils.translation import gettext as _

from agents import rules
from agents.policy import Verdict
from agents.previews import Unshowable, shown_part
from agents.rules.totals import earlier_among
from agents.text import name_key
from agents.tools.arguments import InvalidArguments, parse_arguments
from agents.tools.base import Arguments
from agents.tools.schemas.validation import validate
from chatapp.accounts.models import User
from chatapp.audit.versions import current_config, new_version
from chatapp.calls.judging.facts import policy_of
from chatapp.calls.judging.policies import Circumstances, ToolPolicy
from chatapp.calls.models import CallStatus, Preview
from chatapp.catalog import cached
from chatapp.catalog.models import Toolset
from chatapp.common.phrases import say
from chatapp.config.cases import Case
from chatapp.config.schemas import needs_schemas
from chatapp.permissions.models import Permission


class Unrunnable(Exception):
    """The test itself is at fault. The message says how."""


class CaseRunner:
    """It changes the database, so it is only for a scratch one."""

    def __init__(self) -> None:
        self.users = {name.lower(): pk for name, pk in User.objects.values_list("username", "pk")}
        self.expiries = dict(Permission.objects.exclude(expires=None).values_list("pk", "expires"))
        self.expired: set[int] | None = None

    def failure(self, case: Case) -> list[str]:
        """The lines that say why the test fails. There are none if it passes."""
        try:
            policy = self.policy_for(case)
            verdict = verdict_on(case, policy)
        except Unrunnable as error:
            return [str(error)]
        if not (lines := list(mismatches(case, verdict, [step.rule for step in verdict.steps if step.rule]))):
            return []
        steps = [f"{say(step.words)}{f' [{step.level}]' if step.level else ''}" for step in verdict.steps]
        if policy.rules and policy.refusal:
            steps.append(_("So no rule was looked at."))
        lines += [f"{number}. {step}" for number, step in enumerate(steps, 1)]
        return [*lines, _("Verdict: %(level)s. %(reason)s") % {"level": verdict.level, "reason": say(verdict.reason)}]

    def policy_for(self, case: Case) -> ToolPolicy:
        if not (user_id := self.users.get(User.normalize_username(case.user).lower())):
            raise Unrunnable(_("The file has no user “%(name)s”. Add a table for them.") % {"name": case.user})
        self.expire_as_of((case.at or timezone.now()).astimezone(UTC).date())
        tool = cached.tools_by_name(config := current_config()).get(case.tool)
        if not (tool and (policy := policy_of(config, user_id, tool.pk))):
            raise Unrunnable(unknown_tool(case.tool))
        return policy

    def expire_as_of(self, day: date) -> None:
        """The gate asks the real clock which permissions are in force, so each is made to hold or not to."""
        if (expired := {pk for pk, expires in self.expiries.items() if expires and expires <= day}) != self.expired:
            Permission.objects.update(expires=None)
            Permission.objects.filter(pk__in=expired).update(expires=date.min)
            new_version()
            self.expired = expired


def unknown_tool(name: str) -> str:
    for toolset in Toolset.objects.all():
        if name.startswith(f"{toolset.name}_") and needs_schemas(toolset):
            words = _("The file does not describe “%(name)s”. Check its spelling, or add [%(table)s], as export does.")
            table = f"toolsets.{toolset.name}.schemas.{name.removeprefix(f'{toolset.name}_')}"
            return words % {"name": name, "table": table}
    return _("The file has no tool “%(name)s”. Check its spelling.") % {"name": name}


def verdict_on(case: Case, policy: ToolPolicy) -> Verdict:
    for rule, fit in () if case.at or policy.refusal else policy.rules:
        if not fit.fault and "now" in rules.parse(fit.source).names:
            words = _("The rule “%(rule)s” reads the clock. Give the test a time, such as at = 2027-03-01T10:00:00Z.")
            raise Unrunnable(words % {"rule": rule.name})
    arguments = valid(case.arguments, policy, "arguments")
    circumstances = Circumstances(
        earlier_among([valid(each, policy, f"earlier[{number}]") for number, each in enumerate(case.earlier, 1)]),
        untrusted_source=_("an example") if case.untrusted else "",
        origin=case.origin,
        now=case.at,
        preview=preview_of(case, policy),
    )
    try:
        return policy.verdict(arguments, circumstances)
    except InvalidArguments as error:
        raise Unrunnable(f"arguments: {say(error.phrase)}") from None


def valid(text: str, policy: ToolPolicy, key: str) -> Arguments:
    """Parses and checks a test's arguments. The gate would not, for a user who has no permission."""
    try:
        validate(arguments := parse_arguments(text), policy.schema)
    except InvalidArguments as error:
        raise Unrunnable(f"{key}: {say(error.phrase)}") from None
    return arguments


def preview_of(case: Case, policy: ToolPolicy) -> Preview | None:
    """Rules read only the fields that a card shows. With None, the preview counts as failed."""
    if case.preview is None:
        return None
    if (fields := policy.tool.previewed_fields) is None:
        raise Unrunnable("preview: " + _("This tool has no preview. Leave this out, or give it one."))
    try:
        return Preview(status=CallStatus.SUCCEEDED, result=shown_part(case.preview, fields))
    except Unshowable as error:
        raise Unrunnable(f"preview: {say(error.phrase)}") from None


def mismatches(case: Case, verdict: Verdict, matched: list[str]) -> Iterator[str]:
    def listed(names: list[str] | tuple[str, ...]) -> str:
        return ", ".join(f"“{name}”" for name in sorted(set(names))) or _("none")

    if verdict.level != case.expect:
        yield _("Expected %(expected)s, but got %(got)s.") % {"expected": case.expect, "got": verdict.level}
    if case.approvers is not None and set(map(name_key, case.approvers)) != set(map(name_key, verdict.approvers)):
        words = _("Groups that must sign: expected %(expected)s, but got %(got)s.")
        yield words % {"expected": listed(case.approvers), "got": listed(verdict.approvers)}
    if case.rules is not None and set(case.rules) != set(matched):
        words = _("Rules that match: expected %(expected)s, but got %(got)s.")
        yield words % {"expected": listed(case.rules), "got": listed(matched)}
