from typing import Any

from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from chatapp.common.widgets import TEXTS
from chatapp.webforms.admin import GuardedAdmin


class HoldsSecret(GuardedAdmin[Any]):
    """Says so whenever a secret is gone, since the form cannot show it."""

    encrypted_field: str
    formfield_overrides = TEXTS

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        had_secret = change and getattr(type(obj).objects.get(pk=obj.pk), self.encrypted_field)
        super().save_model(request, obj, form, change)
        if had_secret and not getattr(obj, self.encrypted_field) and not form.cleaned_data.get("remove_secret"):
            messages.warning(request, _("The address changed, so the stored secret was removed. Enter it again."))
