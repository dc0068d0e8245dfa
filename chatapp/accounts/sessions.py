"""A user's signed-in browsers. allauth's `UserSession` describes each of Django's sessions."""

import time
from datetime import timedelta
from typing import Any

from allauth.usersessions.models import UserSession
from django.contrib import auth
from django.contrib.auth.hashers import make_password
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils import timezone

from chatapp.accounts import consents
from chatapp.accounts.models import Token, User
from chatapp.audit.changes import saved
from chatapp.audit.differences import RowChange

RECENT_SECONDS = 15 * 60
SIGNED_IN_AT = "signed_in_at"


def note_sign_in(request: HttpRequest, hours: int | None) -> None:
    """Registers the new session.

    With `hours`, the session ends then, however much it is used. Its sockets close at their next heartbeat.
    """
    if hours:
        request.session.set_expiry(timezone.now() + timedelta(hours=hours))
    request.session[SIGNED_IN_AT] = time.time()
    UserSession.objects.create_from_request(request)


def is_recent(request: HttpRequest) -> bool:
    return bool(time.time() - request.session.get(SIGNED_IN_AT, 0) < RECENT_SECONDS)


def end_sessions(*users: User, keep: str | None = None) -> None:
    """Signs out their browsers and OAuth clients.

    It reads every session, because one whose key has been renewed may have no `UserSession`.
    """
    consents.stored().filter(user__in=users).delete()
    keys, others = {str(user.pk) for user in users}, Session.objects.exclude(pk=keep or "").iterator()
    theirs = [each.pk for each in others if each.get_decoded().get(auth.SESSION_KEY) in keys]
    Session.objects.filter(pk__in=theirs).delete()
    UserSession.objects.filter(user__in=users).exclude(session_key=keep or "").delete()


def forget_ended() -> None:
    SessionStore.clear_expired()
    UserSession.objects.exclude(session_key__in=Session.objects.values("pk")).delete()


@receiver(saved)
def end_with_deactivation(changes: list[RowChange], **_: Any) -> None:
    """Ends the sessions, API tokens and invitations of users who are turned off or on.

    An inactive user's are only ignored, so turning the account on again would bring them back.
    """
    stored = [each for each in changes if isinstance(each.before, User)]
    if switched := [each.row for each in stored if each.row.is_active != each.before.is_active]:
        end_sessions(*switched)
        Token.objects.filter(user__in=switched).delete()
        invited = [user.pk for user in switched if not user.has_usable_password()]
        User.objects.filter(pk__in=invited).update(password=make_password(None))  # from which a link is derived
