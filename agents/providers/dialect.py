"""What a dialect's module has, and what their readers share."""

from collections.abc import Iterator
from typing import Any, Protocol

from agents.messages import StreamEvent
from agents.prompting.request import Request
from agents.providers.facts import Fields
from agents.providers.models import Model


class Reader(Protocol):
    """Reads one response, an event at a time."""

    finished: bool  # the response is whole, though its usage may be yet to come
    done: bool  # nothing more will come

    def read(self, event: str, data: str) -> Iterator[StreamEvent]: ...

    def end(self) -> Iterator[StreamEvent]:
        """Ends with Finished, or raises ProviderError."""


class Dialect(Protocol):
    PATH: str

    def headers(self, model: Model) -> dict[str, str]: ...

    def body(self, model: Model, request: Request) -> Fields:
        """The history comes last, so that a request's bytes begin with those of the one before."""

    def reader(self) -> Reader: ...


def count(value: Any) -> int:
    """Small enough that a sum of three still fits a column of 32 bits."""
    return value if type(value) is int and 0 <= value < 2**29 else 0
