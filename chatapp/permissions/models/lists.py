"""Named lists, which rules read."""

import math

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from agents import rules
from chatapp.audit.changes import recorded

MAX_ITEMS, MAX_ITEM_CHARACTERS = 100_000, 1000


def valid_items(items: object) -> None:
    if not isinstance(items, list) or len(items) > MAX_ITEMS:
        raise ValidationError(_("Give a list of at most %(limit)s items."), params={"limit": MAX_ITEMS})
    for number, item in enumerate(items, 1):
        is_text = isinstance(item, str) and 0 < len(item) <= MAX_ITEM_CHARACTERS
        if not (is_text or type(item) is int or (type(item) is float and math.isfinite(item))):
            words = _("Item %(number)s must be a number, or a text of 1 to %(limit)s characters.")
            raise ValidationError(words, params={"number": number, "limit": MAX_ITEM_CHARACTERS})


@recorded
class NamedList(models.Model):
    name = models.CharField(
        _("name"),
        max_length=100,
        unique=True,
        validators=[
            RegexValidator(
                r"\A(?!(in|true|false|null)\Z)[A-Za-z_][A-Za-z0-9_]*\Z",
                _("Use letters, digits and _, beginning with a letter."),
            )
        ],
        help_text=_("A rule reads it as lists.NAME."),
    )
    items = models.JSONField(_("items"), default=list, blank=True, validators=[valid_items])

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("list"), _("lists")

    def __str__(self) -> str:
        return self.name

    def as_items(self) -> rules.Items:
        return rules.Items(tuple(self.items))
