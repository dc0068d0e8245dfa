"""What API clients and sockets are sent. The OpenAPI document is made from these."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12

from chatapp.conversations.words import Piece

State = Literal["idle", "running", "waiting"]


class ShownArgument(TypedDict):
    """An argument as text for people, with its invisible characters made visible."""

    name: str
    label: str
    value: str
    is_text: bool
    was: str | None  # before its user edited it


class Decision(TypedDict):
    user: str
    stage: str
    approved: bool
    reason: str
    at: str


class Progress(TypedDict):
    text: str
    fraction: float | None


class Source(TypedDict):
    title: str
    url: str


class ToolCall(TypedDict):
    id: str
    message: str
    name: str
    title: str
    status: str
    arguments: dict[str, Any] | None
    shown: list[ShownArgument]
    digest: str
    redefined: bool
    read_only: bool
    destination: str | None
    level: str
    reason: str | None
    warning: bool
    edited: bool
    may_stand: bool
    approvers: list[str]
    awaited: list[str]
    expires_at: str | None
    decisions: list[Decision]
    progress: Progress | None
    started_at: str | None
    finished_at: str | None
    notice: str | None
    partial: bool  # it failed, but may have changed something first
    settlement: str | None  # of an `unknown` or partial call, by a reviewer: done or not_done
    finding: str | None  # the same in words, with the reviewer's note
    result: str | None
    detail: str | None
    sources: list[Source]
    images: list[str]  # paths
    connect: str | None  # the path of the page at which its user must first sign in


class Writing(TypedDict):
    """A call that the model has not finished writing."""

    name: str
    arguments: str


class Usage(TypedDict):
    input: int
    output: int
    reasoning: int
    cached: int


class File(TypedDict):
    id: str
    name: str
    size: int
    is_image: bool


class Message(TypedDict):
    id: str
    parent: str | None
    siblings: list[str]  # the messages with the same parent, this one among them, the oldest first
    role: str
    status: str
    created_at: str
    text: str
    files: list[File]
    rating: int
    comment: str
    reasoning: str
    reasoning_ms: int | None
    model: str
    effort: str
    depth: int
    context_start: int
    cut_off: bool
    is_json: bool
    usage: Usage | None
    cost: float | None
    first_token_ms: int | None
    duration_ms: int | None
    notice: str | None
    error: str | None
    error_detail: str | None
    tool_calls: list[ToolCall]
    frame: int
    writing: list[Writing]
    html: NotRequired[str]
    open_html: NotRequired[str]


class Summary(TypedDict):
    id: str
    seq: int
    title: str
    state: State
    pinned: bool
    archived: bool
    updated_at: str


class Found(Summary):
    message: str | None  # with none, only the title has the words
    extract: list[Piece]
    matches: int  # how many of the conversation's messages have the words


class Deleted(Summary):
    deleted_at: str


class Heading(Summary):
    assistant: str | None
    model: str | None
    effort: str | None
    tools: list[str] | None
    usage: Usage
    cost: float | None
    known_cost: float
    leaf: str | None


class Snapshot(Heading):
    messages: list[Message]


class Update(TypedDict):
    type: Literal["update"]
    conversation: str
    heading: Heading
    deleted: bool
    messages: list[Message]
    tool_calls: list[ToolCall]
