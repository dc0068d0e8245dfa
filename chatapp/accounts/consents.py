"""Users' consents to OAuth clients.

A consent is a `Token` with the scope `tools`, so it is recorded, listed, revoked and erased as an API token is.
allauth keeps the digests of its code, access tokens and refresh token, which have its `grant_id` and end with it.
"""

from datetime import datetime, timedelta
from typing import Any

from allauth.idp.oidc.models import Client
from allauth.idp.oidc.models import Token as OAuthToken
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.fields.json import KT
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone

from chatapp.accounts.models import Scope, Token, User
from chatapp.audit.chain import SYSTEM
from chatapp.audit.changes import acting_as, saved
from chatapp.audit.differences import RowChange
from chatapp.db.queries import prepared
from chatapp.db.transactions import writing

LASTS = timedelta(days=90)  # as a new API token does, unless its user chooses otherwise
# A client whose registration is gone may have to be set up anew, so one that has been of use is kept for longer.
UNUSED_CLIENT_KEPT, USED_CLIENT_KEPT = timedelta(days=1), timedelta(days=365)


def stored() -> QuerySet[Token]:
    return Token.objects.exclude(grant_id=None)


def give(user: User, client: Client, code: str) -> None:
    """Call it in the transaction that makes the authorization code."""
    made = OAuthToken.objects.lookup(OAuthToken.Type.AUTHORIZATION_CODE, code)
    Token.objects.create(
        user=user,
        name=client.name,
        secret_digest=made.get_grant_id(),  # too short to be any secret's digest
        scopes=[Scope.TOOLS.value],
        expires_at=timezone.now() + LASTS,
        grant_id=made.get_grant_id(),
        redirect_uri=made.get_redirect_uri(),
    )
    Client.objects.filter(pk=client.pk).update(created_at=timezone.now(), data={"used": True})


def with_access_token(secret_digest: str, now: datetime) -> list[Token]:
    """The live consent that has this access token, if there is one."""
    found = live_access_tokens(secret_digest, now)
    return live_consents(found[0].get_grant_id(), now) if found else []


@prepared
def live_access_tokens(secret_digest: str, now: datetime) -> QuerySet[Any]:
    tokens: QuerySet[Any] = OAuthToken.objects.filter(type=OAuthToken.Type.ACCESS_TOKEN.value)
    return tokens.filter(hash=secret_digest, expires_at__gt=now)


@prepared
def live_consents(grant_id: str, now: datetime) -> QuerySet[Token]:
    return Token.objects.filter(grant_id=grant_id, expires_at__gt=now)


def unused_clients() -> QuerySet[Any]:
    """The OAuth clients that nobody has ever allowed."""
    clients: QuerySet[Any] = Client.objects.filter(data__isnull=True)
    return clients


def forget_unused() -> None:
    """Removes expired OAuth tokens, the consents that can give no more, and old registrations."""
    now = timezone.now()
    OAuthToken.objects.expired().delete()
    with writing(), acting_as(lambda: SYSTEM):
        tokens = OAuthToken.objects.annotate(grant=KT("data__grant_id"))
        in_use = Exists(tokens.filter(user=OuterRef("user"), grant=OuterRef("grant_id")))
        stored().filter(Q(expires_at__lte=now) | ~in_use).delete()
    unused_clients().filter(created_at__lt=now - UNUSED_CLIENT_KEPT).delete()
    Client.objects.filter(created_at__lt=now - USED_CLIENT_KEPT).delete()


@receiver(post_delete, sender=Token)
def delete_oauth_tokens(instance: Token, **_: Any) -> None:
    if instance.grant_id:
        OAuthToken.objects.filter(user=instance.user_id, data__grant_id=instance.grant_id).delete()


@receiver(saved)
def end_with_new_password(changes: list[RowChange], **_: Any) -> None:
    """Ends the OAuth consents of users whose password has changed, as Django ends their other sessions."""
    users = [each for each in changes if isinstance(each.before, User)]
    if changed := [each.row for each in users if each.row.password != each.before.password]:
        stored().filter(user__in=changed).delete()
