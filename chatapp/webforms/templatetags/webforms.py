import re

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from chatapp.webforms.resending import allow_repeat

register = template.Library()
FORM_TAG = re.compile(r"<form\b([^>]*)>")


@register.simple_tag(takes_context=True)
def repeatable(context: template.RequestContext) -> str:
    """Says that the form which this page answers has saved nothing, so that reloading the page is no repeat."""
    allow_repeat(context.request)
    return ""


@register.filter
def guard_forms(markup: SafeString, seen: str = "") -> SafeString:
    """Gives each form in a block of the admin's templates `autocomplete="off"` and, if there is one, this `seen`.

    Those templates have no block for a form's own tag.
    """
    hidden = format_html('<input type="hidden" name="seen" value="{}">', seen) if seen else ""
    guarded = FORM_TAG.sub(lambda tag: f'<form{tag[1]} autocomplete="off">{hidden}', markup)
    return mark_safe(guarded)  # noqa: S308 - it is a rendered block, and `seen` is escaped
