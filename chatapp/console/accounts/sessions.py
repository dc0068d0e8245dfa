"""A user's own sign-ins: their authenticator app and passkeys, the browsers that are signed in, and recent attempts."""

import json

from allauth.mfa.models import Authenticator
from allauth.usersessions.models import UserSession
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from chatapp.accounts import passkey_changes, passkeys, totp
from chatapp.accounts.authentication import from_page
from chatapp.accounts.models import User
from chatapp.accounts.relying_party import relying_party
from chatapp.accounts.sessions import end_sessions
from chatapp.audit.chain import record
from chatapp.audit.models import Entry
from chatapp.common.errors import Conflict

ATTEMPTS_SHOWN = 30
METHODS = {
    "password": _("password"),
    "totp": _("authenticator app"),
    "recovery_codes": _("recovery code"),
    "passkey": _("passkey"),
}
# In order, since each browser also names those that it descends from.
BROWSERS = {"Edg": "Edge", "OPR/": "Opera", "Firefox/": "Firefox", "Chrome/": "Chrome", "Safari/": "Safari"}
SYSTEMS = {"Android": "Android", "iPhone": "iOS", "iPad": "iOS", "Windows": "Windows", "Mac": "macOS", "Linux": "Linux"}


def browser_name(agent: str) -> str:
    names = [next((name for mark, name in known.items() if mark in agent), "") for known in (BROWSERS, SYSTEMS)]
    return " · ".join(filter(None, names)) or agent[:40]


def attempts(user: User) -> list[dict[str, object]]:
    entries = Entry.objects.filter(owner=user.pk, action__in=["user.signed_in", "user.sign_in_failed"], erased_by=None)
    return [
        {
            "at": entry.at,
            "failed": entry.action == "user.sign_in_failed",
            "address": (content := json.loads(entry.content)).get("address"),
            "methods": [METHODS.get(each, each) for each in content.get("methods", [])],
        }
        for entry in entries.order_by("-at")[:ATTEMPTS_SHOWN]
    ]


def listed_passkeys(request: HttpRequest, user: User) -> list[tuple[Authenticator, bool]]:
    """The user's passkeys, each with whether it was made for another host than this."""
    try:
        party = relying_party(request)
    except Conflict:
        return [(each, True) for each in passkeys.passkeys_of(user)]
    return [(each, not passkeys.works_at(party, each)) for each in passkeys.passkeys_of(user)]


@never_cache
@login_required
def sign_ins(request: HttpRequest) -> HttpResponse:
    user = from_page(request).user
    UserSession.objects.create_from_request(request)
    sessions = sorted(UserSession.objects.purge_and_list(user), key=lambda each: each.created_at, reverse=True)
    codes = Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).first()
    context = {
        "enrolled": totp.is_enrolled(user),
        "required": totp.is_required(user),
        "codes_left": len(codes.wrap().get_unused_codes()) if codes else 0,
        "passkeys": listed_passkeys(request, user),
        "passkeys_sign_in": passkeys.signs_in(user),
        "max_passkeys": passkey_changes.MAX_PASSKEYS,
        "identities": user.identity_set.select_related("provider"),
        "sessions": [(each, browser_name(each.user_agent), each.is_current()) for each in sessions],
        "attempts": attempts(user),
    }
    return render(request, "sign_ins.html", context)


@require_POST
@login_required
def sign_out_others(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """Ends the user's other sessions, or only the one that is named."""
    user = from_page(request).user
    with transaction.atomic():
        record(user.username, "user.sessions_ended", user.subject, user.about, which=pk or "others")
        if pk is None:
            end_sessions(user, keep=request.session.session_key)
        elif session := UserSession.objects.filter(user=user, pk=pk).first():
            session.end()
    return redirect("sign_ins")
