from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.models.people import User
from chatapp.audit.changes import recorded

MAX_DELEGATION = timedelta(days=366)


@recorded
class Delegation(models.Model):
    """A signer who is away has someone sign in their place, for the groups that this someone may stand in for."""

    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("signer"), related_name="delegations")
    delegate = models.ForeignKey(User, models.CASCADE, verbose_name=_("delegate"), related_name="+")
    first_day = models.DateField(_("first day"))
    last_day = models.DateField(_("last day"), help_text=_("Days begin and end in UTC."))

    class Meta:
        ordering = ["first_day", "id"]
        verbose_name, verbose_name_plural = _("delegation"), _("delegations")

    def __str__(self) -> str:
        return f"{self.user} → {self.delegate}"

    def clean(self) -> None:
        if self.first_day and self.last_day and not timedelta() <= self.last_day - self.first_day < MAX_DELEGATION:
            raise ValidationError({"last_day": _("Give a last day from the first day on, and within a year of it.")})
