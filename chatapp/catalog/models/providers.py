import hashlib
from typing import Any

import pydantic
from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, MinValueValidator, RegexValidator
from django.db import models
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.addresses import check_address
from agents.providers import models as ready
from agents.providers.discovery import Description
from agents.providers.facts import PRESETS, Fields, ModelFacts, Preset, combine
from agents.tools.web.sending import header_secrets
from chatapp.accounts.models import Group
from chatapp.audit.changes import recorded
from chatapp.audit.changesets import Changeset, saving
from chatapp.catalog.models.checks import checking, parsed_headers, valid_headers
from chatapp.catalog.models.settings import between
from chatapp.common.secrets import SecretField
from chatapp.common.visible import in_order

FAILURES_KEPT = 10


class Effort(models.TextChoices):
    OFF = "off", _("off")
    LOW = "low", _("low")
    MEDIUM = "medium", _("medium")
    HIGH = "high", _("high")
    MAX = "max", _("max")


def preset_choices() -> list[tuple[Any, list[tuple[str, Any]]]]:
    kinds = {"maker": _("Model makers"), "gateway": _("Clouds and gateways"), "local": _("Your own server")}
    words = {"OpenAI-compatible": _("OpenAI-compatible")}  # the other titles are brands
    return [
        (
            title,
            [(name, words.get(preset.title, preset.title)) for name, preset in PRESETS.items() if preset.kind == kind],
        )
        for kind, title in kinds.items()
    ]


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
    secret_headers = SecretField(
        _("secret headers"), sent_to="address", blank=True, validators=[MaxLengthValidator(16_000), valid_headers]
    )
    facts = facts_field(_('For all of its models, where it differs from its preset. Such as {"json_mode": "none"}.'))

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("provider"), _("providers")

    def __str__(self) -> str:
        return in_order(self.name)

    def clean(self) -> None:
        if self.preset not in PRESETS:
            return
        if not self.address and (example := PRESETS[self.preset].example_url):
            raise ValidationError({"base_url": _("Give your own address, such as %(url)s.") % {"url": example}})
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

    @property
    def headers(self) -> dict[str, str]:
        return parsed_headers(self.secret_headers)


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
    base_model = models.CharField(
        _("base model"),
        max_length=200,
        blank=True,
        help_text=_("Which model it is, if its name is a deployment's or an alias. Such as gpt-5.5."),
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
    learned = models.JSONField(default=dict, blank=True, editable=False)  # see `learned_from`

    class Meta:
        ordering = ["-default", "id"]  # so the first is the one for a new conversation, also if none is marked
        verbose_name, verbose_name_plural = _("model"), _("models")

    def __str__(self) -> str:
        return in_order(self.name)

    def clean(self) -> None:
        if hasattr(self, "provider"):
            self.make_name_unique()
            if self.provider.preset in PRESETS and self.preset.needs_base_model and not self.base_model:
                raise ValidationError({"base_model": _("Say which model this deployment is, such as gpt-5.5.")})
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

    @property
    def preset(self) -> Preset:
        return PRESETS[self.provider.preset]

    @property
    def source(self) -> str:
        """A digest of where it is served. What was learned of it elsewhere does not count."""
        place = [self.provider.preset, self.provider.address, self.name_at_provider or self.name]
        return hashlib.sha256(" ".join(place).encode()).hexdigest()[:16]

    def learned_from(self, description: Description) -> Fields:
        """The value of `learned` that holds it."""
        return {"source": self.source, **vars(description)} if description != Description() else {}

    @property
    def description(self) -> Description:
        """What its server last said of it."""
        if self.learned.get("source") != self.source:
            return Description()
        return Description(self.learned["facts"], self.learned["base_model"])

    @property
    def known_as(self) -> str:
        """The name by which its preset knows it. Empty for a deployment of an unknown model."""
        own_name = "" if self.preset.deployments else self.name_at_provider or self.name
        return self.base_model or self.description.base_model or own_name

    @property
    def is_on_own_server(self) -> bool:
        return self.preset.kind == "local" or self.description.facts.get("length_check") == "ollama"

    @property
    def awaits_price(self) -> bool:
        """Whether it has no price, although its server may tell one when it is asked."""
        return self.preset.tells == "litellm" and not self.all_facts().price

    def all_facts(self) -> ModelFacts:
        """The preset's, then what the server said, then an administrator's."""
        told, own = self.description.facts, {**(self.provider.facts or {}), **(self.facts or {})}
        if self.context_tokens:
            own["context_tokens"] = self.context_tokens
        if self.is_on_own_server and "context_tokens" in told and own.get("context_tokens"):
            own["context_tokens"] = min(int(own["context_tokens"]), told["context_tokens"])  # it has no more
        if self.input_price is not None:
            own["price"] = {"input": self.input_price, "cached": self.cached_price, "output": self.output_price}
        if own.get("price"):
            own.setdefault("reports_cost", False)
        facts = self.preset.facts_for(self.known_as, told, own)
        if not self.preserve_thinking:
            return facts
        always = combine(facts.always, facts.preserved_thinking)
        return facts.model_copy(update={"reasoning_back": "always", "always": always})

    def ready(self, effort: str = "") -> ready.Model:
        provider, facts = self.provider, self.all_facts()
        # A server refuses a request whose output cap leaves no room in the context.
        cap = min(self.max_output_tokens, (facts.context_tokens or 2 * self.max_output_tokens) // 2)
        return ready.Model(
            name=self.name,
            provider=provider.name,
            base_url=ready.base_url(provider.address, facts),
            api_key=provider.api_key,
            facts=facts,
            max_output_tokens=cap,
            effort=effort or self.effort,
            name_at_provider=self.name_at_provider,
            headers=provider.headers,
            header_secrets=tuple(header_secrets(provider.headers)),
        )

    def note_failure(self, detail: str) -> None:
        """Keeps a failure among the provider's latest.

        Call it in a transaction, since the provider may have been deleted while it was asked.
        """
        if Provider.objects.filter(pk=self.provider_id).exists():
            failures = self.provider.failures
            failures.create(model=self.name, detail=detail)
            failures.filter(pk__in=failures.values("pk")[FAILURES_KEPT:]).delete()


@receiver(saving, sender=Model)
def keep_one_default(row: Model, changeset: Changeset, **_: Any) -> None:
    for other in changeset.rows(Model) if row.default else ():
        if other.default and other != row:
            changeset.save(other, default=False)
