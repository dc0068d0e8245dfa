from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from agents.tools.schemas.schema import parse_schema
from chatapp.accounts.models import Group
from chatapp.audit.changes import recorded
from chatapp.catalog.models.checks import checking
from chatapp.catalog.models.providers import Effort, Model
from chatapp.catalog.models.tools import Tool
from chatapp.common.visible import in_order

MAX_STARTERS = 6


@recorded
class Assistant(models.Model):
    """How a conversation starts out. It grants nothing: its model and tools count only where the user may use them."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    description = models.CharField(_("description"), max_length=300, blank=True)
    prompt = models.TextField(
        _("prompt"), blank=True, validators=[MaxLengthValidator(100_000)], help_text=_("Follows the system prompt.")
    )
    starters = models.TextField(
        _("starter questions"), blank=True, validators=[MaxLengthValidator(3000)], help_text=_("One on each line.")
    )
    model = models.ForeignKey(
        Model,
        models.SET_NULL,
        verbose_name=_("model"),
        null=True,
        blank=True,
        help_text=_("Someone who may not use it gets their default model."),
    )
    effort = models.CharField(_("effort"), max_length=10, choices=Effort, blank=True)
    tools = models.ManyToManyField(
        Tool,
        verbose_name=_("tools"),
        blank=True,
        related_name="+",
        help_text=_("Each user gets those of them that they are permitted."),
    )
    answer_schema = models.TextField(
        _("answer schema"), blank=True, help_text=_("A JSON Schema that each answer must satisfy, if any.")
    )
    enabled = models.BooleanField(_("enabled"), default=True)
    groups = models.ManyToManyField(Group, verbose_name=_("groups"), blank=True, related_name="+")
    # Apart from `groups`, so that deleting the last one opens nothing.
    restricted = models.BooleanField(
        _("only for the groups below"), default=False, help_text=_("Choosing a group turns this on.")
    )

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("assistant"), _("assistants")

    def __str__(self) -> str:
        return in_order(self.name)

    def clean(self) -> None:
        if len(self.questions) > MAX_STARTERS:
            raise ValidationError({"starters": _("Give at most %(limit)s.") % {"limit": MAX_STARTERS}})
        if self.answer_schema:
            with checking("answer_schema"):
                parse_schema(self.answer_schema, of_object=False)

    @property
    def questions(self) -> list[str]:
        return [line.strip() for line in self.starters.splitlines() if line.strip()]
