"""Which calls concern whom: their user, their routine's approvers, and those who are or were asked to sign them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import User
from chatapp.accounts.sso.lapsing import has_stale_groups
from chatapp.audit.versions import current_config
from chatapp.calls.judging.deciders import is_approver, with_approver
from chatapp.calls.judging.signers import represented_by
from chatapp.calls.locking import locked_calls
from chatapp.calls.models import Approval, AskedGroup, ToolCall
from chatapp.calls.transitions import LockedCalls
from chatapp.common.errors import Forbidden, NotFound
from chatapp.db.queries import prepared_count


@contextmanager
def calls_of(user: User, call_ids: Collection[UUID]) -> Iterator[LockedCalls]:
    """Locks calls that concern the user. Raises NotFound."""
    check_concerned(user, call_ids)
    with locked_calls(call_ids) as locked:
        own = (call for call in locked.named if call.user_id == user.pk)
        if len(locked.named) < len(call_ids) or any(locked.caller_of(call).is_deleted() for call in own):
            raise NotFound
        yield locked


def check_concerned(user: User, call_ids: Collection[UUID]) -> None:
    """Raises NotFound."""
    if count_concerning(user.pk, set(call_ids)) < len(call_ids) and concerning(user, call_ids).count() < len(call_ids):
        raise NotFound


def check_not_maker(call: ToolCall, credential: Credential) -> None:
    """Raises Forbidden. Whatever scopes a client has, its model must not approve its own call or its undo."""
    if credential.key in (call.credential, call.undoes and call.undoes.credential):
        raise Forbidden(_("The credential that made a call cannot approve it. Approve it on Countersign's own page."))


def check_groups_fresh(user: User) -> None:
    """Raises Forbidden. A token or a password must not sign for a group that its user has since left."""
    if has_stale_groups(user):
        raise Forbidden(
            _(
                "To approve someone else's call, first sign in through your identity provider, "
                "which must confirm your groups."
            )
        )


def concerning(user: User, call_ids: Collection[UUID]) -> QuerySet[ToolCall]:
    calls = as_oneself(user.pk) | with_approver(user.pk)
    for member, groups in represented_by(current_config(), user.pk).items():
        asked = AskedGroup.objects.filter(call=OuterRef("pk"), group__name__in=groups)
        calls |= Q(Exists(asked)) & ~Q(user=member)
    return ToolCall.objects.filter(calls, pk__in=call_ids)


def has_reached(user: User, call: ToolCall) -> bool:
    """Whether a call that concerns this user has come before them. A signer waits for its user's approval."""
    return call.user_id == user.pk or call.is_sent_on or is_approver(user.pk, call)


def as_oneself(user_id: int) -> Q:
    """The user's own calls, those that a group of theirs is or was asked to sign, and those that they have decided."""
    asked = AskedGroup.objects.filter(call=OuterRef("pk"), group__members=user_id)
    return Q(user=user_id) | Q(Exists(asked)) | Q(Exists(Approval.objects.filter(call=OuterRef("pk"), user=user_id)))


@prepared_count
def count_concerning(user_id: int, call_ids: set[UUID]) -> QuerySet[ToolCall, UUID]:
    """Counts which of these calls concern the user in their own right.

    It leaves delegates and approvers out, which spares most requests a reading of the configuration.
    """
    return ToolCall.objects.filter(as_oneself(user_id), pk__in=call_ids).order_by().values_list("pk", flat=True)
