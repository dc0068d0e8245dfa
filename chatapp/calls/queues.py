"""Whose turn it is to start. A batch's calls of one tool start in their order, `max_parallel` at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet

from chatapp.calls.loading import take_in
from chatapp.calls.models import CallStatus, ToolCall
from chatapp.calls.models.calls import has_status
from chatapp.calls.transitions import LockedCalls
from chatapp.catalog import cached
from chatapp.db.queries import prepared

IDLE = [CallStatus.PREVIEWING, CallStatus.APPROVED]  # they wait for no person, and do not run
IN_QUEUE = [*IDLE, CallStatus.RUNNING]


class Place(NamedTuple):
    """A call, as its queue sees it."""

    batch_id: UUID
    tool_id: int | None
    position: int
    status: str
    is_previewing: bool
    preview_key: str


@dataclass
class Queue:
    """One batch's calls of one tool, by position. Those that wait for a person are not in it."""

    limit: int
    active: dict[int, str] = field(default_factory=dict)  # running, or taking their last preview; with its key
    waiting: dict[int, str] = field(default_factory=dict)  # with their status
    previewing: set[int] = field(default_factory=set)  # of the active ones

    def put(self, place: Place) -> None:
        self.active.pop(place.position, None)
        self.waiting.pop(place.position, None)
        self.previewing.discard(place.position)
        if place.status == CallStatus.APPROVED and place.is_previewing:
            self.previewing.add(place.position)
        if place.status == CallStatus.RUNNING or place.position in self.previewing:
            self.active[place.position] = place.preview_key
        elif place.status in IN_QUEUE:
            self.waiting[place.position] = place.status

    def admits(self, position: int, preview_key: str) -> bool:
        """Whether the call at this position may start now.

        One whose preview an earlier call may change waits for that call's end.
        """
        return (
            len(self.active) < self.limit
            and not (preview_key and any(key == preview_key and at < position for at, key in self.active.items()))
            and min(self.waiting, default=position) >= position
        )

    def next_positions(self) -> list[int]:
        first = sorted(self.waiting)[: max(0, self.limit - len(self.active))]
        return [position for position in first if self.waiting[position] == CallStatus.APPROVED]


class Queues:
    """Those of one transaction's batches. What is stored of them is read once."""

    def __init__(self, locked: LockedCalls) -> None:
        self.locked, self.stored = locked, dict[UUID, list[Place]]()

    def of(self, calls: Iterable[ToolCall]) -> dict[tuple[UUID, int | None], Queue]:
        """These calls' queues as they now stand, by batch and tool."""
        tools, keys = cached.tools(self.locked.config), {(call.batch_id, call.tool_id) for call in calls}
        queues = {key: Queue(tools[key[1]].max_parallel if key[1] in tools else 1) for key in keys}
        in_hand = (place_of(call, call.status) for call in self.locked.calls.values())
        for place in [*self.read({batch_id for batch_id, _tool in keys}), *in_hand]:
            if queue := queues.get((place.batch_id, place.tool_id)):
                queue.put(place)
        return queues

    def read(self, batch_ids: set[UUID]) -> list[Place]:
        if unread := batch_ids - self.stored.keys() - self.locked.whole_batches():
            self.stored |= {batch_id: [] for batch_id in unread}
            for place in map(Place._make, places_in(unread)):
                self.stored[place.batch_id].append(place)
        return [place for batch_id in batch_ids for place in self.stored.get(batch_id, ())]

    def next_calls(self) -> list[ToolCall]:
        """Those whose turn has come, in the queues of the calls that have changed."""
        return self.take(self.locked.changed.values(), Queue.next_positions)

    def previewing_beside(self, calls: Iterable[ToolCall]) -> list[ToolCall]:
        """Those in the queues of these calls that are taking their last preview."""
        return self.take(calls, lambda queue: queue.previewing)

    def take(self, calls: Iterable[ToolCall], choose: Callable[[Queue], Iterable[int]]) -> list[ToolCall]:
        positions = defaultdict[UUID, list[int]](list)
        for (batch_id, _tool), queue in self.of(calls).items():
            positions[batch_id] += choose(queue)
        stored = [call for batch_id, due in positions.items() if due for call in self.at(batch_id, due)]
        return take_in(self.locked, stored)

    def at(self, batch_id: UUID, positions: list[int]) -> list[ToolCall]:
        in_hand = [
            call for call in self.locked.calls.values() if call.batch_id == batch_id and call.position in positions
        ]
        lacking = set(positions) - {call.position for call in in_hand}
        return sorted([*in_hand, *(calls_at(batch_id, lacking) if lacking else ())], key=lambda call: call.position)


def place_of(call: ToolCall, status: str) -> Place:
    return Place(call.batch_id, call.tool_id, call.position, status, call.preview_call_id is not None, call.preview_key)


def stalled(now: datetime) -> list[tuple[UUID, UUID]]:
    """The batch's id and the call's id of each call that no other call's end will bring to the gate.

    They head a queue in which nothing is under way, or their first preview has yet to be asked for.
    """
    rows = [(pk, Place(*place)) for pk, *place in all_places(now)]
    queues = defaultdict[tuple[UUID, int | None], Queue](lambda: Queue(1))
    for _pk, place in rows:
        queues[place.batch_id, place.tool_id].put(place)
    heads = {key: queue.next_positions() for key, queue in queues.items()}
    in_use = {place.preview_key for _pk, place in rows if place.status == CallStatus.RUNNING} - {""}
    return [
        (place.batch_id, pk)
        for pk, place in rows
        if (place.position in heads[place.batch_id, place.tool_id] and place.preview_key not in in_use)
        or (place.status == CallStatus.PREVIEWING and not place.is_previewing)
    ]


def places_of(calls: QuerySet[ToolCall], *first: str) -> QuerySet[ToolCall, Any]:
    calls = calls.annotate(is_previewing=Q(preview_call__isnull=False)).order_by()
    return calls.values_list(*first, "batch", "tool", "position", "status", "is_previewing", "preview_key")


@prepared
def all_places(now: datetime) -> QuerySet[ToolCall, Any]:
    return places_of(
        ToolCall.objects.filter(Q(expires_at__gt=now) | Q(started_at__isnull=False), status__in=IN_QUEUE), "pk"
    )


@prepared
def places_in(batch_ids: set[UUID]) -> QuerySet[ToolCall, Any]:
    return places_of(ToolCall.objects.filter(has_status(IN_QUEUE), batch__in=batch_ids))


@prepared
def calls_at(batch_id: UUID, positions: set[int]) -> QuerySet[ToolCall]:
    return ToolCall.objects.filter(batch=batch_id, position__in=positions)
