"""Keeps the tools that previews and undos name true: each is checked at saving, and follows a rename."""

from collections.abc import Callable
from typing import Any

from django.core.exceptions import ValidationError
from django.dispatch import receiver
from django.utils.translation import gettext as _

from agents.rules.links import check_link
from chatapp.audit.changesets import Changeset, saving
from chatapp.catalog.models import Tool
from chatapp.catalog.models.checks import checking

FIELDS = ("preview", "undo")


def check_links(tool: Tool, find: Callable[[str], Tool | None]) -> None:
    """Holds the tool's preview and undo against the tools that they name. Raises ValidationError, by field."""
    for field in FIELDS:
        with checking(field):
            if not (link := tool.link(field)):
                continue
            if not (other := tool if link.tool == tool.name else find(link.tool)):
                raise ValidationError({field: _("There is no tool named “%(name)s”.") % {"name": link.tool}})
            if field == "preview" and not other.only_reads:
                words = _("“%(name)s” changes data. A preview must be a tool that only reads.")
                raise ValidationError({field: words % {"name": link.tool}})
            check_link(link, tool.schema, other.schema, is_undo=field == "undo")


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
