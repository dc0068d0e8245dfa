"""A user together with the proof that they gave: a browser's session or an API token."""

import hashlib
import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.contrib.sessions.models import Session
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.accounts.models import Scope, Token, User
from chatapp.accounts.totp import ENROL_FIRST, OVERDUE
from chatapp.audit.versions import Config
from chatapp.common.errors import Forbidden
from chatapp.db.queries import prepared

PREFIX_CHARACTERS = 9  # "cs_" and six more, which leave 220 bits secret


@dataclass(frozen=True)
class Credential:
    user: User
    token: Token | None = None
    session_key: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self.key

    @property
    def key(self) -> str:
        """Names the proof without giving it away, the same for as long as it lasts. At most 100 characters."""
        return f"token {self.token.pk}" if self.token else f"session {digest(self.session_key)[:12]}"

    @property
    def scopes(self) -> Collection[str]:
        return self.token.scopes if self.token and self.token.scopes else Scope.values

    @property
    def client_name(self) -> str:
        """What the cards of its calls name as their client. At most 100 characters."""
        return (self.token.name or self.token.prefix or self.key) if self.token else ""

    def allows(self, scope: Scope) -> bool:
        return scope in self.scopes

    def require(self, scope: Scope) -> None:
        if not self.allows(scope):
            raise Forbidden(_("This API token does not have the scope “%(scope)s”.") % {"scope": scope.value})


def may_use_clients(config: Config, user_id: int) -> bool:
    """Whether the user may call tools from other clients. It is asked at each request, and before each start."""
    return True


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue_token(user: User, scopes: Iterable[str], name: str = "", days: int | None = None) -> str:
    secret = f"cs_{secrets.token_urlsafe(32)}"
    expires_at = timezone.now() + timedelta(days) if days else None
    Token.objects.create(
        user=user,
        name=name,
        expires_at=expires_at,
        secret_digest=digest(secret),
        prefix=secret[:PREFIX_CHARACTERS],
        scopes=sorted(set(scopes)),
    )
    return secret


def live_tokens() -> QuerySet[Token]:
    return Token.objects.exclude(expires_at__lte=timezone.now())


def from_token(secret: str) -> Credential | None:
    if not (tokens := live_tokens_with(digest(secret), timezone.now())):
        return None
    if users := admitted_users(tokens[0].user_id):
        return Credential(users[0], token=tokens[0])
    if tokens[0].user.is_active:
        raise Forbidden(ENROL_FIRST)
    return None


@prepared
def live_tokens_with(secret_digest: str, now: datetime) -> QuerySet[Token]:
    return Token.objects.filter(Q(expires_at=None) | Q(expires_at__gt=now), secret_digest=secret_digest)


@prepared
def admitted_users(user_id: int) -> QuerySet[User]:
    return User.objects.filter(pk=user_id, is_active=True).exclude(OVERDUE)


def live_keys(keys: Collection[str]) -> set[str]:
    """Those of these keys of bearer credentials that have not been revoked, and have not expired."""
    token_ids = {int(key.removeprefix("token ")) for key in keys if key.startswith("token ")}
    return {f"token {pk}" for pk in live_token_ids(token_ids, timezone.now())} if token_ids else set()


@prepared
def live_token_ids(token_ids: set[int], now: datetime) -> QuerySet[Token, int]:
    tokens = Token.objects.filter(Q(expires_at=None) | Q(expires_at__gt=now), pk__in=token_ids)
    return tokens.values_list("pk", flat=True)


def still_valid(credentials: Collection[Credential]) -> set[Credential]:
    """Those that no sign-out, revocation, new password, deactivation or need of TOTP has ended. Three queries."""
    users = User.objects.filter(pk__in={each.user.pk for each in credentials}, is_active=True)
    passwords = dict(users.exclude(OVERDUE).values_list("pk", "password"))
    tokens = live_tokens().filter(pk__in={each.token.pk for each in credentials if each.token})
    sessions = Session.objects.filter(pk__in={each.session_key for each in credentials}, expire_date__gt=timezone.now())
    token_ids, session_keys = set(tokens.values_list("pk", flat=True)), set(sessions.values_list("pk", flat=True))

    def holds(credential: Credential) -> bool:
        if credential.token:
            return credential.token.pk in token_ids and credential.user.pk in passwords
        return credential.session_key in session_keys and passwords.get(credential.user.pk) == credential.user.password

    return set(filter(holds, credentials))
