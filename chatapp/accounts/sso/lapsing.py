"""A linked user's sessions, tokens and password work only for a while after their identity provider last admitted them.

Countersign hears from a provider only at a sign-in. Without this, they would outlive the user's removal there.
"""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.db.models import DurationField, Exists, ExpressionWrapper, IntegerField, OuterRef, QuerySet
from django.db.models.functions import Cast, Now
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.models import Identity, IdentityProvider, User
from chatapp.db.queries import prepared

SIGN_IN_AGAIN = _(
    "Sign in through your identity provider in a browser. Until then, your password and API tokens are refused."
)

TOKEN_DAYS = Cast("provider__token_days", IntegerField())  # on SQLite, Django multiplies no subclass of that
TOKEN_LIFE = ExpressionWrapper(TOKEN_DAYS * timedelta(days=1), DurationField())
LINKED = Identity.objects.filter(user=OuterRef("pk"))  # also to a provider that is off, which must revive nothing
LAPSED = Exists(LINKED) & ~Exists(LINKED.filter(confirmed_at__gt=Now() - TOKEN_LIFE))  # a condition on users


def has_lapsed(user: User) -> bool:
    return User.objects.filter(LAPSED, pk=user.pk).exists()


def has_stale_groups(user: User) -> bool:
    """Whether the user is linked, and has not been confirmed for longer than a sign-in through the provider lasts."""
    found, now = confirmations_of(user.pk), timezone.now()
    return bool(found) and not any(at and now - at < timedelta(hours=hours) for at, hours in found)


@prepared
def confirmations_of(user_id: int) -> QuerySet[Identity, Any]:
    return Identity.objects.filter(user=user_id).order_by().values_list("confirmed_at", "provider__session_hours")


def lapsed_users_of(providers: Iterable[IdentityProvider]) -> QuerySet[User]:
    return User.objects.filter(LAPSED, is_active=True, identity__provider__in=providers).distinct()


@receiver(pre_delete, sender=IdentityProvider)
def deactivate_lapsed(instance: IdentityProvider, **_: Any) -> None:
    """Deactivates a deleted provider's lapsed users. Without its identities, their tokens and passwords would work."""
    for user in lapsed_users_of([instance]):
        user.is_active = False
        user.save(update_fields=["is_active"])
