"""Calls as a transcript shows them: each with its previews and undos, and a large batch a page at a time."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, Q, QuerySet

from chatapp.calls.display import shapes
from chatapp.calls.display.shaping import call_shape
from chatapp.calls.models import ToolCall
from chatapp.db.unreadable import UNREADABLE
from chatapp.review import call_details, unreadable
from chatapp.review.call_details import Decision, SignersContext, Telling

PAGE = 50  # calls of one batch
LEVELS = 3  # a call, its undo, and that one's preview


@dataclass
class CallTree:
    row: ToolCall
    shape: shapes.ToolCall
    decisions: list[Decision]
    context: SignersContext | None
    told_later: list[Telling]
    previews: list["CallTree"] = field(default_factory=list)
    undos: list["CallTree"] = field(default_factory=list)


class Place(NamedTuple):
    """Where a call stands in its batch."""

    call_id: UUID
    batch_id: UUID
    position: int


@dataclass
class BatchPage:
    """The calls of one batch that are shown, and the way to the rest."""

    start: int = 0
    outcomes: dict[str, int] = field(default_factory=dict)  # of the whole batch
    calls: list[CallTree] = field(default_factory=list)
    previous: UUID | None = None  # a call on the page before
    next: UUID | None = None

    @property
    def total(self) -> int:
        return sum(self.outcomes.values())

    @property
    def end(self) -> int:
        return self.start + len(self.calls)

    @property
    def context(self) -> SignersContext | None:
        """What signers were shown of why the calls were made. It is the same for each call that went to signers."""
        return next((each.context for each in self.calls if each.context), None)


def place_of(calls: QuerySet[ToolCall], call_id: str) -> Place | None:
    """The place of the call under which this one is shown: itself, unless it is a preview or an undo."""
    with suppress(*UNREADABLE):  # also if it is no call's id
        pk = UUID(call_id)
        for _level in range(LEVELS):
            [row] = calls.filter(pk=pk).values_list("batch", "position", "preview_of", "undoes")
            batch_id, position, subject, original = row
            if not (subject or original):
                return Place(pk, batch_id, position)
            pk = subject or original
    return None


def page_start(batch_id: UUID, wanted: Place | None) -> int:
    return wanted.position // PAGE * PAGE if wanted and wanted.batch_id == batch_id else 0


def shown_calls(batch_ids: Collection[UUID], wanted: Place | None, beyond: int = 0) -> QuerySet[ToolCall]:
    """The first page of each batch, or the one with the `wanted` call, and so many calls on either side."""
    calls = Q(batch__in=[pk for pk in batch_ids if not page_start(pk, wanted)], position__lt=PAGE + beyond)
    if wanted and wanted.batch_id in batch_ids:
        start = page_start(wanted.batch_id, wanted)
        calls |= Q(batch=wanted.batch_id, position__gte=start - beyond, position__lt=start + PAGE + beyond)
    return ToolCall.objects.filter(calls)


def batch_pages(batch_ids: Collection[UUID], wanted: Place | None) -> dict[UUID, BatchPage]:
    pages = {pk: BatchPage(page_start(pk, wanted)) for pk in batch_ids}
    counted = ToolCall.objects.filter(batch__in=batch_ids).order_by("status").values_list("batch", "status")
    for batch_id, status, count in counted.annotate(Count("pk")):
        pages[batch_id].outcomes[status] = count
    for tree in trees_of(shown_calls(batch_ids, wanted)):
        pages[tree.row.batch_id].calls.append(tree)
    for pk, batch_id, position in shown_calls(batch_ids, wanted, beyond=1).values_list("pk", "batch", "position"):
        if position < (page := pages[batch_id]).start:
            page.previous = pk
        elif position >= page.start + PAGE:
            page.next = pk
    return pages


def with_those_below(calls: QuerySet[ToolCall]) -> list[UUID]:
    """The ids of these calls, and then of all their previews and undos."""
    ids = level = list(calls.values_list("pk", flat=True))
    for _level in range(1, LEVELS):
        level = list(call_details.serving(level).values_list("pk", flat=True))
        ids = [*ids, *level]
    return ids


def ids_in(trees: list[CallTree]) -> list[UUID]:
    return [pk for tree in trees for pk in (tree.row.id, *ids_in(tree.previews + tree.undos))]


def trees_of(calls: QuerySet[ToolCall]) -> list[CallTree]:
    """Raises one of UNREADABLE."""
    ids = with_those_below(calls)
    rows = {row.id: row for row in call_details.load(ToolCall.objects.filter(pk__in=ids))}
    for row in rows.values():
        for each in (row, *row.decisions, *row.thread):
            unreadable.check_times(vars(each).values())
        row.undo = rows.get(row.undo_id) if row.undo_id else None
    loaded = [rows[pk] for pk in ids if pk in rows]
    contexts, told = call_details.signers_contexts(loaded), call_details.tellings(loaded)
    below = defaultdict[UUID | None, list[CallTree]](list)
    trees = [
        CallTree(row, call_shape(row), call_details.decisions_on(row), contexts.get(row.id), told.get(row.id, []))
        for row in loaded
    ]
    for tree in trees:
        served = tree.row.preview_of_id or tree.row.undoes_id
        below[served if served in rows else None].append(tree)
    for tree in trees:
        tree.previews = [each for each in below[tree.row.id] if each.row.preview_of_id]
        tree.undos = [each for each in below[tree.row.id] if not each.row.preview_of_id]
    return below[None]
