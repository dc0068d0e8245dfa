"""Toolsets. Applying one reads its source, and makes its tools those that the source has."""

import json
from copy import copy
from functools import cached_property
from typing import Annotated, Any, ClassVar

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from pydantic import BeforeValidator

from chatapp.audit.changesets import validate
from chatapp.catalog import toolsets
from chatapp.catalog.links import check_summary
from chatapp.catalog.models import Assistant, Tool, Toolset
from chatapp.catalog.models.toolsets import UPLOADS, SignIn
from chatapp.catalog.sources import SOURCES, Definition, Offer
from chatapp.catalog.sources.openapi import OpenApi
from chatapp.common.secrets import clear_moved_secrets
from chatapp.config import schemas
from chatapp.config.errors import ConfigurationError, at, some
from chatapp.config.keys import Key, Secrets
from chatapp.config.kinds.base import Kind, Values
from chatapp.config.kinds.catalog import Tools
from chatapp.config.plan import Table

SKIPPED_NAMED = 20

Words = Annotated[str, BeforeValidator(lambda value: " ".join(map(str, value)) if type(value) is list else value)]


class Variables(Secrets):
    """A variable of `apply` for each of the command's."""

    def parts(self, row: Toolset) -> dict[str, str]:
        return row.variable_secrets

    def joined(self, parts: dict[str, str]) -> str:
        return json.dumps(parts) if parts else ""


class DocumentsKey(Key):
    """A folder, or `true` for documents that are uploaded in the admin."""

    def default_type(self) -> Any:
        return Annotated[str, BeforeValidator(lambda value: UPLOADS if value is True else value)]

    def write(self, value: str) -> Any:
        return value == UPLOADS or super().write(value)


class Toolsets(Kind):
    section, model = "toolsets", Toolset
    prunable = True
    internal = {"version"}
    types: ClassVar[dict[str, Any]] = {"command": list[str], "scopes": Words} | dict.fromkeys(
        ["variables", "secret_variables", "headers", "bound_headers"], dict[str, str]
    )
    key_classes = {"secret_variables": Variables, "documents": DocumentsKey}
    other_keys = {"openapi_text": str, "operations": list[str], "schemas": dict[str, schemas.Described]}

    def apply_all(self) -> None:
        """A source may fail for want of its secret, so an error names those that are missing."""
        try:
            super().apply_all()
        except ConfigurationError as error:
            raise ConfigurationError(
                "\n".join([*error.args, *(() if self.plan.offline else self.missing_secrets())])
            ) from None

    def save(self, row: Toolset, values: Values, table: Table) -> None:
        names_source = table.keys() & SOURCES.keys()
        if "openapi_text" in table and (names_source or not table["openapi_text"]):
            raise ValidationError({"openapi_text": _("Give a whole document here, and no other source beside it.")})
        is_described = self.plan.offline and not row.pk and "schemas" in table and not names_source
        if is_described or "openapi_text" in table:
            values["openapi"] = row.openapi if row.openapi and OpenApi(row).is_upload else "(upload)"
        draft = self.draft(row, values, table)
        if self.plan.offline and not draft.is_built_in and ("schemas" in table or schemas.needs_schemas(draft)):
            self.save_described(row, draft, values, table)
            return
        offer = None if draft.is_built_in else self.read(draft, table)
        if isinstance(offer, Offer):
            self.check_server(row, draft, offer, table)
            values |= offer.toolset_values
        super().save(row, values, table)
        if isinstance(offer, Offer):
            self.store(row, offer, table)
        elif offer:
            self.note_fault(row, " ".join(offer.messages))

    def save_described(self, row: Toolset, draft: Toolset, values: Values, table: Table) -> None:
        """Offline, its tools are those that the file describes. What the file says of any other is set aside."""
        offer, wanted = schemas.offer_from(table.get("schemas", {}), draft), table.get("operations")
        super().save(row, values | offer.toolset_values, table)
        toolsets.store(self.changeset, row, offer, offer.tools.keys() if wanted is None else wanted)
        self.note_skipped(self.place(row.name), list(offer.skipped.items()))
        if wanted is not None and offer.tools.keys() >= set(wanted):
            return
        self.plan.partly_known.append(row)
        if names := self.put_off_tools(prefix := f"{row.name}_"):
            words = _("%(place)s: it does not describe %(names)s, so what the file says of them was not checked.")
            self.plan.notes.append(words % {"place": self.place(row.name, "schemas"), "names": some(names)})
        known, assistants = {tool.name for tool in self.changeset.rows(Tool)}, self.plan.kinds[Assistant].tables
        for label, each in assistants.items():
            tools = [name for name in each.get("tools", ()) if name in known or not name.startswith(prefix)]
            assistants[label] = each | {"tools": tools}

    def draft(self, row: Toolset, values: Values, table: Table) -> Toolset:
        """A checked copy with the new values, from which the source is read. It makes the paths in them absolute."""
        draft = copy(row)
        for name, value in values.items():
            setattr(draft, name, value)
        values |= (paths := draft.source.paths(table, self.plan.file.folder))
        vars(draft).update(paths)
        clear_moved_secrets(row, draft)
        validate(draft)
        if draft.enabled and draft.source.field in table and not self.plan.offline:
            draft.source.check_present()
        if "operations" in table and not draft.source.has_operations:
            raise ValidationError({"operations": _("Only an OpenAPI document has operations to choose from.")})
        return draft

    def read(self, draft: Toolset, table: Table) -> Offer | ValidationError:
        """A known source that is down stops nothing else in the file, unless it is local and the file names it."""
        source, text = draft.source, table.get("openapi_text", "")

        def ask() -> Offer | ValidationError:
            try:
                return OpenApi(draft).read(text.encode()) if text else source.read()
            except ValidationError as error:
                is_named = draft.enabled and (text or table.keys() & SOURCES.keys())
                if not (draft.pk or source.is_read_as_user) or (is_named and not source.is_remote):
                    raise
                return error

        columns = [field.value_from_object(draft) for field in Toolset._meta.concrete_fields]
        return self.plan.file.once(("source", repr(columns)), ask)

    def check_server(self, row: Toolset, draft: Toolset, offer: Offer, table: Table) -> None:
        field, old = draft.source.field, offer.toolset_values.get("base_url")
        if getattr(draft, field) != getattr(row, field) and not table.get("base_url") and offer.server not in ("", old):
            words = _("The new document names %(new)s, but calls go to %(old)s. Say which it is to be.")
            raise ValidationError({"base_url": words % {"new": offer.server, "old": old}})

    def store(self, row: Toolset, offer: Offer, table: Table) -> None:
        wanted, earlier = table.get("operations"), toolsets.tools_of(self.changeset, row)
        takes_all = wanted is None and not (row.source.has_operations and earlier)
        for tool in earlier:
            self.follow_arguments(tool, None if row.source.holds_changes else offer.tools.get(tool.function))
        toolsets.store(self.changeset, row, offer, None if takes_all else set(wanted or ()))
        toolsets.note_offer(self.changeset, row, offer, server_chosen=bool(table.get("base_url")))
        tools = toolsets.tools_of(self.changeset, row)
        for name in sorted(set(wanted or ()) - {tool.function for tool in tools}):
            reason = offer.skipped.get(name, _("There is no such tool."))
            raise ValidationError({"operations": f"{name}: {reason}"})
        self.note_skipped(self.place(row.name), list(offer.skipped.items()) if takes_all else [])
        words = _("%(name)s has changed at its source. It is held until an administrator accepts that.")
        self.plan.notes += [words % {"name": tool.name} for tool in tools if tool.held]
        if names := schemas.outdated(table.get("schemas", {}), tools):
            words = _("%(place)s: its source says otherwise of %(names)s, so tests may mislead. Copy them from export.")
            self.plan.notes.append(words % {"place": self.place(row.name, "schemas"), "names": some(names)})

    def follow_arguments(self, tool: Tool, taken: Definition | None) -> None:
        """Sets the keys that name arguments before the tool takes a definition, which may have renamed those."""
        emptied: Table = {"bound": {}, "summary": ""} if self.is_pruned else {}
        table = emptied | self.plan.kinds[Tool].tables.get(tool.name, {})
        if values := {key: table[key] for key in ("bound", "summary") if key in table}:
            self.changeset.save(tool, **values)
        if taken and taken.parameters != tool.parameters:
            with at("tools", tool.name, key_of_field={}):
                check_summary(tool, taken.parameters)

    def note_skipped(self, where: str, reasons: list[tuple[str, str]]) -> None:
        for name, reason in reasons[:SKIPPED_NAMED]:
            words = _("%(place)s: %(name)s was left out. %(reason)s")
            self.plan.notes.append(words % {"place": where, "name": name, "reason": reason})
        if reasons[SKIPPED_NAMED:]:
            words = _("%(place)s: its page in the admin lists the others that were left out.")
            self.plan.notes.append(words % {"place": where})

    def note_fault(self, row: Toolset, fault: str) -> None:
        toolsets.note(self.changeset, row, fault=fault)
        if row.is_personal:
            words = _("What the file says of %(name)s was NOT applied. Apply it again once its toolset has been read.")
            self.plan.notes += [words % {"name": name} for name in self.put_off_tools(f"{row.name}_")]
        self.plan.notes.append(f"{self.place(row.name)}: {fault}")

    def put_off_tools(self, prefix: str) -> list[str]:
        """Drops the tables that name an unknown tool of a toolset, and gives those tools' names.

        A toolset must be stored before an administrator can connect to it, and only then are its tools known.
        """
        tools, unread = self.plan.kinds[Tool], set()
        assert isinstance(tools, Tools)
        tools.unread.append(prefix)
        known = {tool.name for tool in self.changeset.rows(Tool)}
        known |= {name for name, table in tools.tables.items() if table.get("url")}
        for kind in self.plan.kinds.values():
            for label, table in list(kind.tables.items()):
                if (name := label if kind is tools else table.get("tool", "")).startswith(prefix) and name not in known:
                    del kind.tables[label]
                    unread.add(name)
        return sorted(unread)

    @cached_property
    def installed(self) -> dict[str, str]:
        return toolsets.installed()

    def ships(self, row: Toolset) -> bool:
        return row.is_built_in or (self.installed.get(row.name), "") == (row.module, row.folder)

    def defaults(self, row: Toolset, table: Table) -> Values:
        """A table that names no source keeps the one there is. A base URL is taken from a document only once."""
        kept = {"folder", "base_url", *(() if "provider" in table else ["model"])}
        if not table.keys() & SOURCES.keys():
            kept |= {*SOURCES, "knowledge_id"}
        return {name: value for name, value in super().defaults(row, table).items() if name not in kept}

    def implied_secrets(self, row: Toolset, table: Table) -> list[str]:
        if row.sign_in == SignIn.CLIENT:
            return ["client_secret_env"]
        is_asked_for = row.secret_header or toolsets.reading_of(self.changeset, row).credential
        return ["secret_env"] if row.sign_in == SignIn.SHARED and is_asked_for else []

    def export(self, row: Toolset) -> Table:
        table = row.source.exported(super().export(row))
        if schemas.needs_schemas(row):
            table["schemas"] = schemas.exported(row, toolsets.tools_of(self.changeset, row))
        return table
