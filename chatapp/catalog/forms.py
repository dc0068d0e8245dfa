"""The admin's forms for things that hold secrets. A secret goes in, and is never shown again."""

import re
from copy import copy
from typing import Any

from django import forms
from django.utils.html import escape
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.forms import LimitedToGroups
from chatapp.catalog.links import fault_in, stored_tool
from chatapp.catalog.models import Provider, Tool
from chatapp.catalog.models.toolsets import valid_secret
from chatapp.common.secrets import clear_moved_secrets
from chatapp.webforms.secrets import SecretInput, SecretsForm, SecretTextarea

NO_TYPING_AIDS = {"autocomplete": "off", "spellcheck": "false"}


class FactsField(forms.JSONField):
    widget = forms.Textarea({"rows": 3, "class": "vLargeTextField code", **NO_TYPING_AIDS})

    def prepare_value(self, value: Any) -> Any:
        return "" if value is None else super().prepare_value(value)


class PairsField(forms.CharField):
    """A JSON object of texts, edited as a line for each key, such as “region: eu” or “region=eu”."""

    widget = forms.Textarea({"rows": 2, "class": "vLargeTextField code", **NO_TYPING_AIDS})
    hint = _("One on each line, as “NAME: value”. They are shown and recorded, so give no secret here.")

    def __init__(self, encoder: object = None, decoder: object = None, **kwargs: Any) -> None:
        kwargs.update(help_text=self.hint, show_hidden_initial=False)
        super().__init__(**kwargs)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(f"{name}: {text}" for name, text in value.items()) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, str]:
        return dict(self.pair_in(line) for line in super().clean(value).splitlines() if line.strip())

    def pair_in(self, line: str) -> tuple[str, str]:
        name, *rest = re.split("[:=]", line, maxsplit=1)
        return name.strip(), "".join(rest).strip()

    def has_changed(self, initial: Any, data: Any) -> bool:
        return (initial or {}) != self.clean(data)


class BindingsField(PairsField):
    """A line for each name that is bound to a fact about the user, such as “X-User: email”."""

    hint = _("One on each line, as “NAME: email”, or username, name or groups. The model cannot see or set it.")

    def pair_in(self, line: str) -> tuple[str, str]:
        name, _colon, fact = line.rpartition(":")
        return name.strip(), fact.strip().lower()


def secret_headers_field() -> forms.CharField:
    return forms.CharField(
        label=_("Secret headers"),
        required=False,
        widget=SecretTextarea({"rows": 2, "class": "vLargeTextField code", "data-secret": True, **NO_TYPING_AIDS}),
        validators=Tool._meta.get_field("secret_headers").validators,
        help_text=_("One on each line, such as “Authorization: Bearer …”. They are encrypted, and never shown again."),
    )


def stored_headers_help(headers: dict[str, str]) -> str:
    words = gettext("Stored: %(names)s. They are kept unless you give others, or a new URL.")
    return words % {"names": escape(", ".join(headers))}


class ProviderForm(SecretsForm):
    secret_fields = {"key": "api_key", "headers": "secret_headers"}
    key = forms.CharField(
        label=_("API key"),
        required=False,
        widget=SecretInput,
        validators=Provider._meta.get_field("api_key").validators,
    )
    remove_secret = forms.BooleanField(label=_("Remove the stored key"), required=False)
    headers = secret_headers_field()
    remove_headers = forms.BooleanField(label=_("Remove the stored headers"), required=False)
    removers = rivals = {"headers": "remove_headers"}

    class Meta:
        field_classes = {"facts": FactsField}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.api_key:
            self.fields["key"].help_text = _("A key is stored. It is kept unless you give another, or a new address.")
        if self.instance.secret_headers:
            self.fields["headers"].help_text = stored_headers_help(self.instance.headers)


class ToolForm(forms.ModelForm[Tool]):
    class Meta:
        field_classes = {"bound": BindingsField, "bound_headers": BindingsField}
        widgets: dict[str, forms.Widget] = {"summary": forms.TextInput({"class": "vLargeTextField"})}

    def full_clean(self) -> None:
        """Refuses an edit that breaks the tool's preview or undo.

        One that was broken already is a trouble on the first page, and must not keep anyone from denying the tool.
        """
        before = copy(self.instance)
        super().full_clean()
        if not self.is_bound or self.errors:
            return

        def find(name: str) -> Tool | None:
            return self.instance if name == before.name else stored_tool(name)

        sentences = {
            "preview": gettext("This would break the tool's preview. Change or remove that first. %(cause)s"),
            "undo": gettext("This would break the tool's undo. Change or remove that first. %(cause)s"),
        }
        for field, words in sentences.items():
            if (fault := fault_in(self.instance, field, find)) and not fault_in(before, field, stored_tool):
                self.add_error(None, words % {"cause": fault})


class HttpToolForm(ToolForm, SecretsForm):
    secret_fields = {"headers": "secret_headers"}
    headers = secret_headers_field()
    remove_secret = forms.BooleanField(label=_("Remove the stored headers"), required=False)

    class Meta(ToolForm.Meta):
        widgets = ToolForm.Meta.widgets | {
            "description": forms.Textarea({"rows": 3, "class": "vLargeTextField"}),
            "parameters": forms.Textarea(
                {"rows": 8, "class": "vLargeTextField code", "data-parameters": True, **NO_TYPING_AIDS}
            ),
            "url": forms.TextInput({"class": "vLargeTextField"}),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.headers:
            self.fields["headers"].help_text = stored_headers_help(self.instance.headers)


class ModelForm(LimitedToGroups):
    class Meta:
        field_classes = {"facts": FactsField}


class ToolsetForm(SecretsForm):
    secret_fields = {"key": "secret", "client_key": "client_secret"}
    key = forms.CharField(
        label=_("Shared secret"),
        required=False,
        widget=SecretInput,
        validators=[valid_secret],
        help_text=_("A token, an API key, or USER:PASSWORD. It is kept unless you give another, or a new address."),
    )
    client_key = forms.CharField(
        label=_("Client secret"),
        required=False,
        widget=SecretInput,
        validators=[valid_secret],
        help_text=_("It is kept unless you give another, or a new address, token URL or issuer."),
    )
    remove_secret = forms.BooleanField(label=_("Remove the stored secret"), required=False)
    uploaded = b""  # what its source is to read, if the form has taken a file

    class Meta:
        field_classes = {"bound_headers": BindingsField, "variables": PairsField, "headers": PairsField}


class SettingsForm(LimitedToGroups, SecretsForm):
    box, chosen = "clients_restricted", "client_groups"
    secret_fields = {"password": "smtp_password", "client_secret": "smtp_client_secret", "headers": "siem_headers"}
    password = forms.CharField(
        label=_("Mail password"),
        required=False,
        strip=False,
        widget=SecretInput,
    )
    client_secret = forms.CharField(label=_("Client secret"), required=False, max_length=2000, widget=SecretInput)
    remove_secret = forms.BooleanField(label=_("Remove the stored password and client secret"), required=False)
    headers = secret_headers_field()
    remove_headers = forms.BooleanField(label=_("Remove the stored headers"), required=False)
    removers = rivals = {"headers": "remove_headers"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["siem_format"].required = False  # with none, it stays as it is
        if self.instance.siem_headers:
            self.fields["headers"].help_text = stored_headers_help(self.instance.headers)

    def clean_siem_format(self) -> str:
        return str(self.cleaned_data["siem_format"] or self.instance.siem_format)

    def _post_clean(self) -> None:
        """Requires a client secret for mail with OAuth.

        Only now does the row have its new addresses, which decide whether the client secret stays.
        """
        before = copy(self.instance)
        super()._post_clean()  # type: ignore[misc]
        after = copy(self.instance)
        clear_moved_secrets(before, after)
        if after.smtp_token_url and not after.smtp_client_secret:
            self.add_error(
                "client_secret", _("Mail with OAuth needs a client secret, and a new address needs it again.")
            )

    class Meta:
        widgets = {"client_metadata_hosts": forms.Textarea({"rows": 2, "class": "vLargeTextField"})}
        help_texts = {
            "totp_for_signers": _(
                "The members of each group that countersigns for a permission or rule, and their allowed delegates."
            )
        }
