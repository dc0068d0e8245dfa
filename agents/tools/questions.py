"""A running tool's questions to its user, and their answers."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

MAX_QUESTIONS = 20  # in one call

Action = Literal["accept", "decline", "cancel"]  # the last is no choice of the user's: nobody answered


@dataclass(frozen=True)
class Question:
    """A form to fill in, or a link to follow."""

    message: str
    schema: dict[str, Any] | None = None  # of the form: an object of plain values
    url: str | None = None
    key: str = ""  # the tool's name for it


@dataclass(frozen=True)
class Answer:
    action: Action
    content: dict[str, Any] | None = None


Ask = Callable[[Question], Awaitable[Answer]]  # for a tool that keeps running while it waits


@dataclass(frozen=True)
class Pause:
    """A tool has questions, and holds nothing open until it is run again with their answers."""

    questions: Sequence[Question]
    state: str = field(repr=False)  # for the tool to go on from


class Paused(Exception):
    def __init__(self, pause: Pause) -> None:
        self.pause = pause


@dataclass(frozen=True)
class Resumption:
    state: str = field(repr=False)
    answers: Mapping[str, Answer]  # by key
