"""Stores what a toolset's source offers. A definition that a server has changed is held."""

import json
from collections.abc import Collection
from dataclasses import asdict, fields
from importlib.metadata import entry_points
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.db.models.signals import pre_save
from django.dispatch import receiver
from django.utils import timezone

from agents.tools import zai
from chatapp.audit import chain
from chatapp.catalog import sources
from chatapp.catalog.models import Document, Reading, Tool, Toolset
from chatapp.catalog.models.toolsets import READ_EVERY
from chatapp.catalog.sources import Definition, Offer

GONE = "null"
ENTRY_POINTS = "countersign.toolsets"


def store(toolset: Toolset, offer: Offer, wanted: Collection[str] | None = None) -> None:
    """A new tool has no permission yet. With `wanted`, no other is added. One that cannot be joins `skipped`.

    The operator's own code is taken as it is: a tool whose function is gone is deleted, with its permissions.
    """
    holds = bool(toolset.is_mcp or toolset.openapi)
    stored = {tool.function: tool for tool in toolset.tool_set.all()}
    for function, tool in stored.items():
        if holds:
            hold(tool, offer.tools.get(function))
        elif function in offer.tools:
            define(tool, offer.tools[function])
        else:
            tool.delete()
    for function in [name for name in offer.tools if name not in stored and (wanted is None or name in wanted)]:
        try:
            define(new_tool(toolset, function), offer.tools[function])
        except ValidationError as error:
            if not holds:
                raise
            offer.skipped[function] = " ".join(error.messages)


def note_offer(toolset: Toolset, offer: Offer) -> None:
    if offer.document:
        Document.objects.update_or_create({"data": offer.document}, toolset=toolset)
    earlier = Reading.objects.filter(toolset=toolset).exclude(operations=[])
    chosen = {"accepted_server": offer.server} if offer.server == toolset.base_url or not earlier.exists() else {}
    note(
        toolset,
        **chosen,
        server=offer.server,
        fault="",
        skipped=offer.skipped,
        operations=offer.operations,
        credential=offer.credential,
        claimed_reads=offer.claimed_reads,
    )


def accept_server(toolset: Toolset) -> None:
    """An administrator has chosen the base URL, knowing which server the document names."""
    Reading.objects.filter(toolset=toolset).update(accepted_server=F("server"))


def note(toolset: Toolset, **found: object) -> None:
    times = {"at": timezone.now(), "due_at": timezone.now() + READ_EVERY if toolset.is_mcp else None}
    Reading.objects.update_or_create(times | found, toolset=toolset)


def new_tool(toolset: Toolset, function: str) -> Tool:
    tool = Tool(name=f"{toolset.name}_{function}", toolset=toolset, function=function)
    if toolset.provider or toolset.searxng:  # these only read, but a search takes the model's words to any site
        tool.read_only, tool.open_destination = True, function != zai.RETRIEVAL.name
    return tool


def definition_of(tool: Tool) -> Definition:
    return Definition(*(getattr(tool, each.name) for each in fields(Definition)))


def define(tool: Tool, definition: Definition) -> None:
    if tool.pk and not tool.held and definition == definition_of(tool):
        return
    vars(tool).update(asdict(definition), held="")
    try:
        tool.full_clean()
    except ValidationError as error:
        raise ValidationError(f"{tool.name}: {' '.join(error.messages)}") from None
    tool.save()


def hold(tool: Tool, offered: Definition | None) -> None:
    """One that is gone is held too, so that a server's bad day costs no permissions or rules."""
    same = offered and comparable(offered) == comparable(definition_of(tool))
    if (held := "" if same else json.dumps(offered and asdict(offered))) != tool.held:
        tool.held = held
        tool.save()


@receiver(pre_save, sender=Toolset)
def hold_for_new_kind(instance: Toolset, **_: Any) -> None:
    """What one kind of source said of a tool means nothing to another. Its tools are held until it has been read."""
    stored = Toolset.objects.filter(pk=instance.pk).first() if instance.pk else None
    if stored and stored.kind != instance.kind and not (stored.is_mcp and instance.is_mcp):
        for tool in stored.tool_set.all():
            hold(tool, None)


def comparable(definition: Definition) -> list[object]:
    return [definition.description, json.loads(definition.parameters), json.loads(definition.request or "null")]


def proposal(tool: Tool) -> Definition | None:
    return None if tool.held == GONE else Definition(**json.loads(tool.held))


def accept(tool: Tool) -> None:
    if definition := proposal(tool):
        define(tool, definition)
    else:
        tool.delete()


def refresh(toolset: Toolset, upload: bytes = b"") -> None:
    """Reads the source again, and adds no operation of a document. A fault is kept for the console."""
    source, offer, fault, lacks_server = toolset.source, Offer(), "", False
    try:
        offer = sources.read(toolset, upload)
    except ValidationError as error:
        fault = " ".join(error.messages)
        lacks_server = "base_url" in getattr(error, "error_dict", {})
    with transaction.atomic():
        chain.lock()
        current = Toolset.objects.select_for_update(no_key=True).filter(pk=toolset.pk).first()
        if not current or current.source != source:
            return  # it was edited meanwhile
        if upload and lacks_server:  # the document is sound, and is read again once the base URL has been given
            Document.objects.update_or_create({"data": upload}, toolset=current)
        try:
            if fault:
                raise ValidationError(fault)
            with transaction.atomic():
                if toolset.source != source:
                    current.base_url, current.version = toolset.base_url, toolset.version
                    current.full_clean()
                    current.save()
                store(current, offer, () if current.openapi else None)
                note_offer(current, offer)
        except ValidationError as error:
            note(current, fault=" ".join(error.messages))


def take_due() -> list[Toolset]:
    """Each is put off before it is read, so that only one node reads it."""
    due = Reading.objects.filter(due_at__lte=timezone.now(), toolset__enabled=True)
    later = timezone.now() + READ_EVERY
    return [each.toolset for each in due.select_related("toolset") if due.filter(pk=each.pk).update(due_at=later)]


def add_installed() -> None:
    """Packages name their modules under an entry point. Their tools have no permission until one is given."""
    for point in entry_points(group=ENTRY_POINTS):
        with transaction.atomic():
            toolset, _new = Toolset.objects.get_or_create({"module": point.module}, name=point.name)
        if (toolset.module, toolset.folder) == (point.module, ""):
            refresh(toolset)
