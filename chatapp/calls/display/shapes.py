"""A call as API clients and sockets are sent it. The OpenAPI document is made from these."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12


class Readable(TypedDict):
    kind: Literal["text", "sql", "base64"]
    text: str


class ShownArgument(TypedDict):
    """An argument as text for people, with its invisible characters made visible."""

    name: str
    label: str
    value: str
    is_text: bool
    was: str | None  # before its user edited it
    amount: str | None  # with a point and no exponent, if it is a number that is worth adding up
    readable: Readable | None
    source: str | None  # the untrusted content that an account, address or link in it comes from


class PreviewField(TypedDict):
    label: str
    value: str
    was: str | None  # in the preview before this one, if that differs


class Preview(TypedDict):
    status: str
    result: str | None
    notice: str | None  # why it has no result
    fields: list[PreviewField]
    changed: bool  # since the call was first shown


class SharedFile(TypedDict):
    id: str
    name: str


class Decision(TypedDict):
    user: str
    on_behalf_of: str | None
    stage: str
    group: str | None
    approved: bool
    passkey: bool
    reason: str
    files: list[SharedFile]
    at: str


class Need(TypedDict):
    group: str
    signatures: int
    signed: int
    passkey: bool


class Comment(TypedDict):
    user: str
    text: str
    at: str


class Progress(TypedDict):
    text: str
    fraction: float | None


class Source(TypedDict):
    title: str
    url: str


class Option(TypedDict):
    value: Any
    label: str


class QuestionField(TypedDict):
    name: str
    label: str
    help: str
    required: bool
    kind: Literal["text", "number", "boolean", "choice", "choices"]
    format: str  # of a text, such as "email"
    options: list[Option]
    default: Any
    number_given: str | None  # the answer to a number, with all its digits and the reader's decimal point


class Question(TypedDict):
    """What a running tool has asked its user: a form, or a link."""

    number: int
    message: str
    url: str | None
    host: str | None  # of the link, unless that is no web address
    fields: list[QuestionField]
    action: str | None  # accept, decline or cancel; null while it is open
    content: dict[str, Any] | None
    at: str | None  # of the answer


class KeptFile(TypedDict):
    """It is downloaded from /api/files/ID."""

    id: str
    name: str
    size: int


class Client(TypedDict):
    """The other client that made a call, as text for people."""

    name: str  # of its credential
    note: str  # in its own words, which nobody has checked


class ToolCall(TypedDict):
    id: str
    batch: str
    position: int
    conversation: str | None
    message: str | None  # the reply that made it, if a model did
    client: Client | None
    name: str
    title: str
    summary: str | None
    status: str
    arguments: dict[str, Any] | None
    shown: list[ShownArgument]
    preview: Preview | None
    digest: str
    redefined: bool
    read_only: bool
    destination: str | None
    level: str
    reason: str | None
    warning: bool
    repeated_at: str | None  # when an identical write last started, within a day
    edited: bool
    may_stand: bool
    approvers: list[str]
    awaited: list[str]
    needs: list[Need]
    expires_at: str | None
    decisions: list[Decision]
    comments: list[Comment]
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
    remarks: str | None  # what the model was told after the result, of headers and files
    whole: KeptFile | None  # the result, if it was too long for the model
    files: list[KeptFile]  # that it returned or saved
    charts: list[KeptFile]
    questions: list[Question]
    parent: str | None  # the call whose code proposed it
    connect: str | None  # the path of the page at which its user must first sign in
    outlived: bool  # its turn ended while it waited, so the model learns its outcome at a later one
    may_undo: bool
    undo: "ToolCall | None"  # the latest
    undoes: str | None
    undone: bool
    routine: NotRequired[str]  # the name of the one whose run made it
    deciders: NotRequired[str]  # that routine's approvers: a group, one of whom decides in its user's place
    is_approver: NotRequired[bool]  # the reader is one of them. Only the inbox and a call's own address say so
    shared_by: NotRequired[str]  # its user, for someone who reads it in a shared conversation
