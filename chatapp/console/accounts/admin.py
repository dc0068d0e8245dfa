"""Identity providers in the admin, and the identities that link their people to users."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from agents.text import name_key
from chatapp.accounts.models import Identity, IdentityProvider
from chatapp.accounts.models.identities import parse_mappings
from chatapp.accounts.models.presets import PRESETS
from chatapp.accounts.sso.claims import Refused
from chatapp.accounts.sso.lapsing import lapsed_users_of
from chatapp.accounts.sso.memberships import groups_by_key
from chatapp.catalog.admin.secrets import HoldsSecret
from chatapp.console.accounts.login import go_to_provider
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
        widgets = dict.fromkeys(
            ["group_map", "allowed_groups", "allowed_domains"], forms.Textarea({"rows": 3, "class": "vLargeTextField"})
        )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        steps = ((each.label, each.steps) for each in PRESETS.values())
        self.fields["preset"].help_text = format_html_join("", "<p><strong>{}</strong>: {}</p>", steps)
        if self.instance.client_secret:
            self.fields["secret"].help_text = _("One is stored. It is kept unless you give another, or a new issuer.")

    def clean_group_map(self) -> str:
        """Refuses a group that does not exist. A misspelt group would be missed by a `deny`."""
        lines, known = str(self.cleaned_data["group_map"]), groups_by_key()
        for mapping in parse_mappings(lines):
            if name_key(mapping.group) not in known:
                raise forms.ValidationError(_("There is no group named “%(group)s”.") % {"group": mapping.group})
        return lines


@admin.register(IdentityProvider)
class IdentityProviderAdmin(HoldsSecret):
    form = IdentityProviderForm
    list_display = ["name", "label", "issuer", "enabled"]

    def get_fieldsets(self, request: HttpRequest, obj: IdentityProvider | None = None) -> Any:
        address = (obj or IdentityProvider(name="NAME")).redirect_uri(request)
        words = _("At the provider, register the redirect URI %(address)s") % {"address": address}
        client = ["preset", "issuer", "client_id", "secret", "remove_secret", "scopes"]
        return [
            (None, {"fields": ["name", "label", "enabled"]}),
            (_("Client"), {"fields": client, "description": words}),
            (_("Groups"), {"fields": ["groups_claim", "group_map"]}),
            (
                _("Who may sign in"),
                {"fields": ["allowed_groups", "admit_everyone", "allowed_domains", "session_hours", "token_days"]},
            ),
        ]

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, counts, lacking, protected = super().get_deleted_objects(objs, request)
        if names := ", ".join(map(str, lapsed_users_of(objs))):
            words = _("These users have not signed in through it for too long, and will be deactivated: %(names)s.")
            listed.insert(0, words % {"names": names})
        return listed, counts, lacking, protected

    def get_urls(self) -> list[URLPattern]:
        test = self.admin_site.admin_view(require_POST(self.test))
        return [path("<int:pk>/test/", test, name="accounts_identityprovider_test"), *super().get_urls()]

    def test(self, request: HttpRequest, pk: int) -> HttpResponse:
        try:
            return go_to_provider(request, get_object_or_404(IdentityProvider, pk=pk), is_test=True)
        except Refused as refusal:
            messages.error(request, str(refusal))
            return redirect("admin:accounts_identityprovider_change", pk)


@admin.register(Identity)
class IdentityAdmin(GuardedAdmin[Identity]):
    """Adding one is the only way for a provider's person to get an account that exists."""

    list_display = ["user", "provider", "subject", "issuer"]
    search_fields = ["user__username", "subject"]
    fields = ["user", "provider", "subject"]
