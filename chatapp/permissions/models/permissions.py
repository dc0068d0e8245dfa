"""Permissions: who may use which tools, and at what level."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.policy import Grant, Level
from chatapp.audit.changes import recorded
from chatapp.audit.changesets import Changeset, saving
from chatapp.catalog.models import Tool
from chatapp.permissions.models.levels import LEVELS, Covering, Levelled
from chatapp.permissions.models.subjects import ForSomeone

TWICE = _("There is already a permission for this tool and subject. Change that one.")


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


@receiver(saving, sender=Tool)
def permit_at_first(row: Tool, before: Tool | None, changeset: Changeset, **_: Any) -> None:
    if not before and row.toolset and row.toolset.source.starts_permitted:
        changeset.save(Permission(tool=row, level=Level.ASK.value))


@receiver(saving, sender=Tool)
def hold_if_it_would_be_permitted(row: Tool, before: Tool | None, changeset: Changeset, **_: Any) -> None:
    """Holds a tool that its source has added by itself, if a permission for its whole toolset would cover it."""
    if before is None and row.is_new:
        given = (each for each in changeset.rows(Permission) if each.pk and each.level != Level.DENY)
        row.is_new = any(each.toolset_id is not None and each.toolset_id == row.toolset_id for each in given)
