"""The rows of each list, for its page, its API and its export. Each function takes a fixed number of queries."""

import json
from collections import Counter, defaultdict
from decimal import Decimal
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import Count, Max, prefetch_related_objects
from django.db.models.functions import Coalesce

from agents.provenance import Trace
from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.calls.display.arguments import summary_of
from chatapp.calls.display.previews import preview_shape
from chatapp.calls.models import ToolCall
from chatapp.common.phrases import say
from chatapp.conversations import search
from chatapp.conversations.branches import FILES
from chatapp.conversations.models import Conversation, Message, SearchEntry
from chatapp.review import call_details, findings
from chatapp.review.call_details import NOT_A_PREVIEW
from chatapp.review.lists import spellings
from chatapp.review.models import is_held
from chatapp.usage.models import LAST_SUMS, sums_of

Row = dict[str, Any]

CONTEXT_CHARACTERS = 2000  # of a message that signers were shown, which each call of its batch repeats

CONVERSATION_COLUMNS = [
    *("id", "title", "user", "created_at", "updated_at", "deleted_at", "messages", "models", "tools", "calls"),
    *("outcomes", "thumbs_up", "thumbs_down", "input_tokens", "output_tokens", "cost", "unknown_costs", "flagged"),
    *("reviewed", "held", "used_at", "unreadable"),
]
# In a CSV, the columns of the arguments come between these two parts.
FIRST_CALL_COLUMNS = [
    *("id", "created_at", "user", "tool", "arguments", "original_arguments", "status", "verdict", "reason"),
    *("approved_by", "countersigned_by", "denied_by", "decisions", "started_at", "finished_at", "notice", "result"),
    *("settlement", "settled_by", "settlement_note", "model", "conversation", "message", "settled_at"),
    *("settlement_digest", "unreadable"),
]
LAST_CALL_COLUMNS = [
    *("kind", "batch", "summary", "preview", "previews", "preview_of", "traces", "repeated_at", "shown_to_signers"),
    *("comments", "outlived", "told_later", "undos", "undoes", "undone", "parent", "files"),
    *("origin", "client", "credential", "client_id", "client_note"),
]
CALL_COLUMNS = FIRST_CALL_COLUMNS + LAST_CALL_COLUMNS
ENTRY_COLUMNS = [
    *("id", "at", "action", "actor", "subject", "user", "conversation", "content", "erased_by", "leaf_hash"),
    "unreadable",
]


def conversations(ids: list[Any]) -> list[Row]:
    calls, replies = defaultdict[Any, list[Any]](list), defaultdict[Any, list[Any]](list)
    for pk, *rest in counted(ToolCall.objects.filter(NOT_A_PREVIEW, conversation_id__in=ids), "name", "status"):
        calls[pk].append(rest)
    for pk, *rest in counted(Message.objects.filter(conversation__in=ids), "model", "rating"):
        replies[pk].append(rest)
    found = Conversation.objects.filter(pk__in=ids).select_related("user", "mark")
    found = found.annotate(held=is_held(), used_at=Coalesce("last_use__at", "updated_at"))
    return [conversation(each, calls[each.pk], replies[each.pk]) for each in found]


def counted(rows: Any, *columns: str) -> Any:
    return rows.order_by().values_list("conversation_id", *columns).annotate(Count("pk"))


def conversation(row: Any, calls: list[Any], messages: list[Any]) -> Row:
    mark, outcomes = getattr(row, "mark", None), Counter[str]()
    for _name, status, count in calls:
        outcomes[status] += count
    return {
        "id": row.id,
        "title": row.title,
        "user": row.user.username,
        "created_at": row.created_at,
        "updated_at": row.updated_at,
        "deleted_at": row.deleted_at,
        "messages": sum(count for *_rest, count in messages),
        "models": sorted({model for model, *_rest in messages if model}),
        "tools": sorted({name for name, *_rest in calls}),
        "calls": outcomes.total(),
        "outcomes": dict(sorted(outcomes.items())),
        "thumbs_up": sum(count for _model, rating, count in messages if rating > 0),
        "thumbs_down": sum(count for _model, rating, count in messages if rating < 0),
        "input_tokens": row.input_tokens,
        "output_tokens": row.output_tokens,
        "cost": known_cost(row.known_cost, row.unknown_costs),
        "unknown_costs": row.unknown_costs,
        "flagged": bool(mark and mark.flagged),
        "reviewed": bool(mark and mark.reviewed_at and mark.reviewed_at >= row.used_at),
        "held": row.held,
        "used_at": row.used_at,
    }


def known_cost(dollars: Decimal, unknown_costs: int) -> float | None:
    """The sum of the costs that are known. If only unknown ones are left it is None, since 0 would say "free"."""
    return None if unknown_costs and not dollars else float(dollars)


def add_extracts(rows: list[Row], query: str) -> None:
    """Adds to each conversation's row an extract of its latest text that has the words."""
    queries = spellings.of_numbers(query)
    hits = reduce(or_, map(search.containing, queries)).filter(conversation__in=[row["id"] for row in rows])
    latest = hits.values("conversation").annotate(last=Max("id")).values("last")
    entries = list(SearchEntry.objects.filter(pk__in=latest).select_related("conversation", "message", "call"))
    prefetch_related_objects([each.message for each in entries if each.message], FILES)
    found = {each.conversation_id: each for each in entries}
    for row in rows:
        if entry := found.get(row["id"]):
            extract = search.extract_of(entry, " ".join(queries))
            row |= {"message": entry.message_id, "extract": extract, "call": entry.call_id}


def calls(ids: list[Any]) -> list[Row]:
    found = call_details.load(ToolCall.objects.filter(pk__in=ids))
    models = dict(Message.objects.filter(pk__in={each.batch_id for each in found}).values_list("pk", "model"))
    contexts, told = call_details.signers_contexts(found, CONTEXT_CHARACTERS), call_details.tellings(found)
    previews, undos = defaultdict[Any, list[Row]](list), defaultdict[Any, list[Row]](list)
    for pk, status, subject, original in call_details.serving(ids).values_list("pk", "status", "preview_of", "undoes"):
        (previews[subject] if subject else undos[original]).append({"id": pk, "status": status})
    return [
        {
            **call(each, models.get(each.batch_id, "")),
            "previews": previews[each.id],
            "shown_to_signers": contexts.get(each.id),
            "told_later": told.get(each.id, []),
            "undos": undos[each.id],
        }
        for each in found
    ]


def call(row: ToolCall, model: str) -> Row:
    decisions, arguments = row.decisions, object_in(row.arguments) if row.arguments else None
    return {
        "id": row.id,
        "created_at": row.created_at,
        "user": row.user.username,
        "tool": row.name,
        "arguments": row.raw_arguments if arguments is None else arguments,
        "original_arguments": object_in(row.original_arguments) if row.original_arguments else None,
        "status": row.status,
        "verdict": row.level,
        "reason": say(row.reason),
        "approved_by": sorted({str(each.user) for each in decisions if each.approved and each.stage == "user"}),
        "countersigned_by": sorted({str(each.user) for each in decisions if each.approved and each.stage != "user"}),
        "denied_by": sorted({str(each.user) for each in decisions if not each.approved}),
        "decisions": call_details.decisions_on(row),
        "started_at": row.started_at,
        "finished_at": row.finished_at,
        "notice": say(row.notice),
        "result": row.result,
        "settlement": row.settlement,
        "settled_by": row.settled_by and row.settled_by.username,
        "settlement_note": row.settlement_note,
        "model": model,
        "conversation": row.conversation_id,
        "message": row.reply_id,
        "settled_at": row.settled_at,
        "settlement_digest": findings.settlement_digest(row),
        "kind": call_details.kind_of(row),
        "batch": row.batch_id,
        "origin": row.batch.origin,
        "client": row.client_name or None,
        "credential": row.credential,
        "client_id": row.client_id,
        "client_note": row.client_note or None,
        "summary": summary_of(row.summary, arguments) if row.summary and arguments is not None else None,
        "preview": preview_shape(row.preview) if row.preview and row.preview.status else None,
        "preview_of": row.preview_of_id,
        "traces": [Trace(*each)._asdict() for each in row.traces or ()],
        "repeated_at": row.repeated_at,
        "comments": [{"user": each.user.username, "text": each.text, "at": each.created_at} for each in row.thread],
        "outlived": row.outlived,
        "undoes": row.undoes_id,
        "undone": row.undone,
        "parent": row.parent_id,
        "files": row.files or [],
    }


def object_in(text: str) -> dict[str, Any]:
    if not isinstance(value := json.loads(text), dict):
        raise TypeError("The arguments are no JSON object.")
    return value


def entries(ids: list[Any]) -> list[Row]:
    found = list(Entry.objects.filter(pk__in=ids))
    names = dict(User.objects.filter(pk__in={each.owner or 0 for each in found}).values_list("pk", "username"))
    return [
        {
            "id": each.number,
            "at": each.at,
            "action": each.action,
            "actor": each.actor,
            "subject": each.subject,
            "user": names.get(each.owner or 0),
            "conversation": each.conversation or None,
            "content": each.content,
            "erased_by": each.erased_by,
            "leaf_hash": each.nodes[:64],
        }
        for each in found
    ]


def tally_columns(model: Any) -> list[str]:
    columns = ["id", "day", "name", "user", *sums_of(model), "unreadable"]
    return sorted(columns, key=lambda name: name in LAST_SUMS)


def tallies(model: Any, ids: list[Any]) -> list[Row]:
    found = model.objects.filter(pk__in=ids).values("id", "day", "name", "user__username", *sums_of(model))
    rows = [{key.removesuffix("__username"): value for key, value in row.items()} for row in found]
    return [row | {"cost": known_cost(row["cost"], row["unknown_costs"])} if "cost" in row else row for row in rows]
