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
        names = [self.encrypted_field, *getattr(form, "secret_fields", {}).values()]
        before = change and type(obj).objects.get(pk=obj.pk)
        super().save_model(request, obj, form, change)
        is_gone = before and any(getattr(before, name) and not getattr(obj, name) for name in names)
        boxes = ["remove_secret", *getattr(form, "removers", {}).values()]
        if is_gone and not any(map(form.cleaned_data.get, boxes)):
            messages.warning(request, _("The address changed, so the stored secret was removed. Enter it again."))
