"""Giving a permission, and saying so where it has no effect."""

from django.db.models import F, Q
from django.utils.translation import gettext as _

from agents.policy import Level, explain
from chatapp.catalog.models import Tool
from chatapp.common.phrases import say
from chatapp.console.policy.reach import covering, permissions_in_force, some_of, tools_of
from chatapp.permissions.access import concerning, obstacle_to
from chatapp.permissions.models import Permission, unexpired


def permit(tool: Tool, **subject: int | None) -> Permission:
    """Permits the tool to this user or group, at `ask`.

    A permission that is in force keeps its level, also a toolset's. One that has expired is renewed.
    """
    if in_force := unexpired().filter(covering(tool), **subject).order_by(F("tool").asc(nulls_last=True)).first():
        return in_force
    permission, _new = Permission.objects.get_or_create({"level": Level.ASK}, tool=tool, **subject)
    if permission.expired:
        permission.level, permission.approvers, permission.expires = Level.ASK, None, None
        permission.save()
    return permission


def hindrance(permission: Permission, *, meant_to_permit: Tool | None = None) -> str:
    """Why its subject cannot use its tools all the same, or why it does not count. Empty if it is in effect."""
    names = {"tool": permission.coverage, "subject": permission.subject}
    if permission.expired:
        return (
            _("The permission of %(subject)s for %(tool)s has expired, so it has no effect. Change its date.") % names
        )
    if permission.level == Level.DENY and not meant_to_permit:
        return ""
    tools, user = [meant_to_permit] if meant_to_permit else tools_of(permission), permission.user
    applying = concerning(user) if user else Q(user=None) & (Q(group=None) | Q(group=permission.group))
    nearby = covering(tools[0]) if len(tools) == 1 else Q(toolset=permission.toolset) | Q(tool__in=tools)
    for denial in permissions_in_force(applying & nearby & Q(level=Level.DENY)):
        if denied := list(filter(denial.covers, tools)):
            words = _("%(tool)s is still not permitted to %(subject)s. %(reason)s Change that in the permission grid.")
            return words % (names | {"tool": some_of(denied), "reason": say(explain(denial.grant()))})
    # What stands in the way of the first tool that is on and not held stands in the way of all.
    usable = [tool for tool in tools if tool.enabled and not tool.is_held]
    for tool in [*usable[:1], *(tool for tool in tools if not tool.enabled or tool.is_held)]:
        if obstacle := obstacle_to(user, tool) if user else tool.obstacle():
            hindered = some_of(tools) if tool in usable else tool.name
            words = _("%(tool)s is still not permitted to %(subject)s. %(reason)s")
            return words % (names | {"tool": hindered, "reason": say(obstacle)})
    return ""
