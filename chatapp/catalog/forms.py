"""The admin's forms for things that hold secrets. A secret goes in, and is never shown again."""

from typing import Any

from django import forms
from django.core.validators import RegexValidator
from django.utils.html import escape
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.forms import LimitedToGroups
from chatapp.catalog.models import Provider, Settings, Tool, Toolset
from chatapp.catalog.models.toolsets import valid_secret
from chatapp.webforms.secrets import SecretInput, SecretTextarea

ONCE = {"autocomplete": "off", "spellcheck": "false"}


class FactsField(forms.JSONField):
    widget = forms.Textarea({"rows": 3, "class": "vLargeTextField code", **ONCE})

    def prepare_value(self, value: Any) -> Any:
        return "" if value is None else super().prepare_value(value)


class BindingsField(forms.CharField):
    """A line for each, such as “X-User: email”."""

    widget = forms.Textarea({"rows": 2, "class": "vLargeTextField code", **ONCE})

    def __init__(self, encoder: object = None, decoder: object = None, **kwargs: Any) -> None:
        words = _("One on each line, as “NAME: email”, or username, name or groups. The model cannot see or set it.")
        kwargs.update(help_text=words, show_hidden_initial=False)
        super().__init__(**kwargs)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(f"{name}: {fact}" for name, fact in value.items()) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, str]:
        pairs = [line.rpartition(":") for line in super().clean(value).splitlines() if line.strip()]
        return {name.strip(): fact.strip().lower() for name, _colon, fact in pairs}

    def has_changed(self, initial: Any, data: Any) -> bool:
        return (initial or {}) != self.clean(data)


def given_secret(data: dict[str, Any], name: str) -> str | None:
    """None keeps what is stored."""
    return data.get(name) or ("" if data.get("remove_secret") else None)


class ProviderForm(forms.ModelForm[Provider]):
    key = forms.CharField(
        label=_("API key"),
        required=False,
        widget=SecretInput,
        validators=Provider._meta.get_field("api_key").validators,
    )
    remove_secret = forms.BooleanField(label=_("Remove the stored key"), required=False)

    class Meta:
        field_classes = {"facts": FactsField}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.api_key:
            self.fields["key"].help_text = _("A key is stored. It is kept unless you give another, or a new address.")
        else:
            self.fields["remove_secret"].widget = forms.HiddenInput()

    def save(self, commit: bool = True) -> Provider:
        self.instance.set_key(given_secret(self.cleaned_data, "key"))
        return super().save(commit)


class ToolForm(forms.ModelForm[Tool]):
    class Meta:
        field_classes = {"bound": BindingsField, "bound_headers": BindingsField}


class HttpToolForm(ToolForm):
    headers = forms.CharField(
        label=_("Secret headers"),
        required=False,
        widget=SecretTextarea({"rows": 2, "class": "vLargeTextField code", "data-secret": True, **ONCE}),
        validators=Tool._meta.get_field("secret_headers").validators,
        help_text=_("One on each line, such as “Authorization: Bearer …”. They are encrypted, and never shown again."),
    )
    remove_secret = forms.BooleanField(label=_("Remove the stored headers"), required=False)

    class Meta(ToolForm.Meta):
        widgets = {
            "description": forms.Textarea({"rows": 3, "class": "vLargeTextField"}),
            "parameters": forms.Textarea({"rows": 8, "class": "vLargeTextField code", "data-parameters": True, **ONCE}),
            "url": forms.TextInput({"class": "vLargeTextField"}),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if names := ", ".join(self.instance.headers):
            self.fields["headers"].help_text = gettext(
                "Stored: %(names)s. They are kept unless you give others, or a new URL."
            ) % {"names": escape(names)}
        else:
            self.fields["remove_secret"].widget = forms.HiddenInput()

    def save(self, commit: bool = True) -> Tool:
        self.instance.set_headers(given_secret(self.cleaned_data, "headers"))
        return super().save(commit)


class ModelForm(LimitedToGroups):
    class Meta:
        field_classes = {"facts": FactsField}


class ToolsetForm(forms.ModelForm[Toolset]):
    key = forms.CharField(
        label=_("Shared secret"),
        required=False,
        widget=SecretInput,
        validators=[valid_secret],
        help_text=_("A token, an API key, or USER:PASSWORD. It is kept unless you give another, or a new address."),
    )
    remove_secret = forms.BooleanField(label=_("Remove the stored secret"), required=False)
    address = forms.CharField(
        label=_("Document URL"),
        help_text=_("Such as https://shop.example.com/openapi.json."),
        required=False,
        max_length=2000,
        widget=forms.TextInput({"class": "vTextField"}),
        validators=[RegexValidator(r"(?i)\Ahttps?://", _("Give an address that starts with http:// or https://."))],
    )
    upload = forms.FileField(label=_("Or a file"), required=False, help_text=_("JSON or YAML, up to 4 MB."))
    rivals = {"upload": "address"}

    class Meta:
        field_classes = {"bound_headers": BindingsField}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.document = b""
        for name in self.fields.keys() & {"url", "searxng", "provider"}:
            self.fields[name].required = True
        if self.instance.is_fetched:
            self.initial["address"] = self.instance.openapi
        if not self.instance.secret:
            self.fields["remove_secret"].widget = forms.HiddenInput()

    def clean(self) -> None:
        super().clean()
        if upload := self.cleaned_data.get("upload"):
            self.instance.openapi, self.document = f"({upload.name})", upload.read()  # no path, and no URL
        elif address := self.cleaned_data.get("address"):
            self.instance.openapi = address

    def _update_errors(self, errors: forms.ValidationError) -> None:
        """The model knows the document's address under another name than this form."""
        faults = getattr(errors, "error_dict", {})
        if "openapi" in faults:
            faults["address"] = faults.pop("openapi")
        super()._update_errors(errors)  # type: ignore[misc]

    def save(self, commit: bool = True) -> Toolset:
        self.instance.set_secrets(given_secret(self.cleaned_data, "key"))
        return super().save(commit)


class SettingsForm(forms.ModelForm[Settings]):
    password = forms.CharField(
        label=_("Mail password"),
        required=False,
        strip=False,
        widget=SecretInput,
    )
    remove_secret = forms.BooleanField(label=_("Remove the stored password"), required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.smtp_password:
            self.fields["remove_secret"].widget = forms.HiddenInput()

    def save(self, commit: bool = True) -> Settings:
        self.instance.set_smtp_password(given_secret(self.cleaned_data, "password"))
        return super().save(commit)
