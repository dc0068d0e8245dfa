"""Identity providers in the admin, and the identities that link their people to users."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.models import Identity, IdentityProvider
from chatapp.catalog.admin.secrets import HoldsSecret
from chatapp.webforms.admin import GuardedAdmin
from chatapp.webforms.secrets import SecretInput, SecretsForm


class IdentityProviderForm(SecretsForm):
    secret_fields = {"secret": "client_secret"}
    secret = forms.CharField(
        label=_("Client secret"),
        required=False,
        max_length=2000,
        widget=SecretInput,
    )
    remove_secret = forms.BooleanField(label=_("Remove the stored secret"), required=False)

    class Meta:
        widgets = {"allowed_groups": forms.Textarea({"rows": 3, "class": "vLargeTextField"})}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.client_secret:
            self.fields["secret"].help_text = _("One is stored. It is kept unless you give another, or a new issuer.")


@admin.register(IdentityProvider)
class IdentityProviderAdmin(HoldsSecret):
    form = IdentityProviderForm
    encrypted_field = "client_secret"
    list_display = ["name", "label", "issuer", "enabled"]

    def get_fieldsets(self, request: HttpRequest, obj: IdentityProvider | None = None) -> Any:
        address = (obj or IdentityProvider(name="NAME")).redirect_uri(request)
        words = _("At the provider, register the redirect URI %(address)s") % {"address": address}
        client = ["issuer", "client_id", "secret", "remove_secret", "scopes"]
        return [
            (None, {"fields": ["name", "label", "enabled"]}),
            (_("Client"), {"fields": client, "description": words}),
            (_("Groups"), {"fields": ["groups_claim", "allowed_groups", "admit_everyone"]}),
        ]


@admin.register(Identity)
class IdentityAdmin(GuardedAdmin[Identity]):
    """Adding one is the only way for a provider's person to get an account that exists."""

    list_display = ["user", "provider", "subject", "issuer"]
    search_fields = ["user__username", "subject"]
    fields = ["user", "provider", "subject"]
