"""The kinds of toolset. All that differs between them is in its kind's module here, behind `base.Source`."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from chatapp.catalog.models import Toolset
from chatapp.catalog.sources.base import Definition, Offer, Source
from chatapp.catalog.sources.documents import Documents
from chatapp.catalog.sources.mcp import McpCommand, McpServer
from chatapp.catalog.sources.openapi import OpenApi
from chatapp.catalog.sources.provider import ProviderTools
from chatapp.catalog.sources.python import PythonModule
from chatapp.catalog.sources.searxng import Searxng

__all__ = ["SOURCES", "Definition", "Offer", "Source", "source_of"]

SOURCES: dict[str, type[Source]] = {
    kind.field: kind for kind in (PythonModule, McpCommand, McpServer, OpenApi, Searxng, ProviderTools, Documents)
}


def source_of(toolset: Toolset) -> Source:
    """Where a toolset's tools come from.

    A toolset that has no source, or several, gets one that only says so when it is checked.
    """
    kinds = [kind for field, kind in SOURCES.items() if getattr(toolset, field)]
    return kinds[0](toolset) if len(kinds) == 1 else Undecided(toolset)


class Undecided(Source):
    field = ""

    @property
    def address(self) -> str:
        return ""

    def clean(self) -> None:
        raise ValidationError(_("A toolset has one source: %(sources)s."), params={"sources": ", ".join(SOURCES)})
