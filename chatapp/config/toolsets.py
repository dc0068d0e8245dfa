"""The part of a file that names toolsets. Each is read first, and stored later, with the rest of the file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from chatapp.catalog import sources, toolsets
from chatapp.catalog.models import Provider, Tool, Toolset
from chatapp.catalog.models.toolsets import BUILT_IN, SOURCES, SignIn
from chatapp.config import file
from chatapp.config.reading import place
from chatapp.config.saving import assign, at, find, secret_removed, variable

NAMED = 20


@dataclass
class Source:
    table: file.ToolsetTable
    toolset: Toolset
    stored: list[Any]  # its row before the reading began
    offer: sources.Offer | None = None
    fault: str = ""
    lost_secret: bool = False


def read(name: str, table: file.ToolsetTable, folder: Path) -> Source:
    with at("toolsets", name):
        stored, toolset = row_of(name), Toolset.objects.filter(name=name).first() or Toolset(name=name)
        had_secret, document = toolset.secret or toolset.secret_variables, toolset.openapi
        assign(toolset, table.given("provider", "operations", "secret_env", "secret_variables_env"))
        if table.module or table.command or "folder" in table.model_fields_set:
            toolset.folder = table.folder and str((folder / table.folder).resolve())
        if table.openapi and not toolset.is_fetched:
            toolset.openapi = str(folder / table.openapi)
        named = table.secret_variables_env
        variables = None if named is None else {key: variable(named[key], "secret_variables_env") for key in named}
        toolset.set_secrets(table.secret_env and variable(table.secret_env, "secret_env"), variables)
        source = Source(
            table, toolset, stored, lost_secret=bool(had_secret and not (toolset.secret or toolset.variables))
        )
        if table.provider is None and not toolset.provider and toolset.module != BUILT_IN:
            toolset.full_clean()
            ask(source)
        if table.operations is not None and not toolset.openapi:
            raise ValidationError({"operations": _("Only an OpenAPI document has operations to choose from.")})
        server = source.offer and source.offer.server
        if toolset.openapi != document and not table.base_url and server and server != toolset.base_url:
            words = _("The new document names %(new)s, but calls go to %(old)s. Say which it is to be.")
            raise ValidationError({"base_url": words % {"new": server, "old": toolset.base_url}})
        return source


def row_of(name: str) -> list[Any]:
    return list(Toolset.objects.filter(name=name).values())


def ask(source: Source) -> None:
    """A known source that is down stops nothing else in the file, unless it is local and the file names it."""
    toolset = source.toolset
    try:
        source.offer = sources.read(toolset)
    except ValidationError as error:
        named = toolset.enabled and source.table.model_fields_set.intersection(SOURCES)
        remote = toolset.is_mcp or toolset.is_fetched
        if not (toolset.pk or (toolset.is_mcp and toolset.sign_in != SignIn.SHARED)) or (named and not remote):
            raise
        source.fault = " ".join(error.messages)


def store(source: Source) -> Iterator[str]:
    toolset, wanted, where = source.toolset, source.table.operations, place("toolsets", source.toolset.name)
    with at("toolsets", toolset.name):
        if row_of(toolset.name) != source.stored:
            raise ValidationError(_("It was changed in the admin while its source was being read. Apply again."))
        if source.table.provider is not None:
            toolset.provider = find(Provider, "provider", name=source.table.provider)
        toolset.full_clean()
        toolset.save()
        if offer := sources.read(toolset) if toolset.provider else source.offer:
            takes_all = wanted is None and not (toolset.openapi and source.stored and toolset.tool_set.exists())
            toolsets.store(toolset, offer, None if takes_all else wanted or ())
            toolsets.note_offer(toolset, offer)
            if source.table.base_url:
                toolsets.accept_server(toolset)
            for name in sorted(set(wanted or ()) - set(toolset.tool_set.values_list("function", flat=True))):
                reason = offer.skipped.get(name, _("There is no such tool."))
                raise ValidationError({"operations": f"{name}: {reason}"})
            yield from remarks(toolset, where, offer.skipped if takes_all else {})
    if source.fault:
        toolsets.note(toolset, fault=source.fault)
        yield f"{where}: {source.fault}"
    if source.lost_secret:
        yield secret_removed("toolsets", toolset.name)


def remarks(toolset: Toolset, where: str, skipped: dict[str, str]) -> Iterator[str]:
    reasons = list(skipped.items())
    for name, reason in reasons[:NAMED]:
        yield _("%(place)s: %(name)s was left out. %(reason)s") % {"place": where, "name": name, "reason": reason}
    if reasons[NAMED:]:
        yield _("%(place)s: its page in the admin lists the others that were left out.") % {"place": where}
    for name in toolset.tool_set.exclude(held="").values_list("name", flat=True):
        yield _("%(name)s has changed at its source. It is held until an administrator accepts that.") % {"name": name}


def without_unread(whole: file.Configuration, read: list[Source]) -> tuple[file.Configuration, list[str]]:
    """A toolset must be stored before an administrator can connect to it, and only then are its tools known."""
    waiting = tuple(f"{each.toolset.name}_" for each in read if each.fault and each.toolset.sign_in != SignIn.SHARED)
    named = {*whole.tools, *(each.tool for each in whole.permissions), *(each.tool for each in whole.rules)}
    known = {*Tool.objects.values_list("name", flat=True), *(name for name, table in whole.tools.items() if table.url)}
    unread = {name for name in named - known if name.startswith(waiting)}
    rest = {
        "tools": {name: table for name, table in whole.tools.items() if name not in unread},
        "permissions": [each for each in whole.permissions if each.tool not in unread],
        "rules": [each for each in whole.rules if each.tool not in unread],
    }
    words = _("What the file says of %(name)s was NOT applied. Apply it again once its toolset has been read.")
    return whole.model_copy(update=rest), [words % {"name": name} for name in sorted(unread)]
