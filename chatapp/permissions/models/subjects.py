"""Whom a permission or a budget is for."""

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.models import Group, User

TWO_SUBJECTS = _("Choose a group or a user, not both.")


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
