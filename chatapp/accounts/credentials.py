"""A user together with the proof that they gave: a browser's session, an API token or an OAuth client's token."""

import hashlib
import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.apps import apps
from django.contrib.sessions.models import Session
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.accounts import consents
from chatapp.accounts.models import Scope, Token, User
from chatapp.accounts.sso.lapsing import LAPSED, SIGN_IN_AGAIN
from chatapp.accounts.totp import ENROL_FIRST, OVERDUE, is_overdue
from chatapp.audit.versions import Config, once_a_version
from chatapp.common.errors import Forbidden
from chatapp.db.queries import prepared
from chatapp.db.transactions import lock_available, writing

PREFIX_CHARACTERS = 9  # "cs_" and six more, which leave 220 bits secret
MAX_TOKENS = 100  # of a user, consents included
USE_NOTED_EVERY = timedelta(minutes=5)  # more often would add a write to each request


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


@once_a_version
def may_use_clients(config: Config, user_id: int) -> bool:
    """Whether the user may call tools from other clients. It is asked at each request, and before each start."""
    settings = apps.get_model("catalog", "Settings").objects  # which is of a package above
    return bool(settings.filter(Q(clients_restricted=False) | Q(client_groups__members=user_id), clients_enabled=True))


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


def has_room_for_token(user: User) -> bool:
    return live_tokens().filter(user=user).count() < MAX_TOKENS


def from_token(secret: str) -> Credential | None:
    """Raises Forbidden if the token would work once its user had done something in a browser."""
    now = timezone.now()
    if not (tokens := live_tokens_with(digest(secret), now) or consents.with_access_token(digest(secret), now)):
        return None
    token = tokens[0]
    if users := admitted_users(token.user_id):
        if Scope.TOOLS in token.scopes:
            note_use(token)
        return Credential(users[0], token=token)
    if token.grant_id or not token.user.is_active:  # a 401 has an OAuth client open the browser itself
        return None
    raise Forbidden(ENROL_FIRST if is_overdue(token.user) else SIGN_IN_AGAIN)


def note_use(token: Token | None) -> None:
    """Notes that a token was used as a client.

    A token with all of its user's rights is a client only when it calls tools, so those callers say so.
    """
    now = timezone.now()
    if token and not (token.last_used_at and now - token.last_used_at < USE_NOTED_EVERY):
        token.last_used_at = now
        with writing():
            Token.objects.filter(pk__in=lock_available(Token.objects.filter(pk=token.pk))).update(last_used_at=now)


@prepared
def live_tokens_with(secret_digest: str, now: datetime) -> QuerySet[Token]:
    return Token.objects.filter(Q(expires_at=None) | Q(expires_at__gt=now), secret_digest=secret_digest)


@prepared
def admitted_users(user_id: int) -> QuerySet[User]:
    return User.objects.filter(pk=user_id, is_active=True).exclude(OVERDUE).exclude(LAPSED)


def live_keys(keys: Collection[str]) -> set[str]:
    """Those of these keys of bearer credentials that have not been revoked, and have not expired or lapsed."""
    token_ids = {int(key.removeprefix("token ")) for key in keys if key.startswith("token ")}
    return {f"token {pk}" for pk in live_token_ids(token_ids, timezone.now())} if token_ids else set()


@prepared
def live_token_ids(token_ids: set[int], now: datetime) -> QuerySet[Token, int]:
    tokens = Token.objects.filter(Q(expires_at=None) | Q(expires_at__gt=now), pk__in=token_ids)
    tokens = tokens.exclude(Exists(User.objects.filter(LAPSED, pk=OuterRef("user"))))
    return tokens.values_list("pk", flat=True)


def still_valid(credentials: Collection[Credential]) -> set[Credential]:
    """Those that no sign-out, revocation, new password, deactivation, lapse or need of TOTP has ended."""
    users = User.objects.filter(pk__in={each.user.pk for each in credentials}, is_active=True)
    passwords = dict(users.exclude(OVERDUE).exclude(LAPSED).values_list("pk", "password"))
    tokens = live_tokens().filter(pk__in={each.token.pk for each in credentials if each.token})
    sessions = Session.objects.filter(pk__in={each.session_key for each in credentials}, expire_date__gt=timezone.now())
    token_ids, session_keys = set(tokens.values_list("pk", flat=True)), set(sessions.values_list("pk", flat=True))

    def holds(credential: Credential) -> bool:
        if credential.token:
            return credential.token.pk in token_ids and credential.user.pk in passwords
        return credential.session_key in session_keys and passwords.get(credential.user.pk) == credential.user.password

    return set(filter(holds, credentials))
