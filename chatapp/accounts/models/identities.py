import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.text import name_key
from chatapp.accounts.models.people import Group, User
from chatapp.accounts.models.presets import PLAIN, PRESETS, Preset
from chatapp.audit.changes import recorded
from chatapp.common.addresses import absolute
from chatapp.common.secrets import SecretField
from chatapp.common.visible import in_order

DOMAIN = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+")
SHARED_TENANTS = ("common", "organizations", "consumers")  # Entra ID's, at which any organisation's people sign in


def is_protected(url: str) -> bool:
    """Whether a secret may be sent to this URL: it is HTTPS, or on this computer."""
    return bool(re.fullmatch(r"(https://[\w.-]+|http://(localhost|127\.0\.0\.1))(:\d+)?(/[!-~]*)?", url, re.ASCII))


def valid_issuer(url: str) -> None:
    if not is_protected(url) or re.search(r"[?#]|/\.well-known/", url):
        raise ValidationError(_("Give an https address, without /.well-known/. Only localhost may use http."))


def valid_domains(lines: str) -> None:
    if not all(map(DOMAIN.fullmatch, lines.lower().split())):
        raise ValidationError(_("Give one domain on each line, such as example.com."))


class Mapping(NamedTuple):
    """Whoever has this value in this claim is in this group."""

    claim: str
    value: str
    group: str


def parse_mappings(lines: str) -> list[Mapping]:
    """Raises ValidationError. A value may hold "=", as an LDAP name does."""
    mappings = []
    for line in filter(str.strip, lines.splitlines()):
        condition, _arrow, group = line.rpartition("->")
        claim, _equals, value = condition.partition("=")
        mappings.append(Mapping(claim.strip(), value.strip(), group.strip()))
        if not all(mappings[-1]):
            raise ValidationError(_("“%(line).100s” is not of the form CLAIM = VALUE -> GROUP.") % {"line": line})
    return mappings


def valid_mappings(lines: str) -> None:
    parse_mappings(lines)


@recorded
class IdentityProvider(models.Model):
    name = models.SlugField(_("name"), unique=True, help_text=_("Part of the redirect URI, such as “company”."))
    label = models.CharField(_("label"), max_length=100, blank=True, help_text=_("For the button on the sign-in page."))
    enabled = models.BooleanField(_("enabled"), default=True)
    preset = models.CharField(
        _("preset"),
        max_length=20,
        blank=True,
        choices=[("", PLAIN.label), *((name, each.label) for name, each in PRESETS.items())],
    )
    issuer = models.CharField(
        _("issuer"),
        max_length=500,
        validators=[valid_issuer],
        help_text=_("Such as https://login.example.com/realms/staff. Changing it suspends its identities."),
    )
    client_id = models.CharField(_("client ID"), max_length=255)
    client_secret = SecretField(_("client secret"), sent_to="issuer", blank=True)
    scopes = models.CharField(
        _("scopes"),
        max_length=500,
        default="profile email",
        blank=True,
        help_text=_("Besides openid. Some providers send groups only for the scope “groups”."),
    )
    groups_claim = models.CharField(
        _("groups claim"),
        max_length=200,
        default="groups",
        blank=True,
        help_text=_("It replaces the user's groups at each sign-in that has it. With none, groups are kept here."),
    )
    group_map = models.TextField(
        _("map of groups"),
        blank=True,
        validators=[MaxLengthValidator(50_000), valid_mappings],
        help_text=_("One CLAIM = VALUE -> GROUP on each line, such as “department = Sales -> support”."),
    )
    allowed_groups = models.TextField(
        _("groups that may sign in"),
        blank=True,
        validators=[MaxLengthValidator(10_000)],
        help_text=_("One on each line. With none, only those sign in who are linked to an account."),
    )
    admit_everyone = models.BooleanField(
        _("give an account to everyone whom the provider knows"),
        default=False,
        help_text=_("Only for a provider that knows nobody but your own people."),
    )
    allowed_domains = models.TextField(
        _("domains that may sign in"),
        blank=True,
        validators=[MaxLengthValidator(10_000), valid_domains],
        help_text=_("One on each line. Anyone else is refused, even if they have an account. With none, any may."),
    )
    session_hours = models.PositiveIntegerField(
        _("hours that a sign-in lasts"),
        default=10,
        validators=[MinValueValidator(1), MaxValueValidator(14 * 24)],
        help_text=_("Then the provider is asked again, and its changes take effect."),
    )
    token_days = models.PositiveIntegerField(
        _("days that tokens and passwords outlast a sign-in"),
        default=30,
        validators=[MinValueValidator(1), MaxValueValidator(3650)],
        help_text=_("Then a linked user's API tokens, clients and password are refused until they sign in this way."),
    )

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("identity provider"), _("identity providers")

    def __str__(self) -> str:
        return in_order(self.name)

    def clean(self) -> None:
        if self.allowed_groups and not (self.claim_of_groups or self.group_map):
            raise ValidationError({"groups_claim": _("To admit only some groups, name the claim that holds them.")})
        if self.allowed_groups and self.admit_everyone:
            raise ValidationError({"admit_everyone": _("Admit either everyone or some groups, not both.")})
        if self.admits_the_world:
            words = _("Anyone can have an account at this provider. To give accounts here, name your own domains.")
            raise ValidationError({"allowed_domains": words})
        if self.facts is PRESETS["entra"] and any(f"/{name}/" in f"{self.issuer}/" for name in SHARED_TENANTS):
            raise ValidationError({"issuer": _("Give the issuer of your own tenant, with its ID.")})

    @property
    def facts(self) -> Preset:
        known = (
            each for each in PRESETS.values() if each.known_issuer and re.fullmatch(each.known_issuer, self.issuer)
        )
        return PRESETS.get(self.preset) or next(known, PLAIN)

    @property
    def admits_the_world(self) -> bool:
        return self.admit_everyone and bool(self.facts.domain_claim) and not self.domains

    @property
    def domains(self) -> list[str]:
        return self.allowed_domains.lower().split()

    @property
    def mappings(self) -> list[Mapping]:
        return parse_mappings(self.group_map)

    @property
    def claim_of_groups(self) -> str:
        """`groups_claim`, unless the provider has none to send."""
        return self.groups_claim if self.facts.has_groups else ""

    @property
    def claims_for_groups(self) -> list[str]:
        return list(filter(None, dict.fromkeys([self.claim_of_groups, *(each.claim for each in self.mappings)])))

    @property
    def all_scopes(self) -> list[str]:
        """Okta's own server sends groups only for their scope. A custom one, under /oauth2/, refuses that scope."""
        needs_scope = self.claims_for_groups and not urlsplit(self.issuer).path.startswith("/oauth2/")
        scopes = ["openid", *self.scopes.split(), self.facts.groups_scope if needs_scope else ""]
        return list(filter(None, dict.fromkeys(scopes)))

    @property
    def title(self) -> str:
        return self.label or self.name

    def admits(self, groups: list[str]) -> bool:
        allowed = {name_key(line) for line in self.allowed_groups.splitlines()}
        return not self.allowed_groups or any(name_key(name) in allowed for name in groups)

    def redirect_uri(self, request: HttpRequest) -> str:
        path = reverse("oidc_return", args=[self.name])
        return absolute(request, path)


def providers_mapping_to(group: Group) -> list[IdentityProvider]:
    keys = {name_key(group.name), *group.other_keys}
    providers = IdentityProvider.objects.exclude(group_map="")
    return [each for each in providers if any(name_key(mapping.group) in keys for mapping in each.mappings)]


@receiver(pre_delete, sender=Group)
def keep_mapped_group(instance: Group, **_: Any) -> None:
    """Refuses to delete a group that an identity provider maps to.

    Without it, its providers would refuse every sign-in.
    """
    if providers := providers_mapping_to(instance):
        raise models.ProtectedError(f"identity providers map claims to the group {instance}", set(providers))


@recorded
class Identity(models.Model):
    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"))
    provider = models.ForeignKey(IdentityProvider, models.CASCADE, verbose_name=_("identity provider"))
    subject = models.CharField(
        _("subject"),
        max_length=255,
        help_text=_("The claim “sub”. A person whose name is taken here is shown theirs when they try to sign in."),
    )
    # At another issuer, the same subject may be someone else.
    issuer = models.CharField(_("issuer"), max_length=500, editable=False)
    # When it was linked, or its provider last admitted the user. None once the provider's claims have ruled them out.
    confirmed_at = models.DateTimeField(null=True, default=timezone.now, editable=False)

    class Meta:
        ordering = ["id"]
        verbose_name, verbose_name_plural = _("identity"), _("identities")
        constraints = [models.UniqueConstraint(fields=["provider", "subject"], name="identity_subject")]

    def __str__(self) -> str:
        return f"{self.user} · {self.provider}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.issuer = self.provider.issuer
        super().save(*args, **kwargs)
