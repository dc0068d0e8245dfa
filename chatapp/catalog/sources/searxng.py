"""Web search through a SearXNG instance."""

from typing import Any

from agents.tools import base
from agents.tools.web import searxng
from chatapp.catalog.models import Connection, Tool
from chatapp.catalog.sources.base import Offer, Source


class Searxng(Source):
    field = protocol = "searxng"
    form_fields = ["searxng"]
    starts_permitted = True  # like the built-in tools

    def clean(self) -> None:
        self.check_addresses("searxng")
        super().clean()

    def read(self, upload: bytes = b"") -> Offer:
        return Offer.of(searxng.SPEC)

    def tool_defaults(self, function: str) -> dict[str, Any]:
        """A search only reads, but takes the model's words to any site."""
        return {"read_only": True, "open_destination": True}

    def runnable(self, tool: Tool, connection: Connection | None, headers: dict[str, str]) -> base.Tool:
        return searxng.Search(self.toolset.searxng)
