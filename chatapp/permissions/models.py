import json
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Q
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents import rules
from agents.policy import Grant, Level
from agents.text import name_key
from agents.wording import Phrase
from chatapp.accounts.models import Group, User
from chatapp.audit.changes import recorded
from chatapp.audit.changesets import Changeset, saving
from chatapp.catalog.models import Tool
from chatapp.catalog.models.checks import checking
from chatapp.catalog.models.settings import between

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
TWO_SUBJECTS = _("Choose a group or a user, not both.")
NO_AMOUNT = _("Give an amount in dollars or in tokens.")


class ForSomeone(models.Model):
    group = models.ForeignKey(Group, models.CASCADE, verbose_name=_("group"), null=True, blank=True)
    user = models.ForeignKey(
        User,
        models.CASCADE,
        verbose_name=_("user"),
        null=True,
        blank=True,
        help_text=_("With neither a group nor a user, it is for everyone."),
    )

    class Meta:
        abstract = True
        constraints = [
            models.CheckConstraint(
                condition=Q(user=None) | Q(group=None),
                name="%(class)s_has_one_subject",
                violation_error_message=TWO_SUBJECTS,
            )
        ]

    @property
    def subject(self) -> str:
        if self.group:
            return gettext("group %(name)s") % {"name": self.group}
        return gettext("user %(name)s") % {"name": self.user} if self.user else gettext("everyone")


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


@recorded
class Permission(ForSomeone, Levelled):
    tool = models.ForeignKey(Tool, models.CASCADE, verbose_name=_("tool"))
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
        ]

    def __str__(self) -> str:
        return f"{self.tool} · {self.subject}"

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires <= timezone.now().date()

    def grant(self) -> Grant:
        user, group = self.user.username if self.user else "", self.group.name if self.group else ""
        return Grant(Level(self.level), user, group, self.approvers_name)


def unexpired() -> models.QuerySet[Permission]:
    return Permission.objects.exclude(expires__lte=timezone.now().date())


@recorded
class Rule(Levelled):
    """It only ever tightens, and holds for all users of its tool."""

    name = models.CharField(
        _("name"), max_length=100, help_text=_("Users and signers see it, such as “large refunds”.")
    )
    tool = models.ForeignKey(Tool, models.CASCADE, verbose_name=_("tool"))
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

    known_groups: list[str] | None = None  # the names that `clean` checks against, if not those that are stored

    class Meta:
        ordering = ["name", "id"]
        verbose_name, verbose_name_plural = _("rule"), _("rules")
        constraints = [models.UniqueConstraint(fields=["tool", "name"], name="rule_name")]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if hasattr(self, "tool") and self.when:
            with checking("when"):
                rules.check(self.when, self.tool.schema, self.tool.previewed_fields)
                self.check_groups()
        if self.level != Level.COUNTERSIGN and (self.passkey or self.signatures not in (1, None)):
            field = "passkey" if self.passkey else "signatures"
            raise ValidationError({field: _("Only the level countersign takes this.")})
        super().clean()

    def check_groups(self) -> None:
        """A misspelt group would have no members, so the rule would never match."""
        stored = Group.objects.values_list("name", flat=True)
        known = set(map(name_key, stored if self.known_groups is None else self.known_groups))
        for mention in rules.mentions(self.when):
            if mention.field == "groups" and name_key(mention.name) not in known:
                what = Phrase(
                    "there is no group “%(name)s”. Check its spelling, or add the group first.", name=mention.name
                )
                raise rules.mistake(self.when, mention.start, what)

    def misfit(self) -> Phrase | None:
        """Why it cannot be evaluated any more, now that its tool has changed."""
        return misfit(self.when, json.dumps(self.tool.schema), self.tool.previewed_fields)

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


@lru_cache(maxsize=2000)
def misfit(when: str, schema: str, shown: tuple[str, ...] | None) -> Phrase | None:
    """The first name in the condition that the schema lacks. A renamed argument's total would stay at zero."""
    try:
        rules.check(when, json.loads(schema), shown)
    except rules.InvalidRule as error:
        return error.phrase
    return None


class Period(models.TextChoices):
    DAY = "day", _("a day")
    MONTH = "month", _("a month")


@recorded
class Budget(ForSomeone):
    period = models.CharField(
        _("period"), max_length=5, choices=Period, default=Period.MONTH, help_text=_("By the calendar, in UTC.")
    )
    dollars = models.DecimalField(
        _("dollars"),
        max_digits=16,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
        help_text=_("Under a budget in money, a model that has no price cannot be used."),
    )
    tokens = models.PositiveBigIntegerField(
        _("tokens"), null=True, blank=True, help_text=_("Input and output together.")
    )
    each = models.BooleanField(
        _("for each person"), default=False, help_text=_("Otherwise the group, or everyone, shares the one amount.")
    )

    class Meta:
        ordering = ["id"]
        verbose_name, verbose_name_plural = _("budget"), _("budgets")
        constraints = [
            *ForSomeone.Meta.constraints,
            models.CheckConstraint(
                condition=~Q(dollars=None, tokens=None),
                name="budget_has_an_amount",
                violation_error_message=NO_AMOUNT,
            ),
        ]

    def __str__(self) -> str:
        return f"{self.subject} · {self.get_period_display()}"

    def start(self, today: date) -> date:
        return today if self.period == Period.DAY else today.replace(day=1)


def groups_restrict() -> bool:
    """Whether being in some group can leave a user with less than they would have in none."""
    of_groups = unexpired().exclude(group=None)
    allowed_to_everyone = unexpired().filter(group=None, user=None, level=Level.ALLOW).values("tool")
    return (
        of_groups.filter(level__in=[Level.DENY, Level.COUNTERSIGN]).exists()
        or of_groups.filter(level=Level.ASK, tool__in=allowed_to_everyone).exists()
        or Rule.objects.filter(enabled=True, when__contains="groups").exists()
        or Budget.objects.exclude(group=None).exists()
    )


class Spending(models.Model):
    """One day's sums of a user, or of a group's members at the time, so that a budget need not read the messages."""

    user = models.ForeignKey(User, models.CASCADE, null=True, db_index=False)
    group = models.ForeignKey(Group, models.CASCADE, null=True, db_index=False)
    day = models.DateField(db_index=True)
    tokens = models.PositiveBigIntegerField(default=0)
    dollars = models.DecimalField(max_digits=24, decimal_places=9, default=Decimal(0))

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "day"], name="spending_of_user"),
            models.UniqueConstraint(fields=["group", "day"], name="spending_of_group"),
        ]

    def __str__(self) -> str:
        return f"{self.user or self.group} {self.day}"


@receiver(saving, sender=Tool)
def permit_at_first(row: Tool, before: Tool | None, changeset: Changeset, **_: Any) -> None:
    if not before and row.toolset and row.toolset.source.starts_permitted:
        changeset.save(Permission(tool=row, level=Level.ASK.value))
