"""What a model is sent, and what it streams back, in no provider's dialect."""

import base64
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from agents.wording import Phrase

ChoiceMode = Literal["auto", "none", "required", "named"]


@dataclass(frozen=True)
class ToolSpec:
    """All that a model learns of a tool."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass
class ToolCall:
    id: str = ""  # the provider's: opaque, not unique, and sometimes missing
    name: str = ""
    arguments: str = ""  # as the model wrote them
    result: str = ""
    failed: bool = False
    key: str = ""  # our own id, from which one is made for any other model


@dataclass(frozen=True)
class Attachment:
    """A file as it was read: text or a picture, and perhaps more pictures."""

    name: str
    text: str = ""
    picture: bytes = field(default=b"", repr=False)
    media_type: str = ""
    pictures: "tuple[Attachment, ...]" = ()  # that come with it, such as its scanned pages
    left_out: str = ""  # what its reading lost, in sentences

    @property
    def encoded(self) -> str:
        return base64.b64encode(self.picture).decode()

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.encoded}"


@dataclass(frozen=True)
class Message:
    """A user's message, or one response of a model. A call carries its result, so the two cannot come apart."""

    role: Literal["user", "assistant"]
    text: str
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    correction: str = ""  # why the response was not accepted, as the model is told
    issuer: str = ""  # the model that wrote it, at its provider
    sealed: str = ""  # signed or encrypted reasoning, as JSON that only its dialect reads
    prefix: str = ""  # a digest of all that the model had been sent when it sealed that
    files: tuple[Attachment, ...] = ()  # a user's, whose text may then be empty
    news: str = ""  # what the model was told just before this response


@dataclass(frozen=True)
class ToolChoice:
    mode: ChoiceMode = "auto"
    name: str = ""

    @property
    def forced(self) -> bool:
        return self.mode in ("required", "named")


@dataclass(frozen=True)
class Prompt:
    """What is wanted of a model. `request.plan` works out how to ask this model for it."""

    system: str
    messages: list[Message]
    tools: list[ToolSpec]
    choice: ToolChoice = ToolChoice()
    answer_schema: dict[str, Any] | None = None
    news: str = ""


@dataclass(frozen=True)
class Usage:
    """Tokens. `input` includes `cached` and `cache_written`, and `output` includes `reasoning`."""

    input: int = 0
    output: int = 0
    reasoning: int = 0
    cached: int = 0
    cache_written: int = 0
    billed: Decimal | None = None  # dollars, where the provider says


@dataclass(slots=True)
class TextDelta:
    field: Literal["reasoning", "text"]
    text: str


@dataclass(slots=True)
class TextWasReasoning:
    """All the text so far has turned out to be reasoning. The answer begins after it."""


@dataclass(slots=True)
class CallDelta:
    """More of the call at `position`, which counts from zero without gaps. `id` and `name` are whole."""

    position: int
    id: str
    name: str
    arguments: str


@dataclass(slots=True)
class Retrying:
    """The request failed in a way that can pass, and is sent again after a wait."""

    notice: Phrase


@dataclass(slots=True)
class Finished:
    cut_off: bool  # by the output cap
    sealed: str = ""


StreamEvent = TextDelta | TextWasReasoning | CallDelta | Usage | Retrying | Finished


@dataclass
class Reply:
    """A response as far as it has come."""

    reasoning: str = ""
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    usage: Usage | None = None
    finished: Finished | None = None

    @property
    def begun(self) -> bool:
        return bool(self.reasoning or self.text or self.calls)

    def add(self, event: StreamEvent) -> None:
        match event:
            case TextDelta("text"):
                self.text += event.text
            case TextDelta("reasoning"):
                self.reasoning += event.text
            case TextWasReasoning():
                self.reasoning, self.text = self.reasoning + self.text, ""
            case CallDelta():
                if event.position == len(self.calls):
                    self.calls.append(ToolCall())
                call = self.calls[event.position]
                call.id, call.name = event.id, event.name
                call.arguments += event.arguments
            case Usage():
                self.usage = event  # some providers send running totals
            case Finished():
                self.finished = event
