"""Permissions and rules, and the tools that they cover."""

import json
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents import rules
from agents.policy import Grant, Level
from agents.text import name_key
from agents.wording import Phrase
from chatapp.accounts.models import Group
from chatapp.audit.changes import recorded
from chatapp.audit.changesets import Changeset, saving
from chatapp.catalog.models import Tool, Toolset
from chatapp.catalog.models.checks import checking
from chatapp.catalog.models.settings import between
from chatapp.common.visible import in_order
from chatapp.permissions.models.budgets import Budget
from chatapp.permissions.models.lists import NamedList
from chatapp.permissions.models.subjects import ForSomeone

LEVELS = {
    Level.ALLOW.value: _("allow: runs unasked"),
    Level.ASK.value: _("ask: the user approves"),
    Level.COUNTERSIGN.value: _("countersign: the user, then a second person"),
    Level.DENY.value: _("deny: never"),
}
LEVEL_NAMES = {
    Level.ALLOW.value: _("allow"),
    Level.ASK.value: _("ask"),
    Level.COUNTERSIGN.value: _("countersign"),
    Level.DENY.value: _("deny"),
}
TWICE = _("There is already a permission for this tool and subject. Change that one.")
ONE_COVERAGE = _("Choose a tool or a toolset, not both.")


class Levelled(models.Model):
    level: "models.CharField[str, str]"
    approvers = models.ForeignKey(
        Group,
        models.PROTECT,
        verbose_name=_("countersigned by"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_("For countersign: the group from which a second person must sign."),
    )

    class Meta:
        abstract = True

    def clean(self) -> None:
        if (self.level == Level.COUNTERSIGN) != (self.approvers is not None):
            raise ValidationError(
                {"approvers": _("The level countersign needs a group to sign, and no other takes one.")}
            )

    @property
    def approvers_name(self) -> str:
        return self.approvers.name if self.approvers else ""


class Covering(models.Model):
    """It covers one tool, a toolset or, with neither, every tool."""

    tool = models.ForeignKey(Tool, models.CASCADE, verbose_name=_("tool"), null=True, blank=True)
    toolset = models.ForeignKey(Toolset, models.CASCADE, verbose_name=_("toolset"), null=True, blank=True)
    only = models.CharField(
        _("only"),
        max_length=6,
        blank=True,
        choices=[("reads", _("tools that only read")), ("writes", _("tools that change data"))],
    )

    class Meta:
        abstract = True

    def check_coverage(self) -> None:
        if self.tool and self.toolset:
            raise ValidationError({"toolset": ONE_COVERAGE})
        if self.tool and self.only:
            raise ValidationError({"only": _("This narrows a toolset, and has no use with one tool.")})

    @property
    def covers_many(self) -> bool:
        return self.tool_id is None and self.tool is None  # a tool that is not stored yet has no id

    def covers(self, tool: Tool) -> bool:
        if not self.covers_many:
            return self.tool_id == tool.pk if self.tool_id else self.tool is tool
        return (not self.toolset or self.toolset is tool.toolset or self.toolset == tool.toolset) and self.takes(tool)

    def takes(self, tool: Tool) -> bool:
        """Whether `only` lets it cover the tool."""
        return self.only != ("writes" if tool.only_reads else "reads")

    @property
    def coverage(self) -> str:
        if self.tool:
            return self.tool.name
        words = {
            (True, ""): gettext("all of %(toolset)s"),
            (True, "reads"): gettext("the reads of %(toolset)s"),
            (True, "writes"): gettext("the writes of %(toolset)s"),
            (False, ""): gettext("all tools"),
            (False, "reads"): gettext("all reads"),
            (False, "writes"): gettext("all writes"),
        }[self.toolset is not None, self.only]
        return words % {"toolset": self.toolset}


@recorded
class Permission(ForSomeone, Levelled, Covering):
    level = models.CharField(_("level"), max_length=12, choices=LEVELS, default=Level.ASK.value)
    expires = models.DateField(_("expires"), null=True, blank=True, help_text=_("It ends as this day begins, in UTC."))

    class Meta:
        ordering = ["tool__name", "id"]
        verbose_name, verbose_name_plural = _("permission"), _("permissions")
        constraints = [
            *ForSomeone.Meta.constraints,
            models.UniqueConstraint(fields=["tool", "user"], name="permission_of_user"),
            models.UniqueConstraint(fields=["tool", "group"], name="permission_of_group"),
            models.UniqueConstraint(
                fields=["tool"],
                condition=Q(user=None, group=None),
                name="permission_of_everyone",
                violation_error_message=TWICE,
            ),
            models.UniqueConstraint(
                "toolset",
                "only",
                Coalesce("user", 0, output_field=models.BigIntegerField()),
                Coalesce("group", 0, output_field=models.BigIntegerField()),
                name="permission_for_toolset",
                violation_error_message=TWICE,
            ),
        ]

    def __str__(self) -> str:
        return f"{self.coverage} · {self.subject}"

    def clean(self) -> None:
        if not (self.tool or self.toolset):
            raise ValidationError({"tool": _("Choose a tool or a toolset.")})
        self.check_coverage()
        super().clean()

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires <= timezone.now().date()

    def grant(self) -> Grant:
        user, group = self.user.username if self.user else "", self.group.name if self.group else ""
        return Grant(
            Level(self.level), user, group, self.approvers_name, self.toolset.name if self.toolset else "", self.only
        )


def unexpired() -> models.QuerySet[Permission]:
    return Permission.objects.exclude(expires__lte=timezone.now().date())


class Reach(NamedTuple):
    """The tools that a rule covers."""

    judged: list[Tool]  # whose calls it may match
    passed: list[Tool]  # whose calls it never matches, such as those without an argument that it asks for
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
        if tools := [tool for tool in known.rows(Tool) if self.covers(tool)]:
            rules.check_against_any(self.when, [tool.schema for tool in tools])
            if len((reach := self.reach(known)).failing) == len(tools):
                raise rules.InvalidRule(reach.failing[0][1])

    def check_groups(self, changeset: Changeset) -> None:
        """A misspelt group would have no members, so the rule would never match."""
        known = {name_key(group.name) for group in changeset.rows(Group)}
        for mention in rules.mentions(self.when):
            if mention.field == "groups" and name_key(mention.name) not in known:
                what = Phrase(
                    "there is no group “%(name)s”. Check its spelling, or add the group first.", name=mention.name
                )
                raise rules.mistake(self.when, mention.start, what)

    def fit(self, target: rules.Target, lists: rules.Lists) -> rules.Fit:
        return rules.fit(self.when, target, lists, covers_many=self.covers_many)

    def reach(self, known: Changeset, targets: dict[int, rules.Target] | None = None) -> Reach:
        """`targets` keeps what is worked out of each tool, for a caller that asks of many rules."""
        reach, targets = Reach([], [], []), {} if targets is None else targets
        lists = {each.name: each.as_items() for each in known.rows(NamedList) if each.name in self.list_names}
        for tool in [self.tool] if self.tool else filter(self.covers, known.rows(Tool)):
            if id(tool) not in targets:
                targets[id(tool)] = target_of(tool)
            if (fit := self.fit(targets[id(tool)], lists)).fault:
                reach.failing.append((tool, fit.fault))
            else:
                (reach.passed if fit.never_matches else reach.judged).append(tool)
        return reach

    @property
    def list_names(self) -> frozenset[str]:
        with suppress(rules.InvalidRule):
            return rules.parse(self.when).lists
        return frozenset()

    def names(self, field: str) -> list[str]:
        """Those with which it compares `user.groups` or `user.username`."""
        with suppress(rules.InvalidRule):
            return [mention.name for mention in rules.mentions(self.when) if mention.field == field]
        return []

    @property
    def window(self) -> timedelta:
        """How far back its totals look."""
        with suppress(rules.InvalidRule):
            return rules.parse(self.when).window
        return timedelta()


def groups_restrict(groups: Collection[Group] | None = None) -> bool:
    """Whether being in one of these groups, or in any, can leave a user with less than they would have in none."""
    theirs = Q(group__isnull=False) if groups is None else Q(group__in=groups)
    of_groups = unexpired().filter(theirs)
    allowed = unexpired().filter(group=None, user=None, level=Level.ALLOW)
    overlapping = Q(tool__in=allowed.values("tool")) | Q(toolset__in=allowed.values("toolset"))
    overlapping |= Q(tool__toolset__in=allowed.values("toolset")) | Q(toolset__in=allowed.values("tool__toolset"))
    return (
        of_groups.filter(level__in=[Level.DENY, Level.COUNTERSIGN]).exists()
        or of_groups.filter(overlapping, level=Level.ASK).exists()
        or Rule.objects.filter(enabled=True, when__contains="groups").exists()
        or Budget.objects.filter(theirs).exists()
    )


@receiver(saving, sender=Tool)
def permit_at_first(row: Tool, before: Tool | None, changeset: Changeset, **_: Any) -> None:
    if not before and row.toolset and row.toolset.source.starts_permitted:
        changeset.save(Permission(tool=row, level=Level.ASK.value))


@receiver(saving, sender=Tool)
def hold_if_it_would_be_permitted(row: Tool, before: Tool | None, changeset: Changeset, **_: Any) -> None:
    """A tool that its source has added by itself must not be permitted by what was given for the others."""
    if before is None and row.is_new:
        given = (each for each in changeset.rows(Permission) if each.pk and each.level != Level.DENY)
        row.is_new = any(each.toolset_id is not None and each.toolset_id == row.toolset_id for each in given)
