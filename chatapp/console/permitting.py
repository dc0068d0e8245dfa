"""Giving a permission, and saying so where it has no effect."""

from django.db.models import Q
from django.utils.translation import gettext as _

from agents.policy import Level, explain
from chatapp.catalog.models import Tool
from chatapp.common.phrases import say
from chatapp.permissions.access import concerning, obstacle_to
from chatapp.permissions.models import Permission, unexpired


def permit(tool: Tool, **subject: int | None) -> Permission:
    """At `ask`. A permission that is in force keeps its level, and one that has expired is renewed."""
    permission, _new = Permission.objects.get_or_create({"level": Level.ASK}, tool=tool, **subject)
    if permission.expired:
        permission.level, permission.approvers, permission.expires = Level.ASK, None, None
        permission.save()
    return permission


def hindrance(permission: Permission, *, meant_to_permit: bool = False) -> str:
    """Why its subject cannot use the tool all the same, or why it does not count. Empty if it is in effect."""
    names = {"tool": permission.coverage, "subject": permission.subject}
    if permission.expired:
        return (
            _("The permission of %(subject)s for %(tool)s has expired, so it has no effect. Change its date.") % names
        )
    if permission.level == Level.DENY and not meant_to_permit:
        return ""
    if not permission.tool:
        return ""
    user = permission.user
    applying = concerning(user) if user else Q(user=None) & (Q(group=None) | Q(group=permission.group))
    denial = unexpired().filter(applying, tool=permission.tool, level=Level.DENY).first()
    if denial:
        words = _("%(tool)s is still not permitted to %(subject)s. %(reason)s Change that in the permission grid.")
        return words % (names | {"reason": say(explain(denial.grant()))})
    if obstacle := obstacle_to(user, permission.tool) if user else permission.tool.obstacle():
        return _("%(tool)s is still not permitted to %(subject)s. %(reason)s") % (names | {"reason": say(obstacle)})
    return ""
