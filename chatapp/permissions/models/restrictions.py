"""Whether being in a group can take something from a user, and not only give."""

from collections.abc import Collection

from django.db.models import Q

from agents.policy import Level
from chatapp.accounts.models import Group
from chatapp.permissions.models.budgets import Budget
from chatapp.permissions.models.permissions import unexpired
from chatapp.permissions.models.rules import Rule


def groups_restrict(groups: Collection[Group] | None, beside: Collection[Group]) -> bool:
    """Whether being in one of `groups`, or with None in any, can take something from a member of those `beside`."""
    own = [group.pk for group in beside if group.pk]
    theirs = Q(group__isnull=False) if groups is None else Q(group__in=groups)
    of_groups = unexpired().filter(theirs)
    allowed = unexpired().filter(Q(group=None) | Q(group__in=own), user=None, level=Level.ALLOW)
    overlapping = Q(tool__in=allowed.values("tool")) | Q(toolset__in=allowed.values("toolset"))
    overlapping |= Q(tool__toolset__in=allowed.values("toolset")) | Q(toolset__in=allowed.values("tool__toolset"))
    return (
        of_groups.filter(level__in=[Level.DENY, Level.COUNTERSIGN]).exists()
        or of_groups.filter(overlapping, level=Level.ASK).exclude(group__in=own).exists()
        or Rule.objects.filter(enabled=True, when__contains="groups").exists()
        or Budget.objects.filter(theirs).exists()
    )
