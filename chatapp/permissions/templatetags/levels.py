from django import template

from chatapp.permissions.models import LEVEL_NAMES

register = template.Library()


@register.filter
def level_name(level: str) -> str:
    return str(LEVEL_NAMES.get(level, level))
