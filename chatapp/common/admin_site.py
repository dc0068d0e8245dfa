from typing import Any

from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

ORDER = ["catalog", "permissions", "accounts", "routines"]  # the order in which a new installation is set up
PAGES = [
    ("permissions", "grid", _("Permission grid")),
    ("permissions", "tester", _("Policy tester")),
    ("permissions", "access", _("Who can do what")),
    ("accounts", "retention", _("Retention")),
    ("accounts", "erasure", _("Erase a user")),
]


class AdminSite(admin.AdminSite):
    site_title = site_header = "Countersign"
    index_title = _("Administration")

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        """The admin's own form would get past allauth's rate limits."""
        response: HttpResponse = secure_admin_login(lambda request: redirect("admin:index"))(request)
        return response

    def password_change(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        return redirect("account_change_password")

    def register(self, model_or_iterable: Any, admin_class: Any = None, **options: Any) -> None:
        """Django and allauth register models of their own, which are unused here, and whose changes go unrecorded."""
        if (admin_class or model_or_iterable).__module__.startswith("chatapp."):
            super().register(model_or_iterable, admin_class, **options)

    def get_urls(self) -> list[Any]:
        """No model here has a page of its own for "View on site" to lead to."""
        return [url for url in super().get_urls() if getattr(url, "name", "") != "view_on_site"]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        apps = sorted(super().get_app_list(request, app_label), key=lambda app: ORDER.index(app["app_label"]))
        for app in apps:
            app["models"] += [
                {
                    "name": title,
                    "object_name": name,
                    "admin_url": reverse(name),
                    "view_only": True,
                }
                for label, name, title in PAGES
                if label == app["app_label"]
            ]
        return apps
