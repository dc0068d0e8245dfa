"""The page behind the one-time link: it makes the first user, and connects a model."""

import secrets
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
from agents.providers.errors import ProviderError
from agents.providers.facts import PRESETS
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
    model = forms.CharField(label=_("Model"), max_length=200, initial=PRESETS["zai"].suggested_model)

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
        self.chosen = Model(name=data["model"], provider=provider, default=True)
        try:
            async_to_sync(check_answers)(self.chosen.ready())
        except ProviderError as error:
            raise ValidationError([say(error.sentence(PRESETS[provider.preset].title)) or "", error.detail]) from None

    def save(self) -> None:
        self.chosen.provider.save()
        self.chosen.save()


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
        presets = {name: {"url": each.base_url, "model": each.suggested_model} for name, each in PRESETS.items()}
        return render(request, "setup.html", {"account": account, "model": model, "presets": presets})
    with transaction.atomic(), acting_as(account.instance.get_username):
        if not (is_valid(token) and cache.delete("setup")):
            return spent(request)
        user = account.save()
        if model:
            model.save()
    auth.login(request, user)
    return redirect("chat")


def spent(request: HttpRequest) -> HttpResponse:
    detail = _("This link has been used, or is out of date. While there is no administrator, each start prints one.")
    return render(request, "problem.html", {"detail": detail}, status=404)
