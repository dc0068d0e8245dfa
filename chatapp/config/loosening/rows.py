"""What loosens by a change to one row. What the permissions come to is left to `grants`."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from agents.policy import Level
from chatapp.accounts.models import Group, IdentityProvider, User
from chatapp.audit.changesets import Changeset
from chatapp.audit.differences import RowChange
from chatapp.catalog.models import Assistant, Model, Settings, Tool, Toolset
from chatapp.config.errors import some
from chatapp.config.loosening.findings import Finding
from chatapp.permissions.models import Budget, NamedList, Permission, Rule
from chatapp.routines.models import Routine

Found = Iterator[tuple[str, bool]]  # each sentence, and whether it is certain
SURELY, MAYBE = True, False
LIMITS = (
    *("max_rounds", "max_calls_per_response", "max_calls_per_conversation"),
    *("max_running_turns", "max_messages_per_minute", "approval_hours"),
)


class RowChecks:
    def __init__(self, stored: Changeset, planned: Changeset) -> None:
        self.stored, self.planned = stored, planned
        self.rules = [rule for rule in planned.rows(Rule) if rule.enabled]
        self.conditions = " ".join(rule.when for rule in self.rules)

    def findings(self) -> Iterator[Finding]:
        checks: dict[type, Callable[[Any, Any], Found]] = {
            Permission: self.permission,
            Rule: self.rule,
            Budget: self.budget,
            NamedList: self.named_list,
            Tool: self.tool,
            Toolset: self.toolset,
            User: self.user,
            Group: self.group,
            Model: self.model,
            Assistant: self.assistant,
            Settings: self.settings,
            IdentityProvider: self.identity_provider,
            Routine: self.routine,
        }
        for change in self.planned.changes.values():
            if (check := checks.get(type(row := change.row))) and (old := earlier(change)):
                for words, is_certain in self.removal(old) if change.deleted else check(old, row):
                    covered = f" ({old.coverage})" if isinstance(row, Rule) else ""
                    yield Finding(f"{row._meta.verbose_name} {row}{covered}", words, is_certain)

    def removal(self, old: Any) -> Found:
        """A rule is not missed if what it covers goes too, or if it stays under another name."""
        if isinstance(old, Rule) and old.enabled and not self.planned.deleted & {id(old.tool), id(old.toolset)}:
            if essence(old) not in map(essence, self.rules):
                yield _("it is removed."), SURELY
        elif isinstance(old, Budget):
            yield _("it is removed."), SURELY

    def permission(self, old: Permission, new: Permission) -> Found:
        """How a change to a permission's end loosens it. One that ends or comes back today shows in the grants."""
        was, now = old.expires or date.max, new.expires or date.max
        if now > was and new.level != Level.DENY and not old.expired:
            yield _("it lasts longer."), SURELY
        if now < was and new.level != Level.ALLOW and not new.expired:
            yield _("it ends sooner, and a looser one may then count."), MAYBE

    def rule(self, old: Rule, new: Rule) -> Found:
        if not old.enabled:
            return
        if not new.enabled:
            yield _("it is turned off."), SURELY
            return
        if new.only not in ("", old.only):
            yield _("it now covers only %(tools)s.") % {"tools": new.coverage}, SURELY
        if new.when != old.when:
            yield _("its condition changes."), MAYBE
        if Level(new.level).rank < Level(old.level).rank:
            yield _("its level is lowered from %(was)s to %(now)s.") % {"was": old.level, "now": new.level}, SURELY
        elif new.level == old.level:
            if new.signatures < old.signatures:
                yield _("it needs fewer signatures."), SURELY
            if old.passkey and not new.passkey:
                yield _("it no longer needs a passkey."), SURELY
            if new.approvers_name != old.approvers_name:
                yield _("another group signs."), MAYBE

    def budget(self, old: Budget, new: Budget) -> Found:
        for was, now in ((old.dollars, new.dollars), (old.tokens, new.tokens)):
            if was is not None and (now is None or now > was):
                yield _("its limit of %(was)s is raised or removed.") % {"was": f"{float(was):.15g}"}, SURELY

    def routine(self, old: Routine, new: Routine) -> Found:
        if old.user_id is None:
            yield _("it acts as %(user)s.") % {"user": new.user}, MAYBE
        else:
            yield from turned_off(old, new, "paused")
            yield from altered(old, new, "user", "approvers", "assistant", "prompt")

    def named_list(self, old: NamedList, new: NamedList) -> Found:
        if set(old.items) != set(new.items) and (
            names := [each.name for each in self.rules if new.name in each.list_names]
        ):
            yield _("it changes, and these rules read it: %(rules)s.") % {"rules": some(names)}, MAYBE

    def tool(self, old: Tool, new: Tool) -> Found:
        yield from turned_on(old, new, "enabled", "trusted", "standing_approvals")
        yield from turned_off(old, new, "open_destination")
        if new.only_reads and not old.only_reads:
            yield _("it now counts as only reading."), SURELY
        elif any(rule.covers(old) and not rule.covers(new) for rule in self.rules) or (
            old.only_reads != new.only_reads and "read_only" in self.conditions
        ):
            yield _("it now counts as changing data, so rules for reads no longer hold."), MAYBE
        if old.is_held and not new.is_held:
            yield _("it is no longer held."), SURELY
        if old.preview and not new.preview:
            yield _("its preview is removed."), SURELY
        elif old.preview:
            yield from altered(old, new, "preview")
        yield from altered(old, new, "parameters", "url", "method", *set_before(old, "bound", "bound_headers"))
        if not old.bound and any(name in rule.when for name in new.bound for rule in self.rules if rule.covers(new)):
            yield from altered(old, new, "bound")  # `has` is false of a bound argument, so its rule passes over it

    def toolset(self, old: Toolset, new: Toolset) -> Found:
        yield from turned_on(old, new, "enabled")
        if old.address != new.address:
            yield _("its calls go to another address."), MAYBE
        yield from altered(old, new, "sign_in", "embedding_model", *set_before(old, "bound_headers"))

    def user(self, old: User, new: User) -> Found:
        if not new.is_active:
            return
        if not old.is_active:
            yield _("they are active again."), SURELY
        if new.is_admin and not old.is_admin:
            yield _("they become an administrator."), SURELY
        if new.is_reviewer and not old.is_reviewer:
            yield _("they become a reviewer."), SURELY
        elif new.is_reviewer and old.review_limited and (not new.review_limited or self.moves(new, "review_groups")[1]):
            yield _("they review more people."), SURELY
        yield from self.memberships(old, new)

    def memberships(self, old: User, new: User) -> Found:
        if groups := self.moves(new, "delegate_for")[1]:
            yield _("they may be a delegate for %(groups)s.") % {"groups": some(sorted(groups))}, SURELY
        left, joined = self.moves(new, "groups")
        if groups := joined & self.signing_groups:
            yield _("they can sign for %(groups)s.") % {"groups": some(sorted(groups))}, SURELY
        if groups := joined & self.admitted_groups:
            yield _("they get the models and assistants of %(groups)s.") % {"groups": some(sorted(groups))}, SURELY
        if groups := joined & self.client_groups:
            yield _("they may use other clients, as members of %(groups)s.") % {"groups": some(sorted(groups))}, SURELY
        if groups := left & self.budgeted_groups:
            yield _("they leave the budget of %(groups)s.") % {"groups": some(sorted(groups))}, SURELY
        facts = {"groups": left or joined, "email": old.email != new.email, "name": old.name != new.name}
        for fact, has_changed in facts.items():
            if has_changed and fact in self.facts_in_rules:
                yield _("a rule reads user.%(fact)s, which changes.") % {"fact": fact}, MAYBE

    def group(self, old: Group, new: Group) -> Found:
        yield from altered(old, new, "other_names")

    def model(self, old: Model, new: Model) -> Found:
        yield from self.opened(old, new)
        if any(budget.dollars is not None for budget in self.planned.rows(Budget)):
            yield from altered(old, new, "input_price", "cached_price", "output_price", "base_model")

    def assistant(self, old: Assistant, new: Assistant) -> Found:
        yield from turned_on(old, new, "enabled")
        yield from self.opened(old, new)

    def opened(self, old: Model | Assistant, new: Model | Assistant) -> Found:
        if old.restricted and (not new.restricted or self.moves(new, "groups")[1]):
            yield _("more people may use it."), SURELY

    def settings(self, old: Settings, new: Settings) -> Found:
        yield from turned_on(old, new, "tools_enabled", "clients_enabled")
        yield from turned_off(old, new, "totp_for_admins", "totp_for_reviewers", "totp_for_signers")
        yield from raised(old, new, *LIMITS)
        if old.clients_restricted and (not new.clients_restricted or self.moves(new, "client_groups")[1]):
            yield _("more people may use other clients."), SURELY
        if set(new.metadata_hosts) - set(old.metadata_hosts):
            yield from altered(old, new, "client_metadata_hosts")
        yield from altered(old, new, "siem_url")

    def identity_provider(self, old: IdentityProvider, new: IdentityProvider) -> Found:
        yield from turned_on(old, new, "enabled", "admit_everyone")
        if old.enabled and new.enabled:
            yield from altered(old, new, "issuer", "client_id", "groups_claim", "allowed_groups")
            yield from altered(old, new, "preset", "group_map", *set_before(old, "allowed_domains"))
            yield from raised(old, new, "session_hours", "token_days")

    def moves(self, row: Any, relation: str) -> tuple[set[str], set[str]]:
        """The names of the groups that are removed from one of the row's lists, and of those that are added."""
        for field, removed, added in self.planned.member_changes(row):
            if field.name == relation:
                return set(map(str, removed)), set(map(str, added))
        return set(), set()

    @cached_property
    def signing_groups(self) -> set[str]:
        return {each.approvers_name for each in [*self.planned.rows(Permission), *self.rules]}

    @cached_property
    def admitted_groups(self) -> set[str]:
        rows: list[Model | Assistant] = [*self.planned.rows(Model), *self.planned.rows(Assistant)]
        return {group.name for row in rows if row.restricted for group in self.planned.members(row, "groups")}

    @cached_property
    def client_groups(self) -> set[str]:
        rows = [row for row in self.planned.rows(Settings) if row.clients_enabled]
        return {group.name for row in rows for group in self.planned.members(row, "client_groups")}

    @cached_property
    def budgeted_groups(self) -> set[str]:
        return {budget.group.name for budget in self.stored.rows(Budget) if budget.group}

    @cached_property
    def facts_in_rules(self) -> set[str]:
        return set(re.findall(r"\buser\W+(groups|email|name)\b", self.conditions))


def earlier(change: RowChange) -> Any:
    """What to compare the row with. Of new rows, only those that let someone in can loosen by themselves."""
    if change.before is None and isinstance(change.row, User):
        return User(name=change.row.name, email=change.row.email)
    if change.before is None and isinstance(change.row, IdentityProvider):
        return IdentityProvider(enabled=False)
    if change.before is None and isinstance(change.row, Routine):
        return Routine()
    return change.before


def essence(rule: Rule) -> tuple[object, ...]:
    covered = (id(rule.tool), id(rule.toolset), rule.only)
    return *covered, rule.when, rule.level, rule.approvers_name, rule.signatures, rule.passkey


def turned_on(old: Any, new: Any, *keys: str) -> Found:
    for key in keys:
        if getattr(new, key) and not getattr(old, key):
            yield _("%(key)s becomes true.") % {"key": key}, SURELY


def turned_off(old: Any, new: Any, *keys: str) -> Found:
    for key in keys:
        if getattr(old, key) and not getattr(new, key):
            yield _("%(key)s becomes false.") % {"key": key}, SURELY


def raised(old: Any, new: Any, *keys: str) -> Found:
    for key in keys:
        if getattr(new, key) > getattr(old, key):
            yield _("%(key)s is raised.") % {"key": key}, SURELY


def altered(old: Any, new: Any, *keys: str) -> Found:
    if changed := [key for key in keys if getattr(old, key) != getattr(new, key)]:
        yield _("this changes: %(keys)s.") % {"keys": ", ".join(changed)}, MAYBE


def set_before(old: Any, *keys: str) -> list[str]:
    return [key for key in keys if getattr(old, key)]
