"""One socket's view of one conversation: it passes each event on exactly once, and notices when one is missing."""

import asyncio
import math
import time
from enum import Enum, auto
from typing import Any
from uuid import UUID

from chatapp.audit.versions import stored_version
from chatapp.conversations import live
from chatapp.conversations.display import shapes
from chatapp.conversations.display.snapshots import with_html
from chatapp.db.threads import in_thread
from chatapp.rendering.blocks import Blocks

Event = dict[str, Any]


class Place(Enum):
    OLD = auto()  # the snapshot has it already
    NEXT = auto()
    AFTER_GAP = auto()


class Watch:
    def __init__(self, snapshot: shapes.Snapshot, *, html: bool, limit: int) -> None:
        self.html, self.limit, self.seq = html, limit, snapshot["seq"]
        self.streaming, self.frame, self.blocks = "", 0, Blocks()
        self.running, self.asked_at = snapshot["state"] == "running", -math.inf
        self.shared_by = snapshot.get("shared_by")
        self.checked_at: int | None = None  # the configuration's version at which a reader was last found to be one
        self.follow(snapshot["messages"])

    @property
    def runs_elsewhere(self) -> bool:
        """A snapshot has the unsaved text and progress only of the turns on its own node."""
        return self.running and not (self.streaming and UUID(self.streaming) in live.drafts)

    def place(self, event: Event) -> Place:
        """Where the event stands. If it is the next one, it counts as passed on."""
        if event["type"] == "update":
            if (place := compare(event["heading"]["seq"], self.seq)) is Place.NEXT:
                self.seq, self.running = self.seq + 1, event["heading"]["state"] == "running"
                self.follow(event["messages"])
            return place
        if event["type"] == "delta":
            if event["message"] != self.streaming:
                return Place.AFTER_GAP if event["seq"] > self.seq else Place.OLD
            if (place := compare(event["frame"], self.frame)) is Place.NEXT:
                self.frame += 1
            return place
        if event["type"] == "draft":
            is_news = event["message"] == self.streaming and event["shown"]["frame"] > self.frame
            return Place.AFTER_GAP if is_news else Place.OLD
        return Place.NEXT

    def follow(self, messages: list[shapes.Message]) -> None:
        for message in messages:
            if message["status"] == "streaming":
                self.streaming, self.frame, self.blocks = message["id"], message["frame"], Blocks(message["text"])
            elif message["id"] == self.streaming:
                self.streaming = ""

    def rendered(self, messages: list[shapes.Message]) -> list[shapes.Message]:
        return [self.render_draft(each) if each["id"] == self.streaming else with_html(each) for each in messages]

    def render_draft(self, message: shapes.Message) -> shapes.Message:
        parts = self.blocks.render()
        self.blocks.stale = True  # a snapshot has no place for the trailing space, so the next delta brings it
        return {**message, "html": parts["html"], "open_html": parts["open_html"]}


class LatestVersion:
    """The configuration's version, read after it was asked for. All who wait for it together share one query."""

    def __init__(self) -> None:
        self.lock, self.version, self.read_at = asyncio.Lock(), 0, -math.inf

    async def get(self) -> int:
        asked_at = time.monotonic()
        async with self.lock:
            if self.read_at <= asked_at:
                begun = time.monotonic()
                [self.version], self.read_at = await in_thread(stored_version), begun
            return self.version


def with_draft(snapshot: shapes.Snapshot, draft: Event) -> shapes.Snapshot:
    """Puts the draft into the snapshot, even if more has been saved since.

    The frames that follow the draft are on their way.
    """
    for message in snapshot["messages"]:
        if (message["id"], message["status"]) == (draft["message"], "streaming"):
            message.update(draft["shown"])
    return snapshot


def compare(number: int, last: int) -> Place:
    return Place.OLD if number <= last else Place.NEXT if number == last + 1 else Place.AFTER_GAP
