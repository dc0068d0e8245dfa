"""Providers, models, settings, tools and assistants."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from pydantic import JsonValue

from agents.providers.facts import PRESETS
from chatapp.catalog.links import FIELDS, check_links, fault_in
from chatapp.catalog.models import Assistant, Model, Provider, Settings, Tool, Toolset
from chatapp.config.errors import at, some
from chatapp.config.keys import Find, Json, Key, Lines, Secret, Secrets, or_false
from chatapp.config.kinds.base import Kind, Values
from chatapp.config.plan import Plan, Table

FROM_SOURCE = {"description", "parameters", "method", "url", "secret_headers_env"}  # for a toolset's tool
AS_SHIPPED: dict[str, Values] = {  # how the migrations make the built-in tools, by function
    "current_time": {"read_only": True, "trusted": True},
    "read_page": {"read_only": True, "open_destination": True},
    "run_python": {"read_only": True},
    "search_attachments": {"read_only": True},
    "read_attachment": {"read_only": True},
}


class ApiKey(Secret):
    def read(self, value: Any, find: Find) -> str:
        return super().read(value, find).strip()


class Headers(Secrets):
    """A variable for each header."""

    def parts(self, row: Tool | Provider | Settings) -> dict[str, str]:
        return row.headers

    def joined(self, parts: dict[str, str]) -> str:
        return "\n".join(f"{header}: {secret}" for header, secret in parts.items())


class Providers(Kind):
    section, model = "providers", Provider
    types = {"secret_headers": dict[str, str]}
    key_classes = {"api_key": ApiKey, "secret_headers": Headers}

    def implied_secrets(self, row: Provider, table: Table) -> list[str]:
        return ["api_key_env"] if PRESETS[row.preset].needs_key and not row.secret_headers else []


class Models(Kind):
    section, model = "models", Model
    internal = {"learned"}
    limits = {"groups": "restricted"}


class SiteSettings(Kind):
    section, model = "settings", Settings
    layout, identity = "single", ()
    types = {"client_metadata_hosts": Lines, "siem_headers": dict[str, str]}
    key_classes = {"siem_headers": Headers}
    limits = {"client_groups": "clients_restricted"}

    def implied_secrets(self, row: Settings, table: Table) -> list[str]:
        if row.smtp_token_url:
            return ["smtp_client_secret_env"] if table.get("smtp_token_url") else []
        return ["smtp_password_env"] if table.get("smtp_url") and row.smtp_options()["username"] else []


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
    other_keys = {"accepted": bool}
    prunable = True

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.unread: list[str] = []  # how the names begin of the tools that are unknown until someone has connected

    def apply_all(self) -> None:
        """Previews and undos are checked last, since one may name a tool that comes later in the file."""
        super().apply_all()
        tools = {tool.name: tool for tool in self.changeset.rows(Tool)}
        for name in self.listed_operations() & tools.keys():
            self.accept(tools[name])
        for label, row in self.applied.items():
            with at(*self.path(label), key_of_field={}):
                check_links(row, tools.get, self.links_to_check(row, self.tables[label], tools))

    def listed_operations(self) -> set[str]:
        toolsets = self.plan.kinds[Toolset].tables
        return {f"{name}_{each}" for name, table in toolsets.items() for each in table.get("operations", ())}

    def accept(self, tool: Tool) -> None:
        """For a tool that the file lists as an operation, or permits by name. If it has a table, that decides."""
        if tool.is_new and tool.name not in self.tables:
            self.changeset.save(tool, is_new=False)

    def prune(self) -> None:
        """A toolset's tool stays with its toolset, unless that lists its operations without it."""
        listed = {name: table.get("operations") for name, table in self.plan.kinds[Toolset].tables.items()}

        def stays(tool: Tool) -> bool:
            if not tool.toolset:
                return tool.name in self.tables
            return (operations := listed.get(tool.toolset.name)) is None or tool.function in operations

        self.changeset.delete([tool for tool in self.changeset.rows(Tool) if not stays(tool)])
        for tool in self.unnamed():
            self.changeset.save(tool, **self.defaults(tool, {}))

    def ships(self, row: Tool) -> bool:
        return bool(row.toolset) and self.plan.kinds[Toolset].ships(row.toolset)

    def defaults(self, row: Tool, table: Table) -> Values:
        """A table with no URL only refers to its tool's definition, which then stays."""
        values = super().defaults(row, table)
        if toolset := row.toolset:
            first = (
                AS_SHIPPED.get(row.function, {}) if toolset.is_built_in else toolset.source.tool_defaults(row.function)
            )
            values |= {name: value for name, value in first.items() if name in values}
        if row.read_only is None:  # which an export cannot say
            values.pop("read_only", None)
        kept = {"method"} if "url" in table else FROM_SOURCE
        return {name: value for name, value in values.items() if name not in kept}

    def warnings(self) -> Iterator[str]:
        if names := [tool.name for tool in self.changeset.rows(Tool) if tool.is_new]:
            words = _(
                "These tools are new in a toolset that has a permission, and are held: %(names)s. "
                "To accept one, give it a table [tools.NAME] without accepted = false."
            )
            yield words % {"names": some(names)}

    def links_to_check(self, row: Tool, table: Table, tools: dict[str, Tool]) -> Iterator[str]:
        """The tool's previews and undos that need checking.

        It leaves out one that was broken already and that the table leaves alone, and one whose tool cannot be known
        yet.
        """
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
        if not (row.toolset or table.get("accepted", True)):
            raise ValidationError({"accepted": _("Only a toolset's tool can be held. Write enabled = false.")})
        super().save(row, values | {"is_new": not table.get("accepted", True)}, table)

    def export(self, row: Tool) -> Table:
        table = {key: value for key, value in super().export(row).items() if not (row.toolset and key in FROM_SOURCE)}
        return {"accepted": False} | table if row.is_new else table


class Assistants(Kind):
    section, model = "assistants", Assistant
    prunable = True
    renamed = {"answer_schema": "schema"}
    types = {"starters": Lines, "answer_schema": Json}
    limits = {"groups": "restricted"}
