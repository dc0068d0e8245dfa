"""The pages that add and remove a passkey, and signing in with one.

Such a form takes two requests: its script fetches a challenge, and then sends the form with the device's response.
"""

import secrets
import time
from datetime import timedelta
from typing import Any

from allauth.account.internal.flows.login import record_authentication
from allauth.account.utils import get_next_redirect_url, perform_login
from allauth.decorators import rate_limit
from django import forms
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from chatapp.accounts import passkey_changes, passkeys, sessions
from chatapp.accounts.authentication import from_page
from chatapp.accounts.models import User
from chatapp.accounts.relying_party import PROMPT_SECONDS, relying_party
from chatapp.accounts.sign_in import note_failure
from chatapp.common.errors import Conflict, Forbidden, Invalid, Refusal
from chatapp.common.visible import in_order
from chatapp.console.accounts.login import needs_recent_sign_in, refused
from chatapp.webforms.models import Ticket
from evidence.passkeys import UNSOUND

ADDING, SIGNING_IN = "challenge_for_adding", "challenge_for_signing_in"  # keys in the session
MAX_RESPONSE_CHARACTERS = 32_000  # the largest keys and signatures, ML-DSA's, have under 5,000 bytes


class NameForm(forms.Form):
    name = forms.CharField(
        label=gettext_lazy("Name"),
        max_length=passkey_changes.MAX_NAME_CHARACTERS,
        help_text=gettext_lazy("To tell it from your others, such as “Work laptop”. It is kept with what you sign."),
    )


def new_challenge(request: HttpRequest, purpose: str) -> bytes:
    challenge = secrets.token_bytes(32)
    request.session[purpose] = [challenge.hex(), time.time()]
    return challenge


def take_challenge(request: HttpRequest, purpose: str) -> bytes:
    """Gives this browser's challenge once. The ticket decides between two requests that have read the same session."""
    challenge, made_at = request.session.pop(purpose, ["", 0])
    if time.time() - made_at > PROMPT_SECONDS or not Ticket(challenge).claim(timedelta(seconds=PROMPT_SECONDS)):
        raise Invalid(_("This took over 5 minutes, was sent before, or began in another browser. Try again."))
    return bytes.fromhex(challenge)


def device_response(request: HttpRequest) -> Any:
    """The JSON in the form's field `credential`."""
    text = request.POST.get("credential", "")[:MAX_RESPONSE_CHARACTERS]
    try:
        return forms.JSONField().clean(text)
    except (forms.ValidationError, ValueError, RecursionError) as error:
        raise Invalid(_("No passkey was sent. Allow JavaScript on this page, and try again.")) from error


def refusal_as_json(refusal: Refusal) -> JsonResponse:
    return JsonResponse({"detail": str(refusal)}, status=refusal.status)


@require_POST
@login_required
def begin_adding(request: HttpRequest) -> HttpResponse:
    """Gives the browser its options for making a passkey.

    It checks the name too, or the device would keep a passkey that the form then refuses.
    """
    user, form = from_page(request).user, NameForm(request.POST)
    try:
        if not sessions.is_recent(request):
            raise Conflict(_("You signed in over 15 minutes ago. Reload the page, and sign in again."))
        if not form.is_valid():
            raise Invalid(_("Give a name of 1 to %(most)s characters.") % {"most": passkey_changes.MAX_NAME_CHARACTERS})
        passkey_changes.check_room(user, form.cleaned_data["name"])
        return JsonResponse(passkey_changes.creation_options(request, user, new_challenge(request, ADDING)))
    except Refusal as refusal:
        return refusal_as_json(refusal)


@needs_recent_sign_in
def add(request: HttpRequest) -> HttpResponse:
    user, form, onward = from_page(request).user, NameForm(request.POST or None), get_next_redirect_url(request)
    if form.is_valid():
        name = form.cleaned_data["name"]
        try:
            passkey_changes.add(request, user, name, take_challenge(request, ADDING), device_response(request))
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            if not onward:  # the chat shows no such message
                messages.success(request, _("The passkey “%(name)s” has been added.") % {"name": in_order(name)})
            return redirect(onward or "sign_ins")
    context = {"form": form, "onward": onward, "obstacle": obstacle(request, user)}
    return render(request, "mfa/passkeys/add.html", context)


def obstacle(request: HttpRequest, user: User) -> str:
    """Why no passkey can be added, whatever its name."""
    try:
        relying_party(request)
        passkey_changes.check_room(user, "")
    except Conflict as refusal:
        return str(refusal)
    return ""


@needs_recent_sign_in
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    user = from_page(request).user
    if not (passkey := passkeys.passkeys_of(user).filter(pk=pk).first()):
        messages.warning(request, _("That passkey is no longer among yours."))
    elif request.method != "POST":
        return render(request, "mfa/passkeys/remove.html", {"name": in_order(passkey.data["name"])})
    else:
        passkey_changes.remove(user, pk)
        name = in_order(passkey.data["name"])
        messages.success(request, _("The passkey “%(name)s” has been removed.") % {"name": name})
    return redirect("sign_ins")


@require_POST
@rate_limit(action="passkey_challenge")  # type: ignore[untyped-decorator]
def begin_signing_in(request: HttpRequest) -> HttpResponse:
    try:
        return JsonResponse(passkeys.options_for(relying_party(request), [], new_challenge(request, SIGNING_IN)))
    except Conflict as refusal:
        return refusal_as_json(refusal)


@require_POST
@rate_limit(action="login")  # type: ignore[untyped-decorator]
def sign_in(request: HttpRequest) -> HttpResponse:
    """A passkey stands in for the password. It does not stand in for a code: it may be older than the app."""
    user = None
    try:
        challenge, response = take_challenge(request, SIGNING_IN), device_response(request)
        user = claimed_owner(response)
        passkeys.verify(request, user, challenge, response)
        check_may_sign_in(user)
    except Refusal as refusal:
        note_failure(request, user, methods=["passkey"], reason=str(refusal))
        return refused(request, str(refusal), refusal.status)
    if request.user.is_authenticated:
        auth.logout(request)
    record_authentication(request, user, "passkey")
    onward: HttpResponse = perform_login(request, user, redirect_url=get_next_redirect_url(request))
    return onward


def claimed_owner(response: Any) -> User:
    """The user whose passkey the response names. That it was made with that passkey is still to be checked."""
    try:
        credential_id = urlsafe_base64_encode(urlsafe_base64_decode(response["rawId"]))
    except UNSOUND:
        credential_id = ""
    if not (passkey := passkey_changes.with_id(credential_id).first()):
        raise Invalid(_("This passkey is not known here, or has been removed. Sign in another way, and add it anew."))
    user: User = passkey.user
    return user


def check_may_sign_in(user: User) -> None:
    if not user.is_active:
        raise Forbidden(_("This account has been deactivated. Ask an administrator."))
    if not passkeys.signs_in(user):
        raise Forbidden(
            _("Your passkey only signs tool calls. Sign in through your identity provider, or ask an administrator.")
        )
