"""What every kind of tool has in common."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Protocol

from agents.tools.questions import Ask, Resumption
from agents.wording import Phrase, WordedError

Arguments = dict[str, Any]

MAX_KEPT_BYTES = 25 * 2**20  # of one result, or one file
MAX_FILES = 20  # that one call returns or saves


@dataclass(frozen=True)
class User:
    """The person on whose authority a tool runs."""

    username: str
    name: str
    email: str
    groups: tuple[str, ...]


@dataclass(frozen=True)
class Progress:
    text: str
    fraction: float | None


@dataclass(frozen=True)
class Context:
    user: User
    call_id: str
    read_limit: int  # bytes of a reply that must be read for the model's part of it
    report: Callable[[Progress], None] = field(repr=False)
    margin: int = 0  # of those bytes, how many lie past what the model is given
    deadline: float = math.inf  # by the event loop's clock
    is_kept: bool = False  # whether the rest of a long reply is wanted too
    secrets: Sequence[str] = field(default=(), repr=False)  # to be masked in a file that the tool writes itself
    ask: Ask | None = field(default=None, repr=False)  # with none, there is nobody to ask
    resumption: Resumption | None = None  # if the call was paused for questions

    @property
    def whole_limit(self) -> int:
        """The bytes of a reply that are worth reading at all."""
        return MAX_KEPT_BYTES + max(1, self.margin) if self.is_kept else self.read_limit

    def progress(self, text: str, fraction: float | None = None) -> None:
        """Tells the user how far the tool has come, as words and a share from 0 to 1. Safe from any thread."""
        self.report(Progress(text, fraction))


@dataclass(frozen=True)
class Source:
    title: str
    url: str


@dataclass(frozen=True)
class Spent:
    """What a tool spent on asking a model of its own."""

    tokens: int
    dollars: Decimal | None


@dataclass(frozen=True)
class Image:
    media_type: str
    data: str  # base64


@dataclass(frozen=True)
class File:
    """A file that a tool returns. The user can download it, and the model is given its text."""

    name: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Proposal:
    """A call that code asks for."""

    tool: str
    arguments: str  # JSON
    traces: Sequence[tuple[str, str, str]] = ()  # each is an agents.provenance.Trace


@dataclass(frozen=True)
class Input:
    """A file or a result that code has read."""

    name: str
    file_id: str | None


@dataclass(frozen=True)
class Result:
    text: str
    sources: Sequence[Source] = ()  # for the user to follow up
    partial: bool = False  # it was read only as far as the context's limit
    caveat: Phrase | None = None  # for the user, of a result that is whole all the same
    spent: Spent | None = None
    images: Sequence[Image] = ()  # for the user to see
    utf8: bytes = field(default=b"", repr=False)  # clean text that is long, in place of `text`
    file: File | None = None  # in place of `text`
    files: Sequence[File] = ()  # beside it
    headers: Mapping[str, str] = field(default_factory=dict)  # of the reply, those that the model needs
    secrets: Sequence[str] = field(default=(), repr=False)  # more of them, which only the run has come to know

    # What code has made and used:
    saved: Sequence[File] = ()
    charts: Sequence[File] = ()
    proposals: Sequence[Proposal] = ()
    inputs: Sequence[Input] = ()


class ToolError(Exception):
    """The tool did not do what it was asked to. The user and the model are both shown the message."""


class Failed(WordedError):
    """Nothing was changed, unless this is a BrokeOff. `detail` is what the system behind the tool said."""

    def __init__(self, phrase: Phrase, detail: str = "") -> None:
        super().__init__(phrase)
        self.detail = detail


class BrokeOff(Failed):
    """The tool ran and reported an error, which does not say that it had changed nothing by then."""


class CutOff(WordedError):
    """The tool was started, and how far it came is not known."""


class Tool(Protocol):
    def destination(self, arguments: Arguments) -> Phrase:
        """Where the call would go. Raises InvalidArguments for arguments that this kind of tool cannot carry."""

    def secrets(self) -> list[str]:
        """What must be masked in its results."""

    async def run(self, arguments: Arguments, context: Context) -> Result:
        """Raises Failed, CutOff or Paused."""
