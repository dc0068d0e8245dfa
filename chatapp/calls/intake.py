"""Turns what a caller wants into a batch of new calls, which the gate then judges."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from agents.provenance import Trace
from agents.text import shorten
from agents.tools.arguments import InvalidArguments, canonical, check_digits, digest, parse_arguments
from agents.tools.base import Arguments
from agents.tools.schemas.file_arguments import with_files
from agents.tools.schemas.schema import Schema
from agents.tools.schemas.unquoting import unquoted
from agents.tools.web.sending import as_text
from agents.wording import Phrase
from chatapp.audit.versions import Config
from chatapp.calls.judging.facts import policy_of
from chatapp.calls.models import Batch, CallStatus, Origin, ToolCall
from chatapp.calls.models.calls import NEW
from chatapp.calls.transitions import LockedCalls
from chatapp.catalog import cached
from chatapp.catalog.models import Settings
from chatapp.db.queries import prepared_count

MAX_NAMES_LISTED = 20


class FileLookup:
    # The files that a call may send, by name. The app `conversations` puts it here.
    files: Callable[[ToolCall], dict[str, Arguments]]


file_lookup = FileLookup()


@dataclass(frozen=True)
class Wanted:
    """A call as its caller wrote it."""

    name: str
    raw_arguments: str
    provider_id: str = ""
    cut_off: bool = False  # the model reached its output cap while it wrote this one
    bar: Phrase | None = None  # why its caller forbids it
    traces: Sequence[Trace] = ()
    preview_of: ToolCall | None = None
    undoes: ToolCall | None = None
    parent: ToolCall | None = None
    client_columns: Mapping[str, Any] = field(default_factory=dict)  # of the call, if another client makes it


def add_batch(locked: LockedCalls, batch: Batch, wanted: Sequence[Wanted]) -> list[ToolCall]:
    """Makes a batch's calls. A call that cannot be judged at all ends here. The others are `NEW`."""
    batch.size, locked.batches[batch.id] = len(wanted), batch
    return [add_call(locked, batch, position, each) for position, each in enumerate(wanted)]


def add_call(locked: LockedCalls, batch: Batch, position: int, wanted: Wanted) -> ToolCall:
    """Parses a call's arguments, for the only time."""
    tool, fault = cached.tools_by_name(locked.config).get(wanted.name), None
    call = ToolCall(
        batch=batch,
        position=position,
        user_id=batch.user_id,
        conversation_id=batch.conversation_id,
        routine_id=batch.routine_id,
        status=NEW,
        provider_id=wanted.provider_id,
        name=wanted.name,
        title=wanted.name,
        raw_arguments=wanted.raw_arguments,
        tool_id=tool.pk if tool else None,
        traces=[list(trace) for trace in wanted.traces] or None,
        preview_of=wanted.preview_of,
        undoes=wanted.undoes,
        parent=wanted.parent,
        **wanted.client_columns,
    )
    call.decisions, locked.calls[call.id] = [], call
    try:
        if wanted.cut_off and not call.raw_arguments.strip():
            raise InvalidArguments(Phrase("The arguments are missing."))
        arguments = parse_arguments(call.raw_arguments)
        check_digits(call.raw_arguments)
        # An administrator wrote a preview's and an undo's arguments, and has tried them with the types that they have.
        if (schema := schema_of(locked.config, call)) and not (wanted.preview_of or wanted.undoes):
            arguments = unquoted(arguments, schema)
        arguments = with_found_files(locked.config, call, arguments)
        call.arguments, call.arguments_digest = canonical(arguments), digest(arguments)
    except InvalidArguments as error:
        fault = Phrase("The call was cut off by the model's output cap.") if wanted.cut_off else error.phrase
    if wanted.bar:
        locked.end_unrun(call, CallStatus.BLOCKED, wanted.bar)
    elif fault or not tool:
        locked.end_unrun(call, CallStatus.INVALID, fault or no_such_tool(call))
    return call


def schema_of(config: Config, call: ToolCall) -> Schema | None:
    """None for a tool that its user may not call, of whose schema they are to learn nothing."""
    policy = policy_of(config, call.user_id, call.tool_id)
    return policy.schema if policy and not policy.refusal else None


def with_found_files(config: Config, call: ToolCall, arguments: Arguments) -> Arguments:
    """The arguments, with each file's name, size and id in place of its name. Raises InvalidArguments."""

    def find(given: Any) -> Arguments:
        # A thousand proposed calls can share one answer. A batch is loaded anew for each transaction.
        known = vars(call.batch).setdefault("files_within_reach", {})
        if call.parent_id not in known:
            known[call.parent_id] = file_lookup.files(call)
        files: dict[str, Arguments] = known[call.parent_id]
        if isinstance(given, dict) and given in files.values():  # as an edit or an undo passes it on
            return given
        if isinstance(given, str) and given in files:
            return dict(files[given])
        raise InvalidArguments(no_such_file(as_text(given), files))

    return with_files(arguments, schema_of(config, call) or {}, find)


def no_such_file(name: str, latest_first: Iterable[str]) -> Phrase:
    if not (names := ", ".join(f'"{each}"' for each in islice(latest_first, MAX_NAMES_LISTED))):
        return Phrase("There are no files in this conversation so far.")
    return Phrase("There is no file named “%(name)s”. The latest are: %(names)s", name=shorten(name, 200), names=names)


@prepared_count
def count_calls(conversation_id: UUID) -> QuerySet[ToolCall, UUID]:
    calls = ToolCall.objects.filter(conversation_id=conversation_id, preview_of=None)
    return calls.order_by().values_list("pk", flat=True)


def over_conversation_cap(settings: Settings, earlier_calls: int) -> Phrase | None:
    if earlier_calls >= (limit := settings.max_calls_per_conversation):
        return Phrase("This conversation has reached its limit of %(limit)s tool calls. Start a new one.", limit=limit)
    return None


def no_such_tool(call: ToolCall) -> Phrase:
    return Phrase("No tool named “%(name)s” is available.", name=shorten(call.name, 100))


def batch_beside(call: ToolCall, origin: str, context: str = "") -> Batch:
    """A new batch for the previews or the undo of this call. It shares the lock of the call's own."""
    return Batch(
        user_id=call.user_id,
        origin=origin,
        root_id=call.batch.lock_id,
        conversation_id=call.conversation_id,
        routine_id=None if origin == Origin.UNDO else call.routine_id,  # whoever asks for an undo decides it
        untrusted_source=call.batch.untrusted_source,
        context=context,
    )
