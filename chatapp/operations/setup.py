"""The page behind the one-time link: it makes the first user, and connects a model."""

import secrets
from contextlib import suppress
from typing import Any

from asgiref.sync import async_to_sync
from django import forms
from django.contrib import auth
from django.contrib.auth.password_validation import validate_password
from django.core.cache import cache
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache

from agents.providers.checks import check_answers
from agents.providers.discovery import describe, list_models
from agents.providers.errors import ProviderError
from agents.providers.facts import PRESETS, Preset
from agents.text import shorten
from chatapp.accounts.credentials import digest
from chatapp.accounts.models import User
from chatapp.audit.changes import acting_as
from chatapp.catalog.models import Model, Provider
from chatapp.catalog.models.providers import preset_choices
from chatapp.common.phrases import say
from chatapp.webforms.secrets import KeepsSecrets, SecretInput

LINK_SECONDS = 24 * 3600


def new_link() -> str | None:
    """The link's path, if there is no administrator. It replaces any earlier one."""
    if has_administrator():
        return None
    token = secrets.token_urlsafe(24)
    cache.set("setup", digest(token), LINK_SECONDS)
    return reverse("setup", args=[token])


def has_administrator() -> bool:
    return User.objects.filter(is_admin=True, is_active=True).exists()


def is_valid(token: str) -> bool:
    return constant_time_compare(cache.get("setup", ""), digest(token)) and not has_administrator()


class AccountForm(forms.ModelForm[User]):
    password = forms.CharField(
        label=_("Password"),
        strip=False,
        help_text=_("At least 10 characters."),
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
    )
    repeat = forms.CharField(label=_("Password again"), strip=False, widget=password.widget)

    class Meta:
        model = User
        fields = ["username"]
        widgets = {"username": forms.TextInput({"autofocus": True, "autocomplete": "username"})}

    def clean_password(self) -> str:
        validate_password(self.cleaned_data["password"], User(username=self.cleaned_data.get("username", "")))
        return str(self.cleaned_data["password"])

    def clean_repeat(self) -> str:
        if self.cleaned_data["repeat"] != self.data.get("password"):
            raise ValidationError(_("The two passwords differ."))
        return ""

    def save(self, commit: bool = True) -> User:
        self.instance.is_admin = self.instance.is_reviewer = True
        self.instance.set_password(self.cleaned_data["password"])
        return super().save(commit)


class ModelForm(KeepsSecrets, forms.Form):
    preset = forms.ChoiceField(label=_("Provider"), choices=preset_choices)
    base_url = forms.CharField(label=_("Base URL"), required=False, help_text=_("Empty for the provider's own."))
    api_key = forms.CharField(label=_("API key"), required=False, widget=SecretInput)
    model = forms.CharField(
        label=_("Model"),
        max_length=200,
        required=False,
        initial=PRESETS["zai"].suggested_model,
        help_text=_("Leave it empty to ask the server which it has."),
    )
    base_model = Model._meta.get_field("base_model").formfield()

    def clean(self) -> None:
        """Asks the model for a few words, so that the first chat does not open on an error."""
        if self.errors:
            return
        data = self.cleaned_data
        provider = Provider.objects.filter(name=data["preset"]).first() or Provider(name=data["preset"])
        provider.preset, provider.base_url, provider.api_key = data["preset"], data["base_url"], data["api_key"]
        provider.full_clean()
        if PRESETS[provider.preset].needs_key and not provider.api_key:
            raise ValidationError({"api_key": _("This provider needs a key.")})
        try:
            self.chosen = checked(provider, data["model"] or only_model(provider), data["base_model"])
        except ProviderError as error:
            raise ValidationError([say(error.sentence(PRESETS[provider.preset].title)) or "", error.detail]) from None

    def save(self) -> None:
        self.chosen.provider.save()
        self.chosen.save()


def only_model(provider: Provider) -> str:
    """The name of its model, if it has just one. Raises ValidationError and ProviderError."""
    if not PRESETS[provider.preset].lists_models:
        raise ValidationError({"model": _("Give the name of your deployment.")})
    names = sorted(async_to_sync(list_models)(Model(provider=provider).ready()))
    if not names:
        raise ValidationError({"model": _("The provider lists no model. Add one by its name.")})
    if len(names) > 1 or len(names[0]) > 200:
        raise ValidationError({"model": _("Give one of these: %(names)s") % {"names": shorten(", ".join(names), 600)}})
    return names[0]


def checked(provider: Provider, name: str, base_model: str) -> Model:
    """The model with what its server says of it, once it has answered. Raises ValidationError and ProviderError."""
    model = Model(name=name, provider=provider, base_model=base_model, default=True)
    model.clean()
    if model.preset.tells:
        with suppress(ProviderError):  # the request below says whether that matters
            model.learned = model.learned_from(async_to_sync(describe)(model.ready(), model.preset.tells))
    async_to_sync(check_answers)(model.ready())
    return model


@never_cache
def setup(request: HttpRequest, token: str) -> HttpResponse:
    if not is_valid(token):
        return spent(request)
    data: Any = request.POST or None
    account, model = (
        AccountForm(data, label_suffix=""),
        None if Model.objects.exists() else ModelForm(data, label_suffix=""),
    )
    if not (account.is_valid() and (model is None or model.is_valid())):
        presets = {name: for_page(preset) for name, preset in PRESETS.items()}
        return render(request, "setup.html", {"account": account, "model": model, "presets": presets})
    with transaction.atomic(), acting_as(account.instance.get_username):
        if not (is_valid(token) and cache.delete("setup")):
            return spent(request)
        user = account.save()
        if model:
            model.save()
    auth.login(request, user)
    return redirect("chat")


def for_page(preset: Preset) -> dict[str, object]:
    url = preset.base_url or preset.example_url
    return {"url": url, "model": preset.suggested_model, "deployments": preset.deployments}


def spent(request: HttpRequest) -> HttpResponse:
    detail = _("This link has been used, or is out of date. While there is no administrator, each start prints one.")
    return render(request, "problem.html", {"detail": detail}, status=404)
