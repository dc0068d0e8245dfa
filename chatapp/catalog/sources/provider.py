"""A provider's own web search and retrieval, as tools that any model can call."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agents.providers import models as providers
from agents.providers.facts import PRESETS
from agents.tools import base
from agents.tools.web import zai
from chatapp.catalog.models import Connection, Model, Provider, Tool
from chatapp.catalog.sources.base import Offer, Source


class ProviderTools(Source):
    field = protocol = "provider"
    form_fields = ["provider", "model", "knowledge_id"]

    @property
    def provider(self) -> Provider:
        assert self.toolset.provider
        return self.toolset.provider

    @property
    def address(self) -> str:
        return self.provider.address

    def clean(self) -> None:
        if not PRESETS[self.provider.preset].own_tools:
            raise ValidationError({"provider": _("Only Z.ai has tools of its own.")})
        super().clean()

    def read(self, upload: bytes = b"") -> Offer:
        return Offer.of(zai.WEB_SEARCH, zai.RETRIEVAL) if self.toolset.knowledge_id else Offer.of(zai.WEB_SEARCH)

    def tool_defaults(self, function: str) -> dict[str, Any]:
        """Both only read, but a search takes the model's words to any site."""
        return {"read_only": True, "open_destination": function != zai.RETRIEVAL.name}

    def runnable(self, tool: Tool, connection: Connection | None, headers: dict[str, str]) -> base.Tool:
        return zai.ZaiTool(tool.function, self.billed_model(), self.toolset.knowledge_id)

    def billed_model(self) -> providers.Model:
        return Model(name=self.toolset.model, provider=self.provider).ready()

    def exported(self, table: dict[str, Any]) -> dict[str, Any]:
        return table
