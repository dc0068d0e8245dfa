"""Providers, models, settings, tools and assistants."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from pydantic import JsonValue

from agents.providers.facts import PRESETS
from chatapp.catalog.links import FIELDS, check_links, fault_in
from chatapp.catalog.models import Assistant, Model, Provider, Settings, Tool
from chatapp.config.errors import at
from chatapp.config.keys import Find, Json, Key, Lines, Secret, or_false, variable
from chatapp.config.kinds.base import Kind, Values
from chatapp.config.plan import Plan, Table

FROM_SOURCE = {"description", "parameters", "method", "url", "secret_headers_env"}  # for a toolset's tool


class ApiKey(Secret):
    def read(self, value: Any, find: Find) -> str:
        return super().read(value, find).strip()


class Providers(Kind):
    section, model = "providers", Provider
    key_classes = {"api_key": ApiKey}

    def implied_secrets(self, row: Provider, table: Table) -> list[str]:
        return ["api_key_env"] if PRESETS[row.preset].needs_key else []


class Models(Kind):
    section, model = "models", Model
    limits = {"groups": "restricted"}


class SiteSettings(Kind):
    section, model = "settings", Settings
    layout, identity = "single", ()

    def implied_secrets(self, row: Settings, table: Table) -> list[str]:
        return ["smtp_password_env"] if table.get("smtp_url") and row.smtp_options()["username"] else []


class Headers(Secret):
    """A variable for each header."""

    def read(self, value: dict[str, str], find: Find) -> str:
        return "\n".join(f"{header}: {variable(name)}" for header, name in value.items())

    def stored(self, row: Tool) -> list[str]:
        return [f"{self.name}.{header}" for header in row.headers]


class LinkTable(Key):
    """`false` removes it."""

    def default_type(self) -> Any:
        return or_false(dict[str, JsonValue])

    def read(self, value: dict[str, Any] | None, find: Find) -> dict[str, Any]:
        return value or {}


class Tools(Kind):
    section, model = "tools", Tool
    internal = {"toolset", "function", "request", "held", "is_new"}
    types = {"parameters": Json} | dict.fromkeys(["secret_headers", "bound", "bound_headers"], dict[str, str])
    key_classes = {"secret_headers": Headers, "preview": LinkTable, "undo": LinkTable}

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.unread: list[str] = []  # how the names begin of the tools that are unknown until someone has connected

    def apply_all(self) -> None:
        """Previews and undos are checked last, since one may name a tool that comes later in the file."""
        super().apply_all()
        tools = {tool.name: tool for tool in self.changeset.rows(Tool)}
        for label, row in self.applied.items():
            with at(*self.path(label), key_of_field={}):
                check_links(row, tools.get, self.links_to_check(row, self.tables[label], tools))

    def links_to_check(self, row: Tool, table: Table, tools: dict[str, Tool]) -> Iterator[str]:
        """Not one that was broken already and that the table leaves alone, nor one whose tool cannot be known yet."""
        before = self.changeset.changes[id(row)].before
        for field in FIELDS:
            name = getattr(row, field).get("tool", "")
            if name not in tools and name.startswith(tuple(self.unread)):
                continue
            if field in table or not (before and fault_in(before, field, tools.get)):
                yield field

    def save(self, row: Tool, values: Values, table: Table) -> None:
        if row.toolset and (fixed := sorted(FROM_SOURCE & table.keys())):
            raise ValidationError(dict.fromkeys(fixed, _("For a toolset's tool, this comes from its source.")))
        super().save(row, values, table)

    def export(self, row: Tool) -> Table:
        return {key: value for key, value in super().export(row).items() if not (row.toolset and key in FROM_SOURCE)}


class Assistants(Kind):
    section, model = "assistants", Assistant
    renamed = {"answer_schema": "schema"}
    types = {"starters": Lines, "answer_schema": Json}
    limits = {"groups": "restricted"}
