"""The values that the filters suggest, each with a title to show beside it, or an empty one."""

from django.db import connection

from chatapp.catalog.models import Model, Tool
from chatapp.review.access import Viewer
from chatapp.usage.models import ModelUse, ToolUse

MAX_USERS = 2000  # each is a line of the page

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
    present = {tool.name: tool.label for tool in Tool.objects.only("name", "title", "function")}
    return dict(sorted((dict.fromkeys(ever_used(ToolUse), "") | present).items()))


def ever_used(sums: type[ModelUse | ToolUse]) -> list[str]:
    """Also the names that have since been changed or removed."""
    return list(sums.objects.filter(monthly__in=[True], name__gt="").values_list("name", flat=True).distinct())


def users(viewer: Viewer) -> dict[str, str]:
    return dict(viewer.users.values_list("username", "name")[:MAX_USERS])


def actions() -> dict[str, str]:
    with connection.cursor() as cursor:
        cursor.execute(ACTIONS)
        return {name: "" for (name,) in cursor.fetchall()}
