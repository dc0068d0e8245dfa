from typing import Any

from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from chatapp.common.widgets import TEXTS
from chatapp.webforms.admin import GuardedAdmin


class HoldsSecret(GuardedAdmin[Any]):
    """Warns when a new address has cleared a secret, since the form cannot show that."""

    formfield_overrides = TEXTS

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        before = change and type(obj).objects.get(pk=obj.pk)
        super().save_model(request, obj, form, change)
        secrets = getattr(form, "secret_fields", {}) if before else {}
        gone = [control for control, name in secrets.items() if getattr(before, name) and not getattr(obj, name)]
        if any(not form.cleaned_data.get(form.remover(control)) for control in gone):
            messages.warning(request, _("The address changed, so the stored secret was removed. Enter it again."))
