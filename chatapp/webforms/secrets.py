"""Controls whose value is never sent back to the browser, and keeping that value while a form's errors are mended."""

from base64 import b64decode, b64encode
from datetime import timedelta
from secrets import token_urlsafe
from typing import Any

from django import forms
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils.html import format_html
from django.utils.translation import gettext as _

from chatapp.common.visible import visible
from chatapp.webforms.models import Ticket

KEPT = timedelta(hours=1)


class SecretInput(forms.PasswordInput):
    def __init__(self) -> None:
        super().__init__({"autocomplete": "new-password", "class": "vTextField"})


class SecretTextarea(forms.Textarea):
    render_value = False

    def format_value(self, value: Any) -> None:
        return None


class SecretsForm(forms.ModelForm[Any]):
    """Sets its row's secrets, which it never shows. An empty control keeps one, unless `remove_secret` is ticked."""

    secret_fields: dict[str, str]  # the model's field, by the name of its control
    removers: dict[str, str] = {}  # by the name of a control, the box that is its own in place of `remove_secret`

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        boxes = {self.remover(each) for each, name in self.secret_fields.items() if getattr(self.instance, name)}
        for box in {"remove_secret", *self.removers.values()} - boxes:
            self.fields[box].widget = forms.HiddenInput()

    def remover(self, control: str) -> str:
        return self.removers.get(control, "remove_secret")

    def clean(self) -> None:
        super().clean()
        for control, name in self.secret_fields.items():
            if (given := self.cleaned_data.get(control, "")) or self.cleaned_data.get(self.remover(control)):
                setattr(self.instance, name, given)


class KeepsSecrets(forms.BaseForm):
    """A mixin. A secret or a file need not be given again after an error. Its template must show `form.kept`.

    What is kept is dropped if its box "Discard it" is ticked, or if its rival has been filled in or changed since.
    That is the control `remove_secret`, unless the form's `rivals` names another.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.is_bound:
            return
        ticket = self.data.get(self.add_prefix("kept"))
        self.put_back((self.ticket(ticket).read() or {}) if ticket else {})
        for name in self.given():
            self.fields[name].help_text = self.offer_to_discard(name)

    def ticket(self, secret: str) -> Ticket:
        """A key that was typed for one provider is not kept for another."""
        return Ticket(f"kept {secret} {self.data.get(self.add_prefix('preset'), '')}")

    def given(self) -> list[str]:
        kinds = (SecretInput, SecretTextarea, forms.FileInput)
        return [name for name, field in self.fields.items() if isinstance(field.widget, kinds) and self.given_for(name)]

    def given_for(self, name: str) -> Any:
        return self.fields[name].widget.value_from_datadict(self.data, self.files, self.add_prefix(name))

    def rival_value(self, name: str) -> str:
        rival = getattr(self, "rivals", {}).get(name, "remove_secret")
        return str(self.data.get(self.add_prefix(rival), ""))

    def discard_box(self, name: str) -> str:
        return self.add_prefix(f"{name}-discard")

    def offer_to_discard(self, name: str) -> str:
        if isinstance(value := self.given_for(name), str):
            words = _("What you gave before is kept. Fill this in only to replace it.")
        else:
            words = _("The file “%(name)s” is kept. Choose one only to replace it.") % {"name": visible(value.name)}
        box = '{} <label class="discard"><input type="checkbox" name="{}"> {}</label>'
        return format_html(box, words, self.discard_box(name), _("Discard it"))

    def put_back(self, kept: dict[str, Any]) -> None:
        for name, entry in kept.items():
            if name not in self.fields or self.given_for(name) or self.discard_box(name) in self.data:
                continue
            if self.rival_value(name) not in ("", entry["rival"]):
                continue
            if isinstance(value := entry["value"], str):
                data: Any = self.data.copy()  # type: ignore[attr-defined]
                data[self.add_prefix(name)], self.data = value, data
            else:
                self.files = self.files.copy()
                self.files[self.add_prefix(name)] = SimpleUploadedFile(value[0], b64decode(value[1]))

    def kept(self) -> str:
        """Stores what was given, and gives the hidden input with its ticket."""
        if not (self.is_bound and (names := self.given())):
            return ""
        entries = {name: {"value": storable(self.given_for(name)), "rival": self.rival_value(name)} for name in names}
        ticket = self.ticket(secret := token_urlsafe())
        ticket.claim(KEPT)
        ticket.write(entries, KEPT)
        return format_html('<input type="hidden" name="{}" value="{}">', self.add_prefix("kept"), secret)


def storable(value: Any) -> object:
    if isinstance(value, str):
        return value
    value.seek(0)
    return [value.name, b64encode(value.read()).decode()]
