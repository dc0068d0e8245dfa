"""For the review pages' templates."""

from typing import Any

from django import template
from django.urls import reverse
from django.utils.translation import gettext as _

from agents.provenance import Trace
from agents.text import shorten
from agents.tools.web.sending import as_text
from chatapp.calls.display.arguments import shown_arguments
from chatapp.calls.display.shapes import ShownArgument
from chatapp.calls.models import CallStatus, Settlement
from chatapp.common.visible import in_order, visible
from chatapp.review import findings
from chatapp.usage import call_charts, figures

register = template.Library()

for function in (
    *(figures.dollars, figures.duration, figures.number, shorten, in_order),
    *(findings.can_be_settled, findings.settlement_digest, call_charts.charts_of),
):
    register.filter(function.__name__, function)


@register.filter("visible")
def as_visible(text: str) -> str:
    return visible(text, line_ends=False)


@register.filter
def status_label(status: str) -> str:
    return str(dict(CallStatus.choices + Settlement.choices).get(status, status))


@register.filter
def credential_label(credential: str) -> str:
    kind, _space, name = credential.partition(" ")
    words = {"token": _("token %(name)s"), "session": _("session %(name)s")}.get(kind)
    return words % {"name": name} if words else credential


@register.filter
def cost_of(row: dict[str, Any]) -> str:
    if row["unknown_costs"]:
        return figures.at_least(row["cost"] and figures.dollars(row["cost"]))
    return figures.dollars(row["cost"])


@register.filter
def stored_columns(row: dict[str, Any]) -> list[tuple[str, str]]:
    return [(name, str(value)) for name, value in row.items() if value and name != "unreadable"]


@register.filter
def arguments_of(row: dict[str, Any]) -> list[ShownArgument]:
    whole = isinstance(row["arguments"], dict)
    traces = [Trace(**each) for each in row["traces"]]
    return shown_arguments(
        row["arguments"] if whole else None, str(row["arguments"]), row["original_arguments"], traces
    )


@register.simple_tag
def call_address(call_id: object, conversation_id: object) -> str:
    """The query picks the page that has the call, and the fragment its place there."""
    if conversation_id:
        return f"{reverse('transcript', args=[conversation_id])}?at={call_id}#call-{call_id}"
    return f"{reverse('reviewed_call', args=[call_id])}#call-{call_id}"


@register.filter
def pairs(mapping: dict[str, object] | None) -> list[tuple[str, str]]:
    """A mapping's names and values. In a template, `mapping.items` would give the value of a key that is named so."""
    return [(name, as_text(value)) for name, value in (mapping or {}).items()]
