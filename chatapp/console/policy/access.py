"""Who can run a tool and who can sign for it, with each source. It is all read from what the gate reads."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from allauth.mfa.models import Authenticator
from django.utils.translation import gettext as _

from agents.policy import Grant, Level, Quorum, Verdict, permission_verdict
from chatapp.accounts.models import User
from chatapp.audit.versions import Config, once_a_version
from chatapp.calls.judging.signers import allowed_delegates, delegations_today
from chatapp.catalog import cached
from chatapp.catalog.models import Tool
from chatapp.common.phrases import say
from chatapp.permissions import coverage
from chatapp.permissions.access import Subject, grants_of, permissions_by_subject
from chatapp.permissions.models import Rule


class Demand(NamedTuple):
    """A permission's or a rule's call for signatures."""

    quorum: Quorum
    cause: Grant | Rule

    @property
    def source(self) -> str:
        if isinstance(self.cause, Rule):
            return _("The rule “%(name)s”, for %(tools)s.") % {"name": self.cause, "tools": self.cause.coverage}
        return say(permission_verdict([self.cause]).reason) or ""


class Signer(NamedTuple):
    user: User
    role: str  # in words: a member, or a delegate
    is_current: bool  # a delegate whom nobody has named for today is not
    has_passkey: bool

    def can_sign(self, quorum: Quorum) -> bool:
        return self.is_current and (self.has_passkey or not quorum.passkey)


@once_a_version
def active_users(config: Config) -> dict[int, User]:
    """The active users by id, in order of name."""
    return {user.pk: user for user in User.objects.filter(is_active=True).order_by("username")}


@once_a_version
def subjects_of_users(config: Config) -> dict[int, list[Subject]]:
    """Those through which each active user has permissions, as `grants_for` takes them. It is one query for all."""
    groups = defaultdict[int, list[Subject]](list)
    for user_id, group_id in User.groups.through.objects.values_list("user", "group"):
        groups[user_id].append((None, group_id))
    given = permissions_by_subject(config)
    every: dict[int, list[Subject]] = {pk: [(pk, None), *groups[pk], (None, None)] for pk in active_users(config)}
    return {pk: [subject for subject in subjects if subject in given] for pk, subjects in every.items()}


def verdicts_by_user(config: Config, tool: Tool) -> dict[User, Verdict]:
    """What the permissions alone say of the tool, for each active user whom any of them concerns."""
    verdict, users, found = cache(permission_verdict), active_users(config), dict[User, Verdict]()
    given = {each: own for each in permissions_by_subject(config) if (own := grants_of(config, each).get(tool.pk))}
    for pk, subjects in subjects_of_users(config).items():
        if not given.keys().isdisjoint(subjects):
            found[users[pk]] = verdict(tuple(grant for subject in subjects for grant in given.get(subject, ())))
    return found


@once_a_version
def signing_subjects(config: Config) -> list[Subject]:
    given = permissions_by_subject(config)
    return [subject for subject in given if any(each.grant.approvers for each in given[subject])]


def demands_of(config: Config, tool: Tool, groups: Collection[str] | None = None) -> list[Demand]:
    """All that can ask for a signature on its calls or, with `groups`, for one of theirs."""
    if not tool.is_on or tool.is_held:
        return []
    grants = [grant for subject in signing_subjects(config) for grant in grants_of(config, subject).get(tool.pk, ())]
    rules = [rule for rule in coverage.rules_covering(config, tool) if rule.level == Level.COUNTERSIGN]
    rules = [rule for rule in rules if groups is None or rule.approvers_name in groups]
    return [
        *(
            Demand(Quorum(grant.approvers), grant)
            for grant in grants
            if grant.approvers and (groups is None or grant.approvers in groups)
        ),
        *(
            Demand(Quorum(rule.approvers_name, rule.signatures, rule.passkey), rule)
            for rule, _fit in coverage.fitted(rules, tool, coverage.lists(config))
        ),
    ]


class Signers:
    """Who can sign for each group. Passkeys are no configuration, so they are read anew for each answer."""

    def __init__(self, config: Config) -> None:
        self.config, self.known = config, dict[str, list[Signer]]()
        passkeys = Authenticator.objects.filter(type=Authenticator.Type.WEBAUTHN)
        self.with_passkeys = set(passkeys.values_list("user", flat=True))

    def of(self, group: str) -> list[Signer]:
        if group not in self.known:
            self.known[group] = sorted(self.find(group), key=lambda each: (not each.is_current, each.user.username))
        return self.known[group]

    def find(self, group: str) -> Iterator[Signer]:
        config, users = self.config, active_users(self.config)
        members = cached.active_members(config, group)
        for pk in (members | allowed_delegates(config, group)) & users.keys():
            absent = [users[each] for each, own in delegations_today(config).get(pk, {}).items() if group in own]
            roles = [_("member")] * (pk in members)
            roles += [_("stands in for %(name)s today") % {"name": member} for member in absent]
            role = ", ".join(roles) or _("may stand in, once a member names them")
            yield Signer(users[pk], role, bool(roles), pk in self.with_passkeys)

    def roles_of(self, user: User) -> dict[str, Signer]:
        """The user as a signer of each group, by the group's name."""
        groups = [*cached.groups_of(self.config, user.pk).values(), *user.delegate_for.values_list("name", flat=True)]
        return {group: each for group in groups for each in self.of(group) if each.user == user}
