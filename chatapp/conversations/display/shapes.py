"""What API clients and sockets are sent. The OpenAPI document is made from these."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12

from chatapp.calls.display.shapes import ToolCall
from chatapp.conversations.words import Piece

State = Literal["idle", "running", "waiting"]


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
    is_large: bool  # a model gets its start and searches the rest, where it has the tools for that
    pictures: int  # that a model gets besides: scanned pages, a long image's parts, a mail's images
    left_out: list[str]  # a sentence for each thing that its reading lost


class FileContent(TypedDict):
    text: str  # its start
    characters: int  # in the whole text
    pictures: list[str]  # where in the file each is


class ListedCall(TypedDict):
    """A call that was left out. Without arguments it may stand for several, and without a tool for those of any."""

    tool: str
    arguments: str  # the start of their JSON
    outcome: str  # a call's status, or partial, undone, settled_done or settled_not_done
    label: str
    in_doubt: bool
    count: int


class Trim(TypedDict):
    """What the model is told in place of the messages above the depth `start`."""

    start: int
    after: str  # the last message that is left out
    state: str  # writing, and then written, abridged, failed or unfinished
    notice: str
    summary: str  # by the model
    untrusted_source: str
    calls: list[ListedCall]
    files: list[str]
    more_files: int
    tokens: int
    cost: float | None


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
    trim: Trim | None  # on the response for which earlier messages were left out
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
    lookups: int  # how many times it looked for tools to load. `notice` says what came of that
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
    routine: NotRequired[str]  # the name of the one whose run it is
    shared_by: NotRequired[str]  # its user, if that is someone else. One can then only read it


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
    shared: bool


class Snapshot(Heading):
    messages: list[Message]


class Update(TypedDict):
    type: Literal["update"]
    conversation: str
    heading: Heading
    deleted: bool
    messages: list[Message]
    tool_calls: list[ToolCall]
