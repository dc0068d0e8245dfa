"""Rules: conditions under which a call needs a stricter level than its permission gives."""

import json
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.utils.translation import gettext_lazy as _

from agents import rules
from agents.policy import Level
from agents.text import name_key
from agents.wording import Phrase
from chatapp.accounts.models import Group
from chatapp.audit.changes import recorded
from chatapp.audit.changesets import Changeset
from chatapp.catalog.models import Tool
from chatapp.catalog.models.checks import checking
from chatapp.catalog.models.settings import between
from chatapp.common.visible import in_order
from chatapp.permissions.models.levels import LEVELS, Covering, Levelled
from chatapp.permissions.models.lists import NamedList


class Reach(NamedTuple):
    """The tools that a rule covers."""

    covered: list[Tool]  # whose calls it may match
    never_matched: list[Tool]  # whose calls it never matches, such as those without an argument that it asks for
    failing: list[tuple[Tool, Phrase]]  # on which it cannot be evaluated, so that it matches each call


def target_of(tool: Tool) -> rules.Target:
    return rules.Target(rules.ToolFacts(tool.name, tool.only_reads), json.dumps(tool.schema), tool.previewed_fields)


@recorded
class Rule(Levelled, Covering):
    """It only ever tightens, and holds for all users of the tools that it covers."""

    name = models.CharField(
        _("name"), max_length=100, help_text=_("Users and signers see it, such as “large refunds”.")
    )
    when = models.TextField(
        _("when"), help_text=_("A condition in CEL. One that cannot be evaluated counts as matched.")
    )
    level = models.CharField(
        _("level"),
        max_length=12,
        choices={level: words for level, words in LEVELS.items() if level != Level.ALLOW},
        default=Level.ASK.value,
    )
    enabled = models.BooleanField(_("enabled"), default=True)
    signatures = models.PositiveSmallIntegerField(
        _("signatures"), default=1, validators=between(1, 10), help_text=_("How many people of that group must sign.")
    )
    passkey = models.BooleanField(_("with a passkey"), default=False, help_text=_("Each of them signs with a passkey."))
    message = models.CharField(
        _("message"), max_length=300, blank=True, help_text=_("Shown on the card when it matches.")
    )

    changeset: Changeset | None = None  # the configuration that `clean` checks against, if not the stored one

    class Meta:
        ordering = ["name", "id"]
        verbose_name, verbose_name_plural = _("rule"), _("rules")
        constraints = [
            models.UniqueConstraint(fields=["tool", "name"], name="rule_name"),
            models.UniqueConstraint(
                Coalesce("toolset", 0, output_field=models.BigIntegerField()),
                "name",
                condition=Q(tool=None),
                name="wide_rule_name",
                violation_error_message=_("A rule of this name already covers these tools."),
            ),
        ]

    def __str__(self) -> str:
        return in_order(self.name)

    def clean(self) -> None:
        self.check_coverage()
        if self.when:
            with checking("when"):
                self.check_condition(known := self.changeset or Changeset())
                self.check_groups(known)
        if self.level != Level.COUNTERSIGN and (self.passkey or self.signatures not in (1, None)):
            field = "passkey" if self.passkey else "signatures"
            raise ValidationError({field: _("Only the level countersign takes this.")})
        super().clean()

    def check_condition(self, known: Changeset) -> None:
        """Where it covers many tools, each of its names must be one that some tool has. Raises InvalidRule."""
        lists = [each.name for each in known.rows(NamedList)]
        if self.tool:
            rules.check(self.when, self.tool.schema, self.tool.previewed_fields, lists)
            return
        rules.check_alone(self.when, lists)
        if tools := self.covered(known.rows(Tool)):
            rules.check_against_any(self.when, lambda: (tool.schema for tool in tools))
            named = self.lists_in(known)
            faults = (self.fit(target_of(tool), named).fault for tool in tools)
            if (first := next(faults)) and all(faults):
                raise rules.InvalidRule(first)

    def check_groups(self, changeset: Changeset) -> None:
        """Refuses a group that does not exist. A misspelt one has no members, so the rule would never match."""
        known = {name_key(group.name) for group in changeset.rows(Group)}
        for mention in rules.mentions(self.when):
            if mention.field == "groups" and name_key(mention.name) not in known:
                what = Phrase(
                    "there is no group “%(name)s”. Check its spelling, or add the group first.", name=mention.name
                )
                raise rules.mistake(self.when, mention.start, what)

    def fit(self, target: rules.Target, lists: rules.Lists) -> rules.Fit:
        return rules.fit(self.when, target, lists, covers_many=self.covers_many)

    def lists_in(self, known: Changeset) -> rules.Lists:
        return {each.name: each.as_items() for each in known.rows(NamedList) if each.name in self.list_names}

    def reach(self, known: Changeset, targets: dict[int, rules.Target] | None = None) -> Reach:
        """Sorts the tools that it covers by whether it can match them. `targets` is a cache to share among rules."""
        reach, targets = Reach([], [], []), {} if targets is None else targets
        lists = self.lists_in(known)
        for tool in [self.tool] if self.tool else self.covered(known.rows(Tool)):
            if id(tool) not in targets:
                targets[id(tool)] = target_of(tool)
            if (fit := self.fit(targets[id(tool)], lists)).fault:
                reach.failing.append((tool, fit.fault))
            else:
                (reach.never_matched if fit.never_matches else reach.covered).append(tool)
        return reach

    @property
    def list_names(self) -> frozenset[str]:
        with suppress(rules.InvalidRule):
            return rules.parse(self.when).lists
        return frozenset()

    def names(self, field: str) -> list[str]:
        """The names with which the condition compares `user.groups` or `user.username`."""
        with suppress(rules.InvalidRule):
            return [mention.name for mention in rules.mentions(self.when) if mention.field == field]
        return []

    @property
    def window(self) -> timedelta:
        """How far back its totals look."""
        with suppress(rules.InvalidRule):
            return rules.parse(self.when).window
        return timedelta()
