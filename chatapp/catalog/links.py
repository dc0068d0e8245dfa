"""Keeps true what previews, undos and summaries name: each is checked at saving, and a link follows a rename."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

from django.core.exceptions import ValidationError
from django.dispatch import receiver
from django.utils.translation import gettext as _

from agents.rules.links import check_link
from chatapp.audit.changesets import Changeset, saving
from chatapp.catalog.models import Tool
from chatapp.catalog.models.checks import checking
from chatapp.catalog.models.tools import SUMMARY_PLACE

FIELDS = ("preview", "undo")

Find = Callable[[str], Tool | None]  # gives the tool of that name


def check_links(tool: Tool, find: Find, fields: Iterable[str] = FIELDS) -> None:
    """Holds the tool's preview and undo against the tools that they name. Raises ValidationError, by field."""
    for field in fields:
        with checking(field):
            if not (link := tool.link(field)):
                continue
            if not (other := tool if link.tool == tool.name else find(link.tool)):
                raise ValidationError({field: _("There is no tool named “%(name)s”.") % {"name": link.tool}})
            if field == "preview" and not other.only_reads:
                words = _("“%(name)s” changes data. A preview must be a tool that only reads.")
                raise ValidationError({field: words % {"name": link.tool}})
            check_link(link, tool.schema, other.schema, is_undo=field == "undo")


def fault_in(tool: Tool, field: str, find: Find) -> str:
    """What is wrong with the tool's `preview` or its `undo`. Empty if nothing is."""
    try:
        check_links(tool, find, [field])
    except ValidationError as error:
        return " ".join(error.messages)
    return ""


def stored_tool(name: str) -> Tool | None:
    return Tool.objects.filter(name=name).first()


def lost_arguments(tool: Tool) -> list[str]:
    """The arguments that the tool's summary names, and that the tool does not have."""
    names = set(SUMMARY_PLACE.findall(tool.summary))
    return sorted(names - tool.schema.get("properties", {}).keys()) if names else []


def check_summary(tool: Tool, parameters: str) -> None:
    """Holds the tool's summary against the parameters that its source has now. Raises ValidationError, by field."""
    changed = copy(tool)
    changed.parameters = parameters
    for name in lost_arguments(changed):
        words = _("The summary names “%(name)s”, which the tool's source no longer has. Change the summary first.")
        raise ValidationError({"summary": words % {"name": name}})


def uses_of(tools: Iterable[Tool]) -> list[str]:
    """A sentence for each preview and undo, of any other tool, that names one of these."""
    names = {tool.name for tool in tools}
    sentences = {
        "preview": _("%(other)s is the preview of %(tool)s. Without it, that tool's cards show no preview."),
        "undo": _("%(other)s is the undo of %(tool)s. Without it, that tool's calls cannot be undone."),
    }
    return [
        sentences[field] % {"other": other, "tool": name}
        for name, *others in Tool.objects.values_list("name", *FIELDS)
        for field, link in zip(FIELDS, others, strict=True)
        if name not in names and (other := link.get("tool")) in names
    ]


@receiver(saving, sender=Tool)
def follow_rename(row: Tool, before: Tool | None, changeset: Changeset, **others: Any) -> None:
    if not before or before.name == row.name:
        return

    def renamed(tool: Tool) -> dict[str, Any]:
        links = {field: getattr(tool, field) for field in FIELDS}
        return {field: link | {"tool": row.name} for field, link in links.items() if link.get("tool") == before.name}

    vars(row).update(renamed(row))
    for tool in changeset.rows(Tool):
        if tool.pk != row.pk and (values := renamed(tool)):
            changeset.save(tool, **values)
