import re
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator
from django.db import models
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from agents.text import name_key
from chatapp.accounts.models.people import User
from chatapp.audit.changes import recorded
from chatapp.common.secrets import SecretField


def is_protected(url: str) -> bool:
    """Only on this computer do a secret and a token go unencrypted."""
    return bool(re.fullmatch(r"(https://[\w.-]+|http://(localhost|127\.0\.0\.1))(:\d+)?(/[!-~]*)?", url, re.ASCII))


def valid_issuer(url: str) -> None:
    if not is_protected(url) or re.search(r"[?#]|/\.well-known/", url):
        raise ValidationError(_("Give an https address, without /.well-known/. Only localhost may use http."))


@recorded
class IdentityProvider(models.Model):
    name = models.SlugField(_("name"), unique=True, help_text=_("Part of the redirect URI, such as “company”."))
    label = models.CharField(_("label"), max_length=100, blank=True, help_text=_("For the button on the sign-in page."))
    enabled = models.BooleanField(_("enabled"), default=True)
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

    class Meta:
        ordering = ["name"]
        verbose_name, verbose_name_plural = _("identity provider"), _("identity providers")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.allowed_groups and not self.groups_claim:
            raise ValidationError({"groups_claim": _("To admit only some groups, name the claim that holds them.")})
        if self.allowed_groups and self.admit_everyone:
            raise ValidationError({"admit_everyone": _("Admit either everyone or some groups, not both.")})

    @property
    def title(self) -> str:
        return self.label or self.name

    def admits(self, groups: list[str]) -> bool:
        allowed = {name_key(line) for line in self.allowed_groups.splitlines()}
        return not self.allowed_groups or any(name_key(name) in allowed for name in groups)

    def redirect_uri(self, request: HttpRequest) -> str:
        path = reverse("oidc_return", args=[self.name])
        return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)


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

    class Meta:
        ordering = ["id"]
        verbose_name, verbose_name_plural = _("identity"), _("identities")
        constraints = [models.UniqueConstraint(fields=["provider", "subject"], name="identity_subject")]

    def __str__(self) -> str:
        return f"{self.user} · {self.provider}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.issuer = self.provider.issuer
        super().save(*args, **kwargs)
