"""Gathers what a branch holds of its user's own words and of outsiders', to trace a call's arguments to one of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from uuid import UUID

from agents.provenance import Content, Detail, Trace, details_in, trace
from agents.tools.arguments import InvalidArguments, parse_arguments
from chatapp.calls.display.arguments import source_name
from chatapp.calls.models import ToolCall
from chatapp.calls.models.calls import untrusted_content
from chatapp.conversations.branches import path_to
from chatapp.conversations.models import File, Message
from chatapp.conversations.search import values_in

MAX_CHARACTERS = 5_000_000  # of files, and again of results: more than any model's context holds


def traces_for(
    response: Message, raw_arguments: Sequence[str], system_prompt: str, only: Content | None = None
) -> list[list[Trace]]:
    """Traces each call's arguments to the untrusted content that they came from.

    It reads outside any transaction, and only if there is something to trace.
    With `only`, that is the one untrusted content.
    """
    details = [details_of(each) if response.untrusted_source or only else [] for each in raw_arguments]
    if not any(details):
        return [[] for _call in details]
    branch = path_to(response)
    own = Message.objects.filter(pk__in=branch, role=Message.Role.USER).values_list("text", flat=True)
    untrusted = [only] if only else [*within_limit(attachments(branch)), *within_limit(results(branch))]
    written = Content("", "\n|\n".join([system_prompt, *own]))
    return [trace(each, untrusted, written) for each in details]


def details_of(raw_arguments: str) -> list[Detail]:
    with suppress(InvalidArguments):
        return details_in(parse_arguments(raw_arguments))
    return []


def attachments(branch: list[UUID]) -> Iterator[Content]:
    files = File.objects.filter(messages__in=branch).order_by("-created_at")
    return (Content(name, text) for name, text in files.values_list("name", "text").iterator(5))


def results(branch: list[UUID]) -> Iterator[Content]:
    calls = ToolCall.objects.filter(untrusted_content(), batch__in=branch)
    rows = calls.order_by("-created_at").values_list("title", "arguments", "result", "remarks").iterator(20)
    return (
        Content(source_name(title, arguments), f"{values_in(result)}\n|\n{remarks}")
        for title, arguments, result, remarks in rows
    )


def within_limit(latest_first: Iterator[Content]) -> list[Content]:
    """The earliest first, since a later result may only echo what the model sent."""
    taken, size = [], 0
    for content in latest_first:
        taken.append(content)
        if (size := size + len(content.text)) > MAX_CHARACTERS:
            break
    return taken[::-1]
