"""A tool's stored preview or undo, with what keeps it from working, and for whom."""

from dataclasses import dataclass

from django.urls import reverse
from django.utils.translation import gettext as _

from agents.policy import Level
from agents.rules.links import Link
from chatapp.audit.versions import current_config
from chatapp.catalog.links import stored_tool
from chatapp.catalog.models import Tool
from chatapp.console.policy.access import verdicts_by_user
from chatapp.console.troubles import link_trouble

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
    if other.obstacle():  # no permission would help
        return ""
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
    """What the permissions alone say of the tool, for each active user whom they concern."""
    return {user.username: verdict.level for user, verdict in verdicts_by_user(current_config(), tool).items()}
