"""A linked user's tokens and password work only for a while after their identity provider last admitted them.

Countersign hears from a provider only at a sign-in. Without this, they would outlive the user's removal there.
"""

from datetime import timedelta

from django.db.models import DurationField, Exists, ExpressionWrapper, IntegerField, OuterRef
from django.db.models.functions import Cast, Now
from django.utils.translation import gettext_lazy as _

from chatapp.accounts.models import Identity, User

SIGN_IN_AGAIN = _(
    "Sign in through your identity provider in a browser. Until then, your password and API tokens are refused."
)

TOKEN_DAYS = Cast("provider__token_days", IntegerField())  # on SQLite, Django multiplies no subclass of that
TOKEN_LIFE = ExpressionWrapper(TOKEN_DAYS * timedelta(days=1), DurationField())
LINKED = Identity.objects.filter(user=OuterRef("pk"), provider__enabled=True)
LAPSED = Exists(LINKED) & ~Exists(LINKED.filter(confirmed_at__gt=Now() - TOKEN_LIFE))  # a condition on users


def has_lapsed(user: User) -> bool:
    return User.objects.filter(LAPSED, pk=user.pk).exists()
