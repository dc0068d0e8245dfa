"""A conversation as a reviewer reads it: every message of every branch, in the order in which they were written."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any
from uuid import UUID

from django.core.paginator import Paginator
from django.utils.safestring import mark_safe

from agents.prompting.trimming import preface
from chatapp.calls.models import ToolCall
from chatapp.conversations.display.snapshots import message_shapes, with_html
from chatapp.conversations.models import Conversation, Message
from chatapp.db.unreadable import load_each
from chatapp.review import call_trees, unreadable
from chatapp.review.call_trees import Place
from chatapp.review.lists.rows import CALL_COLUMNS
from chatapp.review.models import Note
from chatapp.review.verification import transcript_checks

PAGE = 100
MESSAGE_COLUMNS = ["id", "created_at", "role", "model", "status", "reasoning", "text", "notice", "error", "comment"]


def transcript(conversation: Conversation, number: str | None, at: str) -> dict[str, Any]:
    """The page of this number or, with none, the one that has the message or the call `at`."""
    if call := call_trees.place_of(ToolCall.objects.filter(conversation_id=conversation.id), at):
        at = str(call.batch_id)  # which is also its reply's id
    parents = dict(conversation.messages.order_by("created_at", "depth").values_list("pk", "parent"))
    places: dict[UUID | None, int] = {pk: place for place, pk in enumerate(parents, 1)}
    wanted = next((place for pk, place in places.items() if str(pk) == at), 1)
    page = Paginator(list(parents), PAGE).get_page(number or 1 + (wanted - 1) // PAGE)
    current, notes = set(branch_to(conversation.leaf_id, parents)), defaultdict[object, list[Note]](list)
    for note in conversation.notes.select_related("author"):
        notes[note.message_id].append(note)
    entries = load_each(list(page), partial(entries_of, wanted=call), partial(stored_entry, wanted=call))
    for entry in entries:
        pk = entry["id"]
        follows = places.get(parents[pk], 0)
        entry |= {
            "number": places[pk],
            "parent": parents[pk],
            "follows": follows,
            "branches": follows != places[pk] - 1,
        }
        entry |= {"replaced": pk not in current, "notes": notes[pk]}
    calls = {pk: entry["id"] for entry in entries for pk in calls_in(entry)}
    checks = transcript_checks.check(conversation.id, list(page), calls)
    for entry in entries:
        entry |= {"findings": checks.of_messages[entry["id"]], "is_earlier": entry["id"] in checks.earlier}
    return {"page": page, "entries": entries, "notes": notes[None], "checks": checks}


def calls_in(entry: dict[str, Any]) -> list[UUID]:
    """The ids of the calls that an entry shows. An unreadable entry gives none, since it is marked as such already."""
    return call_trees.ids_in(entry["batch"].calls) if entry.get("batch") else []


def branch_to(last: UUID | None, parents: Mapping[UUID, UUID | None]) -> Iterator[UUID]:
    """This message and all above it. It reads no row, since the last one may be unreadable."""
    rest = dict(parents)
    while last and last in rest:
        yield last
        last = rest.pop(last)


def entries_of(ids: list[UUID], wanted: Place | None) -> list[dict[str, Any]]:
    messages = list(Message.objects.filter(pk__in=ids).order_by("created_at", "depth").defer("sealed"))
    batches = call_trees.batch_pages({each.batch_id for each in messages if each.batch_id}, wanted)
    for message in messages:
        unreadable.check_times(vars(message).values())
        message.calls = []  # its shape need not load them all: the entry has a page of them
    return [
        {
            "id": row.id,
            "row": row,
            "message": shape,
            "html": mark_safe(shape.get("html", "")),  # noqa: S308
            "preface": preface(row.trim) if row.trim and row.trim["state"] != "writing" else "",
            "batch": batches[row.batch_id] if row.batch_id else None,
        }
        for row, shape in zip(messages, map(with_html, message_shapes(messages)), strict=True)
    ]


def stored_entry(pk: UUID, wanted: Place | None) -> dict[str, Any]:
    """A message and its calls as they are stored, for when it or one of them cannot be read."""
    calls = call_trees.with_those_below(call_trees.shown_calls([pk], wanted))
    return {
        "id": pk,
        "stored": unreadable.as_stored(Message, pk, MESSAGE_COLUMNS),
        "stored_calls": [unreadable.as_stored(ToolCall, each, CALL_COLUMNS) for each in calls],
    }
