"""The list of calls and files that outlives a trim, and how a trim is shown."""

from collections import Counter
from collections.abc import Sequence
from uuid import UUID

from django.db.models import Q
from django.db.models.functions import Left
from django.utils.translation import gettext_lazy as _

from agents.prompting.trimming import ListedCall, Trim, line_of, tokens_of
from agents.text import shorten
from chatapp.calls.models import OPEN, CallStatus, ToolCall
from chatapp.conversations.display import shapes
from chatapp.conversations.models import Message
from chatapp.conversations.storage import files

ARGUMENT_CHARACTERS = 200
MIN_DOUBTS = 20  # that are listed with their arguments, however little room there is
MAX_FILES = 30

IN_DOUBT = {*OPEN, CallStatus.UNKNOWN, "partial"}
LABELS = dict(CallStatus.choices) | {
    "partial": _("failed, perhaps after a change"),
    "undone": _("undone"),
    "settled_done": _("settled as done"),
    "settled_not_done": _("settled as not done"),
}
NOTICES = {
    "writing": _("Summing up earlier messages, which no longer fit the model's context…"),
    "unfinished": _("The summary of earlier messages was not finished."),
    "written": _("Earlier messages were summed up, to fit the model's context."),
    "abridged": _("Earlier messages were summed up. They were too long for the model to read in full."),
    "failed": _("Earlier messages were left out, and could not be summed up. The model keeps the list of their calls."),
}


def listed_calls(left_out: Sequence[UUID], tokens: int) -> list[ListedCall]:
    """The calls of these messages and their undos, as they stand now, the oldest first.

    Calls in doubt get the room first, then writes and denials, then the rest. Of each kind, the model's own come
    before those that code proposed, which may be hundreds, and then the latest. Those that find no room follow as
    counts, which for calls in doubt name the tool.
    """
    calls = ToolCall.objects.filter(Q(batch__in=left_out) | Q(batch__root__in=left_out, undoes__isnull=False))
    rows = calls.only("name", "status", "read_only", "partial", "settlement", "undone", "parent").annotate(
        start=Left("arguments", ARGUMENT_CHARACTERS + 1)
    )
    ranked = sorted(
        enumerate(rows.order_by("created_at", "position")),
        key=lambda each: (rank_of(each[1]), each[1].parent_id is not None, -each[0]),
    )
    listed, counts = dict[int, ListedCall](), Counter[tuple[str, str]]()
    for place, row in ranked:
        rank, arguments = rank_of(row), shorten(row.start, ARGUMENT_CHARACTERS)
        call = ListedCall(tool=row.name, arguments=arguments, outcome=outcome_of(row), count=1)
        tokens -= tokens_of(line_of(call))
        if tokens >= 0 or (rank == 0 and len(listed) < MIN_DOUBTS):
            listed[place] = call
        else:
            counts[call["tool"] if rank == 0 else "", call["outcome"]] += 1
    counted = [ListedCall(tool=tool, arguments="", outcome=outcome, count=n) for (tool, outcome), n in counts.items()]
    return [listed[place] for place in sorted(listed)] + counted


def outcome_of(call: ToolCall) -> str:
    if call.undone:
        return "undone"
    if call.settlement:
        return f"settled_{call.settlement}"
    return "partial" if call.partial else call.status


def rank_of(call: ToolCall) -> int:
    if outcome_of(call) in IN_DOUBT:
        return 0
    changed_something = call.took_effect and not call.read_only
    return 1 if changed_something or call.status in (CallStatus.DENIED, CallStatus.BLOCKED) else 2


def listed_files(branch: Sequence[UUID], start: int) -> tuple[list[str], int]:
    """The names by which tools read the latest files that came before this depth, and how many more there are."""
    in_sight = set(files.by_name(branch[start:]).values())
    names = [name for name, file_id in files.by_name(branch).items() if file_id not in in_sight]
    return names[:MAX_FILES], len(names[MAX_FILES:])


def trim_shape(message: Message) -> shapes.Trim | None:
    trim: Trim | None = message.trim
    if not trim:
        return None
    was_cut_off = trim["state"] == "writing" and message.status != Message.Status.STREAMING
    state = "unfinished" if was_cut_off else trim["state"]
    return {
        "start": trim["start"],
        "after": trim["after"],
        "state": state,
        "notice": str(NOTICES[state]),
        "summary": trim["summary"],
        "untrusted_source": trim["untrusted_source"],
        "calls": [
            {**call, "label": str(LABELS[call["outcome"]]), "in_doubt": call["outcome"] in IN_DOUBT}
            for call in trim["calls"]
        ],
        "files": trim["files"],
        "more_files": trim["more_files"],
        "tokens": trim["tokens"],
        "cost": trim["cost"],
    }
