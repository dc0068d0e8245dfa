"""Budgets, and the sums that they are checked against."""

from datetime import date
from decimal import Decimal

from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.models import Group, User
from chatapp.audit.changes import recorded
from chatapp.permissions.models.subjects import ForSomeone

NO_AMOUNT = _("Give an amount in dollars or in tokens.")


class Period(models.TextChoices):
    DAY = "day", _("a day")
    MONTH = "month", _("a month")


@recorded
class Budget(ForSomeone):
    IDENTITY = ("user", "group", "period", "each")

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


class Spending(models.Model):
    """One day's sums of a user, or of a group's members at the time, so that a budget need not read the messages.

    A row with neither is for work that is no user's.
    """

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


class Reservation(models.Model):
    """The most that a request under way can cost. One with no user is for work that is no user's."""

    user = models.ForeignKey(User, models.CASCADE, null=True, db_index=False)
    tokens = models.PositiveBigIntegerField()
    dollars = models.DecimalField(max_digits=24, decimal_places=9)
    expires_at = models.DateTimeField()  # unless its node renews it

    def __str__(self) -> str:
        return f"{self.user} {self.tokens}"
