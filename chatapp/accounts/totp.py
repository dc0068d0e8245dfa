"""Who must use an authenticator app, what holds them back until they do, and the record of it."""

from collections.abc import Callable
from typing import Any

from allauth.mfa import signals
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from django.contrib import auth
from django.db import models, transaction
from django.db.models.expressions import RawSQL
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from chatapp.accounts import passkey_changes
from chatapp.accounts.models import User
from chatapp.accounts.sessions import end_sessions
from chatapp.accounts.sso.lapsing import LAPSED, has_lapsed
from chatapp.audit.chain import record
from chatapp.audit.changes import current_actor
from chatapp.common import secrets
from chatapp.db.queries import prepared_count

# Conditions on a query that reads `accounts_user`. They are SQL because they read tables of the packages above.
REQUIRED_SQL = """EXISTS (SELECT 1 FROM catalog_settings s
    WHERE s.totp_for_admins AND accounts_user.is_admin
    OR s.totp_for_reviewers AND accounts_user.is_reviewer
    OR s.totp_for_signers AND EXISTS (SELECT 1 FROM (
            SELECT user_id, group_id FROM accounts_user_groups
            UNION ALL SELECT user_id, group_id FROM accounts_user_delegate_for) m
        WHERE m.user_id = accounts_user.id AND m.group_id IN (
            SELECT approvers_id FROM permissions_permission UNION ALL SELECT approvers_id FROM permissions_rule)))"""
ENROLLED_SQL = "EXISTS (SELECT 1 FROM mfa_authenticator a WHERE a.user_id = accounts_user.id AND a.type = 'totp')"
REQUIRED = RawSQL(REQUIRED_SQL, [], models.BooleanField())  # noqa: S611
OVERDUE = RawSQL(f"{REQUIRED_SQL} AND NOT {ENROLLED_SQL}", [], models.BooleanField())  # noqa: S611

ENROL_FIRST = _("This account must use an authenticator app. Sign in with a browser to set one up.")
OPEN_TO_OVERDUE = ("mfa_activate_totp", "account_logout")


class Adapter(DefaultMFAAdapter):  # type: ignore[misc]
    def encrypt(self, text: str) -> str:
        return secrets.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return secrets.decrypt(encrypted_text)

    def get_totp_label(self, user: User) -> str:
        return user.username

    def is_mfa_enabled(self, user: User, types: list[str] | None = None) -> bool:
        """Whether the user has an authenticator app.

        allauth would also ask for a code after a passkey has been added, which gives none.
        """
        return user.is_authenticated and (types is None or Authenticator.Type.TOTP in types) and is_enrolled(user)

    def can_delete_authenticator(self, authenticator: Any) -> bool:
        return not is_required(authenticator.user)


def is_required(user: User) -> bool:
    return User.objects.filter(REQUIRED, pk=user.pk).exists()


def is_enrolled(user: User) -> bool:
    return bool(Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).exists())


def is_overdue(user: User) -> bool:
    return bool(count_overdue(user.pk))


@prepared_count
def count_overdue(user_id: int) -> models.QuerySet[User, int]:
    return User.objects.filter(OVERDUE, pk=user_id).order_by().values_list("pk", flat=True)


@prepared_count
def count_held_back(user_id: int) -> models.QuerySet[User, int]:
    return User.objects.filter(models.Q(OVERDUE) | LAPSED, pk=user_id).order_by().values_list("pk", flat=True)


def hold_back(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware. Sends a user who lacks a required authenticator to set one up. An API reply names that page.

    It signs out a user who has lapsed. A request with no session costs no query.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        if isinstance(request.user, User) and count_held_back(request.user.pk):
            if has_lapsed(request.user):
                auth.logout(request)
            elif request.path.startswith("/api/"):
                return JsonResponse({"detail": ENROL_FIRST, "enrol_at": reverse("mfa_activate_totp")}, status=403)
            elif request.path not in map(reverse, OPEN_TO_OVERDUE):
                return redirect("mfa_activate_totp")
        return get_response(request)

    return middleware


@transaction.atomic
def reset(user: User) -> None:
    """Removes the app and its recovery codes. The lost device may have passkeys and be signed in, so those end too."""
    note(user, "user.totp_reset")
    passkey_changes.remove(user)
    Authenticator.objects.filter(user=user).delete()
    end_sessions(user)


def note(user: User, action: str) -> None:
    record(current_actor.get()(), action, user.subject, user.about)


@receiver(signals.authenticator_added)
def enrolled(request: HttpRequest, user: User, authenticator: Any, **others: Any) -> None:
    """Ends the user's other sessions, which gave no code."""
    if authenticator.type == Authenticator.Type.TOTP:
        end_sessions(user, keep=request.session.session_key)
        note(user, "user.totp_enabled")


@receiver(signals.authenticator_removed)
def withdrawn(user: User, authenticator: Any, **others: Any) -> None:
    """allauth keeps the recovery codes while a passkey is left, and they would work again with the next app."""
    if authenticator.type == Authenticator.Type.TOTP:
        Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).delete()
        note(user, "user.totp_disabled")


@receiver(signals.authenticator_reset)
def codes_renewed(user: User, **others: Any) -> None:
    note(user, "user.recovery_codes_renewed")
