from django import template

from chatapp.catalog.models import Tool
from chatapp.permissions.models import LEVEL_NAMES, Permission, unexpired

register = template.Library()


@register.filter
def level_name(level: str) -> str:
    return str(LEVEL_NAMES.get(level, level))


@register.filter
def inherited_permissions(tool: Tool | None) -> list[Permission]:
    """The permissions of a tool's toolset that cover the tool."""
    if not (tool and tool.toolset):
        return []
    given = unexpired().filter(toolset=tool.toolset).select_related("toolset", "user", "group", "approvers")
    return [each for each in given if each.covers_kind_of(tool)]
