"""A call as API clients and sockets are sent it. The OpenAPI document is made from these."""

from typing import Any

from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12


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
    message: str | None  # the reply that made it, if a model did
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
