from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from chatapp.catalog.admin.secrets import HoldsSecret
from chatapp.catalog.forms import SettingsForm
from chatapp.catalog.models import Settings


@admin.register(Settings)
class SettingsAdmin(HoldsSecret):
    form = SettingsForm
    filter_horizontal = ["client_groups"]
    fieldsets = [
        (None, {"fields": ["system_prompt", "title_model", "tools_enabled", "approval_hours"]}),
        (_("Limits"), {"fields": [field.name for field in Settings._meta.fields if field.name.startswith("max_")]}),
        (
            _("Require an authenticator app of"),
            {
                "fields": ["totp_for_admins", "totp_for_reviewers", "totp_for_signers"],
                "description": _("Until they set one up, they can do nothing else, and their API tokens are refused."),
            },
        ),
        (
            _("Other clients"),
            {"fields": ["clients_enabled", "clients_restricted", "client_groups", "client_metadata_hosts"]},
        ),
        (_("Email to signers and users"), {"fields": ["smtp_url", "password", "remove_secret", "email_from"]}),
        (
            _("Email with OAuth, in place of a password"),
            {
                "fields": ["smtp_token_url", "smtp_client_id", "client_secret", "smtp_scope"],
                "description": _("For Exchange Online, whose mail server is smtp://smtp.office365.com:587."),
            },
        ),
        (
            _("Push the audit record to a SIEM"),
            {
                "fields": ["siem_url", "siem_format", "headers", "remove_headers"],
                "description": _("Arguments and results go only if a reviewer turns that on, under Review."),
            },
        ),
    ]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return redirect("admin:catalog_settings_change", Settings.objects.get().pk)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Settings | None = None) -> bool:
        return False
