"""Compares what the permissions come to, before and after, for everyone, for each group and for each user."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from django.utils.translation import gettext as _

from agents.policy import Grant, Level, permission_verdict
from chatapp.accounts.models import Group, User
from chatapp.audit.changesets import Changeset
from chatapp.catalog.models import Tool
from chatapp.config.errors import some
from chatapp.config.loosening.findings import Finding
from chatapp.permissions.models import Permission

Subject = tuple[str, str]  # the name of a user or of a group
Subjects = frozenset[Subject]  # all whose permissions hold for someone
EVERYONE: Subject = ("", "")


class Outcome(NamedTuple):
    level: Level
    approvers: tuple[str, ...]

    def is_looser_than(self, old: "Outcome") -> bool:
        return self.level.rank < old.level.rank or (
            self.level is old.level and bool({*old.approvers} - {*self.approvers})
        )

    def __str__(self) -> str:
        return f"{self.level} ({', '.join(self.approvers)})" if self.approvers else self.level


Gain = tuple[str, Outcome, Outcome]  # a tool's name, and what the permissions say of it before and after


class Grants:
    """As `permissions.access` gives them, but of rows that need not be stored, and of tools that are turned off too."""

    def __init__(self, rows: Changeset) -> None:
        self.rows, self.outcomes = rows, dict[tuple[Grant, ...], Outcome]()
        self.by_subject: dict[Subject, dict[str, list[Grant]]] = {}
        tools = [tool for tool in rows.rows(Tool) if tool.pk or not tool.is_new]
        for each in sorted(rows.rows(Permission), key=lambda each: each.grant().breadth):
            if each.expired:
                continue
            grant = each.grant()
            given = self.by_subject.setdefault((grant.user, grant.group), {})
            for tool in [each.tool] if each.tool else filter(each.covers, tools):
                if grant.counts_beside(given.get(tool.name, ())):
                    given.setdefault(tool.name, []).append(grant)

    def of(self, subject: Subject) -> dict[str, list[Grant]]:
        return self.by_subject.get(subject, {})

    def outcome(self, subjects: Subjects, tool: str) -> Outcome:
        if (grants := tuple(grant for each in subjects for grant in self.of(each).get(tool, ()))) not in self.outcomes:
            verdict = permission_verdict(grants)
            self.outcomes[grants] = Outcome(verdict.level, verdict.approvers)
        return self.outcomes[grants]

    def subjects_by_user(self) -> dict[str, Subjects]:
        return {
            user.username: frozenset(
                [
                    EVERYONE,
                    *[(user.username, "")] * ((user.username, "") in self.by_subject),
                    *(("", group.name) for group in self.rows.members(user, "groups")),
                ]
            )
            for user in self.rows.rows(User)
        }


def looser_grants(stored: Changeset, planned: Changeset) -> Iterator[Finding]:
    """A gain is told once, of the widest subject that has it."""
    old, new = Grants(stored), Grants(planned)
    changed = {
        each: {tool for tool in {*old.of(each), *new.of(each)} if old.of(each).get(tool) != new.of(each).get(tool)}
        for each in {*old.by_subject, *new.by_subject}
    }
    remaining, told = {tool.name for tool in planned.rows(Tool)}, defaultdict[Subject, set[Gain]](set)

    def gains(before: Subjects, after: Subjects) -> set[Gain]:
        tools = {tool for each in before & after for tool in changed.get(each, ())}
        tools |= {tool for each in before ^ after for tool in (*old.of(each), *new.of(each))}
        compared = ((tool, old.outcome(before, tool), new.outcome(after, tool)) for tool in tools & remaining)
        found = {(tool, was, now) for tool, was, now in compared if now.is_looser_than(was)}
        return found.difference(*(told[each] for each in before & after))

    for subject in [EVERYONE, *(("", group.name) for group in planned.rows(Group))]:
        told[subject] = gains(subjects := frozenset([EVERYONE, subject]), subjects)
        yield from findings(_("group %(name)s") % {"name": subject[1]} if subject[1] else _("everyone"), told[subject])

    earlier, later = old.subjects_by_user(), new.subjects_by_user()
    alike = defaultdict[tuple[Subjects, Subjects], list[str]](list)
    for name in sorted(user.username for user in planned.rows(User) if user.is_active):
        alike[earlier.get(name, frozenset([EVERYONE])), later[name]].append(name)
    for (before, after), names in alike.items():
        yield from findings(_("user %(name)s") % {"name": some(names)}, gains(before, after))


def findings(who: str, gains: set[Gain]) -> Iterator[Finding]:
    tools = defaultdict[tuple[Outcome, Outcome], list[str]](list)
    for tool, was, now in sorted(gains):
        tools[was, now].append(tool)
    for (was, now), names in tools.items():
        yield Finding(who, _("%(was)s becomes %(now)s for %(tools)s.") % {"was": was, "now": now, "tools": some(names)})
