"""Stores what a toolset's source offers. A definition that a server has changed is held."""

import json
from collections.abc import Collection
from dataclasses import asdict, fields
from functools import partial
from importlib.metadata import entry_points
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.dispatch import receiver
from django.utils import timezone

from chatapp.audit.changes import commit
from chatapp.audit.changesets import Changeset, saving, validate
from chatapp.catalog.models import OpenApiDocument, Reading, Tool, Toolset
from chatapp.catalog.models.toolsets import READ_EVERY
from chatapp.catalog.sources import Definition, Offer

GONE = "null"
ENTRY_POINTS = "countersign.toolsets"


def store(changeset: Changeset, toolset: Toolset, offer: Offer, wanted: Collection[str] | None = None) -> None:
    """Makes the toolset's tools those of the offer. With `wanted`, no other is added. Raises ValidationError.

    A new tool that was not `wanted` by name is held if its toolset has a permission, and one that cannot be made
    joins `skipped`. The operator's own code is taken as it is: a tool whose function is gone is deleted, with its
    permissions.
    """
    source, stored = toolset.source, {tool.function: tool for tool in tools_of(changeset, toolset)}
    for function, tool in stored.items():
        if source.holds_changes:
            hold(changeset, tool, offer.tools.get(function))
        elif function in offer.tools and (tool.held or offer.tools[function] != definition_of(tool)):
            check(changeset.save(tool, **asdict(offer.tools[function]), held=""))
    if not source.holds_changes:
        changeset.delete([tool for function, tool in stored.items() if function not in offer.tools])
    taken = {tool.name for tool in changeset.rows(Tool)}
    for function in [name for name in offer.tools if name not in stored and (wanted is None or name in wanted)]:
        values = asdict(offer.tools[function]) | source.tool_defaults(function)
        tool = Tool(
            name=f"{toolset.name}_{function}", toolset=toolset, function=function, is_new=wanted is None, **values
        )
        try:
            changeset.save(check(tool, taken))
        except ValidationError as error:
            if not source.holds_changes:
                raise
            offer.skipped[function] = " ".join(error.messages)


def tools_of(changeset: Changeset, toolset: Toolset) -> list[Tool]:
    return [tool for tool in changeset.rows(Tool) if tool.toolset == toolset]


def check(tool: Tool, taken: Collection[str] = ()) -> Tool:
    """Validates it, and names it in the error."""
    try:
        validate(tool)
        if tool.name in taken:
            raise tool.unique_error_message(Tool, ["name"])
    except ValidationError as error:
        raise ValidationError(f"{tool.name}: {' '.join(error.messages)}") from None
    return tool


def reading_of(changeset: Changeset, toolset: Toolset) -> Reading:
    return next((each for each in changeset.rows(Reading) if each.toolset is toolset), None) or Reading(toolset=toolset)


def note_offer(changeset: Changeset, toolset: Toolset, offer: Offer, *, server_chosen: bool = False) -> None:
    """Keeps what else the source has said. `server_chosen` says that the base URL has just been given."""
    if offer.document:
        changeset.save(OpenApiDocument(toolset=toolset, data=offer.document))
    accepted = server_chosen or offer.server == toolset.base_url or not reading_of(changeset, toolset).operations
    note(
        changeset,
        toolset,
        **{"accepted_server": offer.server} if accepted else {},
        server=offer.server,
        fault="",
        skipped=offer.skipped,
        operations=offer.operations,
        credential=offer.credential,
        claimed_reads=offer.claimed_reads,
    )


def note(changeset: Changeset, toolset: Toolset, **found: object) -> None:
    now, interval = timezone.now(), toolset.source.read_every
    changeset.save(reading_of(changeset, toolset), at=now, due_at=now + interval if interval else None, **found)


def accept_server(toolset: Toolset) -> None:
    """An administrator has chosen the base URL, knowing which server the document names."""
    Reading.objects.filter(toolset=toolset).update(accepted_server=F("server"))


def definition_of(tool: Tool) -> Definition:
    return Definition(*(getattr(tool, each.name) for each in fields(Definition)))


def hold(changeset: Changeset, tool: Tool, offered: Definition | None) -> None:
    """Holds the tool unless it is as offered, also if it is gone: a server's bad day must cost no rules."""
    same = offered and comparable(offered) == comparable(definition_of(tool))
    if (held := "" if same else json.dumps(offered and asdict(offered))) != tool.held:
        changeset.save(tool, held=held)


@receiver(saving, sender=Toolset)
def hold_for_new_kind(row: Toolset, before: Toolset | None, changeset: Changeset, **_: Any) -> None:
    """What one kind of source said of a tool means nothing to another. Its tools are held until it has been read."""
    if before and before.source.protocol != row.source.protocol:
        for tool in tools_of(changeset, row):
            hold(changeset, tool, None)


def comparable(definition: Definition) -> list[object]:
    return [definition.description, json.loads(definition.parameters), json.loads(definition.request or "null")]


def proposal(tool: Tool) -> Definition | None:
    return None if tool.held == GONE else Definition(**json.loads(tool.held))


def accept(tool: Tool) -> None:
    if definition := proposal(tool) if tool.held else definition_of(tool):
        vars(tool).update(asdict(definition), held="", is_new=False)
        check(tool).save()
    else:
        tool.delete()


def refresh(toolset: Toolset, upload: bytes = b"") -> None:
    """Reads the source again, and adds no operation of a document. A fault is kept for the console."""

    def unedited(changeset: Changeset) -> Toolset | None:
        current = changeset.read(Toolset).get(toolset.pk)
        return current if current and current.definition == toolset.definition else None

    def store_offer(offer: Offer, changeset: Changeset) -> None:
        if current := unedited(changeset):
            validate(changeset.save(current, **offer.toolset_values))
            store(changeset, current, offer, () if current.source.has_operations else None)
            note_offer(changeset, current, offer)

    def note_fault(error: ValidationError, changeset: Changeset) -> None:
        if current := unedited(changeset):
            note(changeset, current, fault=" ".join(error.messages))
            if upload and "base_url" in getattr(error, "error_dict", {}):  # it is read again once that has been given
                changeset.save(OpenApiDocument(toolset=current, data=upload))

    try:
        commit(partial(store_offer, toolset.source.read(upload)))
    except ValidationError as error:
        commit(partial(note_fault, error))


def import_operations(toolset: Toolset, functions: Collection[str]) -> None:
    """Makes tools of those that are none yet. Raises ValidationError."""

    def add(offer: Offer, changeset: Changeset) -> None:
        if current := changeset.read(Toolset).get(toolset.pk):
            store(changeset, current, offer, functions)
            changeset.save(reading_of(changeset, current), skipped=offer.skipped)

    if offer := toolset.source.stored_offer():
        commit(partial(add, offer))


def take_due() -> list[Toolset]:
    """Claims the toolsets that are due to be read again.

    Each is put off before it is read, so that only one node reads it.
    """
    due = Reading.objects.filter(due_at__lte=timezone.now(), toolset__enabled=True)
    later = timezone.now() + READ_EVERY
    return [each.toolset for each in due.select_related("toolset") if due.filter(pk=each.pk).update(due_at=later)]


def installed() -> dict[str, str]:
    """The modules that packages name under an entry point, by their toolsets' names."""
    return {point.name: point.module for point in entry_points(group=ENTRY_POINTS)}


def add_installed() -> None:
    """Adds and refreshes the toolsets that installed packages offer.

    Their tools have no permission until one is given.
    """
    for name, module in installed().items():
        with transaction.atomic():
            toolset, _new = Toolset.objects.get_or_create({"module": module}, name=name)
        if (toolset.module, toolset.folder) == (module, ""):
            refresh(toolset)
