"""A new user chooses their own password, behind a link that works once."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.tokens import default_token_generator
from django.contrib.auth.views import PasswordResetConfirmView
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.models import User
from chatapp.accounts.totp import is_enrolled
from chatapp.audit.chain import record
from chatapp.audit.changes import acting_as
from chatapp.common.addresses import absolute
from chatapp.console.pages import page

PENDING_SHOWN = 100


class InviteForm(forms.ModelForm[User]):
    class Meta:
        model = User
        fields = ["username", "name", "email", "groups"]
        widgets = {"groups": forms.CheckboxSelectMultiple}

    def clean_username(self) -> str:
        name: str = User.normalize_username(self.cleaned_data["username"])
        if not (known := User.objects.filter(username__iexact=name).first()):
            return name
        raise forms.ValidationError(why_not_invited(known))


def why_not_invited(user: User) -> str:
    """Says what to do about an account that exists, with a link to its page."""
    if not user.is_active:
        words = _("{account} is deactivated. Turn on “Active” on its page and try again, or choose another name.")
    elif unused_accounts().filter(pk=user.pk).exists():
        words = _("{account} exists, and has not been used yet. For a new link, use its button below.")
    else:
        words = _("{account} exists, and is in use. Choose another name, or set a password on its page.")
    link = format_html('<a href="{}">{}</a>', reverse("admin:accounts_user_change", args=[user.pk]), user)
    return format_html(str(words), account=link)


def unused_accounts() -> QuerySet[User]:
    """The accounts that nobody has signed in to, by any means.

    A link to any other would open someone's conversations.
    """
    without_password = User.objects.filter(password__startswith=UNUSABLE_PASSWORD_PREFIX, is_active=True)
    return without_password.filter(last_login=None, identity=None, tokens=None, conversation=None, approval=None)


def invite(request: HttpRequest) -> HttpResponse:
    renewed = request.POST.get("renew", "")[:18]
    form = InviteForm(None if renewed else request.POST or None)
    invited, link = None, ""
    with transaction.atomic():
        if renewed.isdecimal() and not (invited := unused_accounts().filter(pk=renewed).first()):
            messages.error(request, why_not_invited(get_object_or_404(User, pk=renewed)))
        if form.is_valid():
            form.instance.set_unusable_password()
            invited, form = form.save(), InviteForm()
        if invited:
            link = absolute(request, new_link(invited, by=request.user.get_username()))
    named = request.POST.get("username", "").replace("\0", "").strip()
    pending = [*unused_accounts().filter(username__iexact=named), *unused_accounts().order_by("-pk")[:PENDING_SHOWN]]
    return page(
        request, "invite", _("Invite by link"), form=form, invited=invited, link=link, pending=dict.fromkeys(pending)
    )


def new_link(user: User, *, by: str) -> str:
    """The link's path. A link's token is derived from the unusable password, so a new one ends any earlier link."""
    user.set_unusable_password()
    user.save(update_fields=["password"])
    record(by, "user.invited", user.subject, user.about)
    return reverse(
        "invitation", args=[urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    )


class Invitation(PasswordResetConfirmView):
    template_name, success_url, post_reset_login = "account/invitation.html", "/", True

    def get_user(self, uidb64: str) -> Any:
        user: Any = super().get_user(uidb64)
        return user if user and user.is_active else None

    def form_valid(self, form: Any) -> HttpResponse:
        self.post_reset_login = not is_enrolled(form.user)  # a link does not stand in for a code
        with transaction.atomic(), acting_as(form.user.get_username):
            return super().form_valid(form)
