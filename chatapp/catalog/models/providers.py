from dataclasses import replace
from typing import Any

import pydantic
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.addresses import check_address
from agents.providers import models as ready
from agents.providers.facts import PRESETS, Fields, ModelFacts, combine
from chatapp.accounts.models import Group
from chatapp.audit.changes import recorded
from chatapp.audit.changesets import Changeset, saving
from chatapp.catalog.models.checks import checking
from chatapp.catalog.models.settings import between
from chatapp.common.secrets import SecretField

FAILURES_KEPT = 10


class Effort(models.TextChoices):
    OFF = "off", _("off")
    LOW = "low", _("low")
    MEDIUM = "medium", _("medium")
    HIGH = "high", _("high")
    MAX = "max", _("max")


def preset_choices() -> dict[str, str]:
    return {name: preset.title for name, preset in PRESETS.items()}


def valid_facts(overrides: object) -> None:
    try:
        ModelFacts.model_validate(overrides)
    except pydantic.ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors()[:5]]
        raise ValidationError([fault.removeprefix(": ") for fault in faults]) from None


def facts_field(help_text: Any) -> "models.JSONField[Any, Any]":
    return models.JSONField(_("overrides"), null=True, blank=True, validators=[valid_facts], help_text=help_text)


def price_field(name: Any) -> "models.DecimalField[Any, Any]":
    return models.DecimalField(
        name, max_digits=12, decimal_places=6, null=True, blank=True, validators=[MinValueValidator(0)]
    )


@recorded
class Provider(models.Model):
    name = models.CharField(_("name"), max_length=100, unique=True)
    preset = models.CharField(_("preset"), max_length=40, choices=preset_choices)
    base_url = models.CharField(
        _("base URL"), max_length=2000, blank=True, help_text=_("Leave it empty for the preset's own address.")
    )
    api_key = SecretField(
        _("API key"),
        sent_to="address",
        blank=True,
        validators=[RegexValidator(r"\A[!-~]{1,4000}\Z", _("A key has no spaces, and only ASCII characters."))],
    )
    facts = facts_field(_('For all of its models, where it differs from its preset. Such as {"json_mode": "none"}.'))

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("provider"), _("providers")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.preset not in PRESETS:
            return
        if not self.address:
            raise ValidationError({"base_url": _("This preset has no address of its own, so give one.")})
        with checking("base_url"):
            check_address(self.address)
        if "?" in self.address:
            raise ValidationError({"base_url": _("A base URL cannot have a query.")})

    @property
    def address(self) -> str:
        preset = PRESETS.get(self.preset)
        return (self.base_url or (preset.base_url if preset else "")).rstrip("/")


class Failure(models.Model):
    """What a provider last said when it failed, for administrators, who cannot read conversations."""

    provider = models.ForeignKey(Provider, models.CASCADE, related_name="failures")
    model = models.CharField(max_length=200)
    at = models.DateTimeField(default=timezone.now)
    detail = models.TextField()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.detail


@recorded
class Model(models.Model):
    name = models.CharField(
        _("name"), max_length=200, unique=True, help_text=_("The provider's name for the model, such as glm-5.3.")
    )
    provider = models.ForeignKey(Provider, models.PROTECT, verbose_name=_("provider"))
    name_at_provider = models.CharField(
        _("name at the provider"),
        max_length=200,
        blank=True,
        help_text=_("Only where it differs, as it does for one model at two providers."),
    )
    default = models.BooleanField(_("default"), default=False, help_text=_("New conversations use this model."))
    max_output_tokens = models.PositiveIntegerField(
        _("output cap"),
        default=16384,
        validators=between(1, 1_000_000),
        help_text=_("The most tokens in one response, reasoning included."),
    )
    effort = models.CharField(
        _("default effort"),
        max_length=10,
        choices=Effort,
        default=Effort.LOW,
        help_text=_("How long the model reasons. It gets the nearest level that it takes."),
    )
    preserve_thinking = models.BooleanField(
        _("preserve thinking"),
        default=False,
        help_text=_(
            "Sends back the reasoning of all earlier turns, and tells GLM or Kimi to keep it. It costs tokens."
        ),
    )
    context_tokens = models.PositiveIntegerField(
        _("context size"),
        null=True,
        blank=True,
        validators=between(1000, 100_000_000),
        help_text=_("In tokens. Where it is not known, a conversation is trimmed once the provider calls it too long."),
    )
    groups = models.ManyToManyField(
        Group,
        verbose_name=_("groups"),
        blank=True,
        related_name="+",
    )
    # Apart from `groups`, so that deleting the last one opens nothing.
    restricted = models.BooleanField(
        _("only for the groups below"), default=False, help_text=_("Choosing a group turns this on.")
    )
    input_price = price_field(_("input"))
    cached_price = price_field(_("cached input"))
    output_price = price_field(_("output"))
    facts = facts_field(_('Where it differs from what is shown below. Such as {"tools": false}.'))

    class Meta:
        ordering = ["-default", "id"]  # so the first is the one for a new conversation, also if none is marked
        verbose_name, verbose_name_plural = _("model"), _("models")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if hasattr(self, "provider"):
            self.make_name_unique()
        given = [price is not None for price in (self.input_price, self.output_price)]
        if (any(given) or self.cached_price is not None) and not all(given):
            raise ValidationError(_("Give the prices of both input and output, or no price."))

    def make_name_unique(self) -> None:
        """If another provider's model has its name, it is known here as "NAME (PROVIDER)"."""
        taken = Model.objects.filter(name=self.name).exclude(pk=self.pk).exclude(provider=self.provider_id)
        if taken.exists():
            self.name_at_provider, self.name = (
                self.name_at_provider or self.name,
                f"{self.name} ({self.provider})"[:200],
            )

    def all_facts(self) -> ModelFacts:
        own: Fields = {"context_tokens": self.context_tokens} if self.context_tokens else {}
        if self.input_price is not None:
            own["price"] = {"input": self.input_price, "cached": self.cached_price, "output": self.output_price}
        facts = PRESETS[self.provider.preset].facts_for(
            self.name_at_provider or self.name, self.provider.facts or {}, self.facts or {}, own
        )
        if not self.preserve_thinking:
            return facts
        always = combine(facts.always, facts.preserved_thinking)
        return facts.model_copy(update={"reasoning_back": "always", "always": always})

    def ready(self, effort: str = "") -> ready.Model:
        provider, facts = self.provider, self.all_facts()
        # A server refuses a request whose output cap leaves no room in the context.
        cap = min(self.max_output_tokens, (facts.context_tokens or 2 * self.max_output_tokens) // 2)
        model = ready.Model(self.name, provider.name, provider.address, provider.api_key, facts, cap, self.effort)
        return replace(model, effort=effort or self.effort, name_at_provider=self.name_at_provider)

    def note_failure(self, detail: str) -> None:
        """In one transaction, since the provider may have been deleted while it was asked."""
        if Provider.objects.filter(pk=self.provider_id).exists():
            failures = self.provider.failures
            failures.create(model=self.name, detail=detail)
            failures.filter(pk__in=failures.values("pk")[FAILURES_KEPT:]).delete()


@receiver(saving, sender=Model)
def keep_one_default(row: Model, changeset: Changeset, **_: Any) -> None:
    for other in changeset.rows(Model) if row.default else ():
        if other.default and other != row:
            changeset.save(other, default=False)
