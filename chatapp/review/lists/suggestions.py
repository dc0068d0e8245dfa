"""The values that the filters suggest, each with a title to show beside it, or an empty one."""

from django.db import connection

from chatapp.accounts.models import Token
from chatapp.calls.models import ToolCall
from chatapp.catalog.models import Model, Tool
from chatapp.review.access import Viewer
from chatapp.usage.models import ModelUse, ToolUse

MAX_USERS = MAX_CLIENTS = 2000  # each is a line of the page

# Steps through the index from one action to the next, where DISTINCT would read every entry.
ACTIONS = """
WITH RECURSIVE found(name) AS (
    SELECT MIN(action) FROM audit_entry
    UNION ALL
    SELECT (SELECT MIN(action) FROM audit_entry WHERE action > found.name) FROM found WHERE name IS NOT NULL
)
SELECT name FROM found WHERE name IS NOT NULL
"""


def models() -> dict[str, str]:
    return dict.fromkeys(sorted({*Model.objects.values_list("name", flat=True), *ever_used(ModelUse)}), "")


def tools() -> dict[str, str]:
    present = {tool.name: tool.translated_label for tool in Tool.objects.only("name", "title", "function")}
    return dict(sorted((dict.fromkeys(ever_used(ToolUse), "") | present).items()))


def other_names(names: list[str]) -> list[str]:
    """What the tools with these names were called before a rename, or are called since."""
    ids = dict[str, int | None](Tool.objects.values_list("name", "pk"))
    for former in set(ever_used(ToolUse)) - ids.keys():
        first = ToolCall.objects.filter(name=former).order_by("created_at")
        ids[former] = first.values_list("tool", flat=True).first()
    meant = {ids.get(name) for name in names} - {None}
    return sorted(name for name, pk in ids.items() if pk in meant and name not in names)


def ever_used(sums: type[ModelUse | ToolUse]) -> list[str]:
    """The names of all models or tools that were ever used, also those since changed or removed."""
    return list(sums.objects.filter(monthly__in=[True], name__gt="").values_list("name", flat=True).distinct())


def users(viewer: Viewer) -> dict[str, str]:
    return dict(viewer.users.values_list("username", "name")[:MAX_USERS])


def clients(viewer: Viewer) -> dict[str, str]:
    """The names of the clients that are connected and have been used. Finding revoked ones would read every call."""
    used = Token.objects.filter(user__in=viewer.users, last_used_at__isnull=False).exclude(name="")
    return dict.fromkeys(used.order_by("name").values_list("name", flat=True).distinct()[:MAX_CLIENTS], "")


def actions() -> dict[str, str]:
    with connection.cursor() as cursor:
        cursor.execute(ACTIONS)
        return {name: "" for (name,) in cursor.fetchall()}
