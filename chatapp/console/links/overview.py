"""A tool's stored preview or undo, with what keeps it from working, and for whom."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from django.urls import reverse
from django.utils.translation import gettext as _

from agents.policy import Grant, Level, permission_verdict
from agents.rules.links import Link
from chatapp.accounts.models import User
from chatapp.catalog.links import stored_tool
from chatapp.catalog.models import Tool
from chatapp.console.troubles import link_trouble
from chatapp.permissions.models import unexpired

USERS_NAMED = 10


@dataclass(frozen=True)
class Overview:
    field: str
    page: str
    stored: Link | None
    trouble: str
    left_out: str

    @property
    def arguments(self) -> list[tuple[str, str]]:
        """As pairs, since a template would take an argument named `items` for the method."""
        return list(self.stored.arguments.items()) if self.stored else []


def overview(tool: Tool, field: str) -> Overview:
    stored = tool.link(field)
    other = stored_tool(stored.tool) if stored else None
    page, trouble = reverse(f"tool_{field}", args=[tool.pk]), link_trouble(tool, field, stored_tool)
    return Overview(field, page, stored, trouble, left_out(tool, field, other) if other else "")


def left_out(tool: Tool, field: str, other: Tool) -> str:
    """A sentence on the users who may run the tool, but not its preview unasked, or its undo at all. Else empty."""
    own, others = levels_of_users(tool), levels_of_users(other)
    users = [name for name, level in own.items() if level is not Level.DENY]
    enough = {Level.ALLOW} if field == "preview" else set(Level) - {Level.DENY}
    if not (names := [name for name in users if others.get(name) not in enough]):
        return ""
    words = (
        _(
            "Users who may run %(tool)s, but not %(other)s unasked, get no preview: %(count)s of %(all)s (%(names)s). "
            "Give them the level allow for %(other)s."
        )
        if field == "preview"
        else _(
            "Users who may run %(tool)s, but not %(other)s, cannot undo their calls: %(count)s of %(all)s (%(names)s). "
            "Permit them %(other)s."
        )
    )
    named = ", ".join([*names[:USERS_NAMED], *["…"] * (len(names) > USERS_NAMED)])
    return words % {"tool": tool, "other": other, "count": len(names), "all": len(users), "names": named}


def levels_of_users(tool: Tool) -> dict[str, Level]:
    """What the permissions alone say of the tool, for each active user. It takes three queries in all."""
    permissions = unexpired().filter(tool=tool).select_related("user", "group", "approvers")
    grants = {(each.user_id, each.group_id): each.grant() for each in permissions}
    of_groups = defaultdict[int, list[Grant]](list)
    memberships = User.groups.through.objects.filter(group__in=[group for _user, group in grants if group])
    for user_id, group_id in memberships.values_list("user", "group"):
        of_groups[user_id].append(grants[None, group_id])

    @cache
    def level_of(*applying: Grant | None) -> Level:
        return permission_verdict(list(filter(None, applying))).level

    return {
        name: level_of(grants.get((pk, None)), *of_groups[pk], grants.get((None, None)))
        for pk, name in User.objects.filter(is_active=True).values_list("pk", "username")
    }
