"""Whom a routine concerns. The gate and the conversations ask through `calls/judging/deciders.py`."""

from uuid import UUID

from django.db.models import F, Q, QuerySet

from chatapp.accounts.models import Group, User
from chatapp.audit.versions import Config, once_a_version
from chatapp.calls.judging.deciders import Terms
from chatapp.db.queries import prepared
from chatapp.routines.models import Routine, Run


@once_a_version
def terms(config: Config, routine_id: int) -> Terms | None:
    for name, user_id, approvers, is_personal in stored_terms(routine_id):
        return Terms(name, user_id, approvers or "", is_personal)
    return None


@prepared
def stored_terms(routine_id: int) -> QuerySet[Routine, tuple[str, int, str | None, bool]]:
    return Routine.objects.filter(pk=routine_id).values_list("name", "user", "approvers__name", "is_personal")


def runs_for_approver(user_id: int) -> QuerySet[Run, UUID]:
    """The conversation ids of the runs of which the user is an approver.

    A routine that is given to another user opens none of the earlier user's runs.
    """
    groups = User.groups.through.objects.filter(user=user_id, user__is_active=True).values("group")
    runs = Run.objects.filter(routine__approvers__in=groups, conversation__user=F("routine__user"))
    return runs.filter(conversation__deleted_at=None).order_by().values_list("conversation", flat=True)


def concerning(user_id: int | None) -> QuerySet[Routine]:
    """Those that run as the user, and those of which they are an approver."""
    return Routine.objects.filter(Q(user=user_id) | Q(approvers__in=Group.objects.filter(members=user_id)))
