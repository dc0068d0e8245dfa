"""The hot path: what changes too fast to store. Deltas are merged into frames, and touch no database and no thread."""

import asyncio
import time
from typing import Any, TypedDict
from uuid import UUID

from django.utils import translation

from agents.messages import CallDelta, Retrying, StreamEvent, TextDelta, TextWasReasoning
from agents.wording import Phrase
from chatapp.common.phrases import say
from chatapp.conversations.display import shapes
from chatapp.events.bus import bus, group_of

drafts: dict[UUID, "Draft"] = {}


class Shown(TypedDict):
    frame: int
    reasoning: str
    reasoning_ms: int | None
    text: str
    writing: list[shapes.Writing]
    notice: str | None


class Draft:
    """A response while it streams. `shown` is replaced whole for each frame, so other threads may read it."""

    def __init__(self, conversation_id: UUID, message_id: UUID, seq: int, language: str) -> None:
        self.id, self.language, self.group = message_id, language, group_of(conversation_id)
        self.address = {"type": "delta", "conversation": str(conversation_id), "message": str(message_id), "seq": seq}
        self.shown = Shown(frame=0, reasoning="", reasoning_ms=None, text="", writing=[], notice=None)
        self.saved_frame = 0
        self.unsent: dict[str, Any] = {}
        self.thinking_since: float | None = None
        self.reasoning_ms: int | None = None
        self.text_since: float | None = None
        drafts[message_id] = self

    def add(self, event: StreamEvent) -> None:
        """The provider's connection is read once a tick, and all that one reading brings makes one frame."""
        if isinstance(event, TextWasReasoning):
            self.move_text_to_reasoning()
            return
        if not self.unsent:
            asyncio.get_running_loop().call_soon(self.send)
        if isinstance(event, Retrying):
            with translation.override(self.language):
                self.unsent["notice"] = say(event.notice)
        elif self.shown["notice"] or "notice" in self.unsent:
            self.unsent["notice"] = None
        if isinstance(event, TextDelta):
            self.unsent[event.field] = self.unsent.get(event.field, "") + event.text
            self.text_since = self.text_since or time.monotonic()
        elif isinstance(event, CallDelta):
            call = self.unsent.setdefault("writing", {}).setdefault(event.position, {"arguments": ""})
            call.update(position=event.position, name=event.name, arguments=call["arguments"] + event.arguments)
        if isinstance(event, TextDelta) and event.field == "reasoning":
            self.thinking_since = self.thinking_since or time.monotonic()
        elif self.thinking_since:
            self.end_thought()

    def show_notice(self, notice: Phrase) -> None:
        """Shows watchers a notice until the next event."""
        with translation.override(self.language):
            self.unsent["notice"] = say(notice)
        self.send()

    def move_text_to_reasoning(self) -> None:
        """Turns the text so far into reasoning.

        A delta can only add, so this frame is the whole draft, for which each watcher gets a new snapshot.
        """
        self.thinking_since = self.text_since
        self.end_thought()
        self.send()
        shown = self.shown
        self.shown = {**shown, "frame": shown["frame"] + 1, "reasoning": shown["reasoning"] + shown["text"], "text": ""}
        self.repeat()

    def end_thought(self) -> None:
        if self.thinking_since:
            self.reasoning_ms = (self.reasoning_ms or 0) + round((time.monotonic() - self.thinking_since) * 1000)
            self.unsent["reasoning_ms"], self.thinking_since = self.reasoning_ms, None

    def send(self) -> None:
        if not self.unsent:
            return
        delta, self.unsent, before = self.unsent, {}, self.shown
        writing = before["writing"]
        if "writing" in delta:
            delta["writing"], writing = list(delta["writing"].values()), list(writing)
            for call in delta["writing"]:
                at = call["position"]
                earlier = writing[at]["arguments"] if at < len(writing) else ""
                writing[at : at + 1] = [{"name": call["name"], "arguments": earlier + call["arguments"]}]
        self.shown = Shown(
            frame=before["frame"] + 1,
            reasoning=before["reasoning"] + delta.get("reasoning", ""),
            reasoning_ms=delta.get("reasoning_ms", before["reasoning_ms"]),
            text=before["text"] + delta.get("text", ""),
            writing=writing,
            notice=delta.get("notice", before["notice"]),
        )
        bus.send(self.group, {**self.address, "frame": self.shown["frame"], **delta})

    def repeat(self) -> None:
        """Sends the whole draft. A watcher on another node needs it: its snapshot has only what was last saved."""
        bus.send(self.group, {**self.address, "type": "draft", "shown": self.shown})

    def close(self) -> None:
        drafts.pop(self.id, None)
