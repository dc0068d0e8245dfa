"""How allauth is used here, and the record of each sign-in."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter, get_adapter
from allauth.account.internal.flows.login import get_authentication_records
from allauth.mfa.signals import authentication_failed
from django.contrib.auth import signals
from django.core.exceptions import ValidationError
from django.dispatch import receiver
from django.http import HttpRequest

from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import User
from chatapp.accounts.sessions import note_sign_in
from chatapp.accounts.sso.lapsing import SIGN_IN_AGAIN, has_lapsed
from chatapp.audit.chain import SYSTEM, About, record


class Adapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def authenticate(self, request: HttpRequest, **credentials: Any) -> User | None:
        """The sign-in form shows the error, and only to someone who has given the right password."""
        user: User | None = super().authenticate(request, **credentials)
        if user and has_lapsed(user):
            note_failure(request, user, methods=["password"], reason=str(SIGN_IN_AGAIN))
            raise ValidationError(SIGN_IN_AGAIN)
        return user

    def add_message(self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **kw: Any) -> None:
        """The page that follows a sign-in, a sign-out or a change of TOTP says enough."""
        if not (message_template.endswith(("logged_in.txt", "logged_out.txt")) or message_template.startswith("mfa/")):
            super().add_message(request, level, message_template, *args, **kw)


@receiver(signals.user_logged_in)
def record_sign_in(request: HttpRequest, user: User, **_: Any) -> None:
    steps = get_authentication_records(request, user)
    note_sign_in(request, min((step["hours"] for step in steps if "hours" in step), default=None))
    credential = Credential(user, session_key=request.session.session_key or "")
    record(
        user.username,
        "user.signed_in",
        user.subject,
        user.about,
        address=get_adapter().get_client_ip(request),
        proof=credential,
        methods=list(dict.fromkeys(step.get("provider") or step.get("type") or step["method"] for step in steps)),
    )


@receiver(signals.user_logged_out)
def record_sign_out(user: User | None, **_: Any) -> None:
    if user:
        record(user.username, "user.signed_out", user.subject, user.about)


@receiver(signals.user_login_failed)
def record_failure(request: HttpRequest, credentials: dict[str, str], **_: Any) -> None:
    """A name that belongs to nobody is left out: it is often a password, typed in the wrong box."""
    user = User.objects.filter(username__iexact=credentials.get("username", "")).first()
    note_failure(request, user, methods=["password"])


@receiver(authentication_failed)
def record_wrong_code(request: HttpRequest, user: User, **_: Any) -> None:
    note_failure(request, user, methods=["totp"])


def note_failure(request: HttpRequest, user: User | None, **content: object) -> None:
    record(
        SYSTEM,
        "user.sign_in_failed",
        user.subject if user else "",
        About(user.pk if user else None),
        address=get_adapter().get_client_ip(request),
        **content,
    )
