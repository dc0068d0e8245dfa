"""Calls that other clients make, through the API or /mcp. They pass the gate, and belong to no conversation."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID, uuid4

from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.tools.arguments import MAX_CHARACTERS, InvalidArguments, digest, parse_arguments
from agents.wording import Phrase
from chatapp.accounts.credentials import Credential, may_use_clients
from chatapp.accounts.models import Scope
from chatapp.audit.versions import Config, current_config
from chatapp.calls import gate
from chatapp.calls.intake import Wanted
from chatapp.calls.loading import calls_with_ids
from chatapp.calls.locking import LoneCaller, locked_calls
from chatapp.calls.models import Batch, Origin, ToolCall
from chatapp.catalog import cached
from chatapp.common.errors import Conflict, Forbidden, Invalid, TooMany
from chatapp.db.queries import prepared, prepared_count, stored_form
from chatapp.db.rows import execute_for_each
from chatapp.db.transactions import lock_available, lock_numbers, writing

CLIENTS_LOCK = 2  # the kind of lock under which one user's requests take turns
JOINS_FOR = timedelta(minutes=10)  # after its end, a call whose result nobody has fetched
MAX_NOTE_CHARACTERS, MAX_ID_CHARACTERS = 2000, 200
NEEDS_CONVERSATION = Phrase("This tool reads a conversation's attachments, so another client cannot use it.")


@dataclass(frozen=True)
class ClientRequest:
    tool: str
    raw_arguments: str
    client_id: str = ""  # the client's own name for the call
    note: str = ""
    # With this, it is taken for a retry of an identical call whose result had not been fetched by then.
    sent_at: datetime | None = None
    batch_id: UUID = field(default_factory=uuid4)  # known beforehand, so that its maker can listen first


def check_client(config: Config, credential: Credential) -> None:
    """Raises Forbidden."""
    credential.require(Scope.TOOLS)
    if credential.session_key:
        raise Forbidden(_("This needs an API token with the scope “tools”. A browser's session will not do."))
    if not may_use_clients(config, credential.user.pk):
        raise Forbidden(_("An administrator has not allowed you to use other clients."))


def submit(credential: Credential, request: ClientRequest, fetched: Mapping[UUID, datetime] = {}) -> ToolCall:
    """A new call, or the earlier one that this request repeats. Raises a Refusal.

    `fetched` says when results were fetched, if that was so lately that it may not be stored yet.
    """
    if len(request.raw_arguments) > MAX_CHARACTERS:
        raise Invalid(_("The arguments are longer than %(limit)s characters.") % {"limit": MAX_CHARACTERS})
    user, key = credential.user, retry_key(credential.key, request.tool, request.raw_arguments)
    with writing():
        lock_numbers(CLIENTS_LOCK, [user.pk])
        config, now = current_config(), timezone.now()
        check_client(config, credential)
        if request.client_id and (named := calls_named(credential.key, request.client_id)):
            if retry_key(credential.key, named[0].name, named[0].raw_arguments) != key:
                raise Conflict(_("This client_id belongs to a call of another tool, or with other arguments."))
            return named[0]
        # The open ones are read first. One that ends between the two queries is then in both, and never in neither.
        open_now = open_calls(user.pk)
        if (sent_at := request.sent_at) and not request.client_id:
            same = [pk for pk, other in open_now if other == key] or unfetched_calls(key, now - JOINS_FOR, sent_at)
            if earlier := [pk for pk in same if pk not in fetched or fetched[pk] > sent_at]:
                return join(earlier[0], key)
        check_limits(config, user.pk, len(open_now))
        tool = cached.tools_by_name(config).get(request.tool)
        columns = {
            "credential": credential.key,
            "client_name": credential.client_name,
            "client_id": request.client_id or None,
            "client_note": request.note,
            "retry_key": key,
            "keeps_retry_key": bool(request.sent_at),
        }
        bar = NEEDS_CONVERSATION if tool and tool.is_for_attachments else None
        # Nobody knows what the client's model has read.
        batch = Batch(request.batch_id, user=user, origin=Origin.CLIENT, untrusted_source=credential.client_name)
        wanted = Wanted(request.tool, request.raw_arguments, bar=bar, client_columns=columns)
        return gate.submit(config, batch, [wanted], LoneCaller())[0]


def retry_key(credential_key: str, tool: str, raw_arguments: str) -> str:
    """The same for identical requests, whatever the order of their keys."""
    with suppress(InvalidArguments):
        return digest([credential_key, tool, parse_arguments(raw_arguments)])
    return digest([credential_key, tool, raw_arguments])


def join(call_id: UUID, key: str) -> ToolCall:
    """Gives the earlier call that a request repeats, and has it keep its retry key.

    One that the API made can then be joined after its end too.
    """
    if (call := calls_with_ids({call_id})[0]).keeps_retry_key:
        return call
    with locked_calls([call_id]) as locked:
        call = locked.unsaved[call_id] = locked.calls[call_id]
        call.retry_key, call.keeps_retry_key = key, True
    return call


def check_limits(config: Config, user_id: int, open_now: int) -> None:
    """A client's call counts as a chat's message and its turn do. Raises TooMany."""
    settings = cached.settings(config)
    if count_since(user_id, timezone.now() - timedelta(minutes=1)) >= (limit := settings.max_messages_per_minute):
        raise TooMany(_("The limit is %(limit)s calls a minute. Wait a little.") % {"limit": limit})
    if open_now >= (limit := settings.max_running_turns):
        words = _("Your clients have %(limit)s calls open, which is the limit. Wait for one, or decide some.")
        raise TooMany(words % {"limit": limit})


def mark_fetched(times: Mapping[UUID, datetime]) -> None:
    """An identical request that is sent after a call's time is a new call."""
    with writing():
        free = lock_available(ToolCall.objects.filter(pk__in=times, fetched_at=None))
        rows = [[stored_form(each, connection) for each in (times[pk], pk)] for pk in free]
        execute_for_each("UPDATE calls_toolcall SET fetched_at = %s WHERE id = %s", rows)


def is_made_by(call: ToolCall, credential: Credential) -> bool:
    return (call.credential, call.user_id) == (credential.key, credential.user.pk)


@prepared
def calls_named(credential_key: str, client_id: str) -> QuerySet[ToolCall]:
    return ToolCall.objects.filter(credential=credential_key, client_id=client_id).order_by()


@prepared
def open_calls(user_id: int) -> QuerySet[ToolCall, tuple[UUID, str | None]]:
    calls = ToolCall.objects.filter(user=user_id, retry_key__isnull=False, finished_at=None)
    return calls.order_by().values_list("pk", "retry_key")


@prepared
def unfetched_calls(key: str, ended_after: datetime, by: datetime) -> QuerySet[ToolCall, UUID]:
    """The latest first."""
    calls = ToolCall.objects.filter(
        Q(fetched_at=None) | Q(fetched_at__gt=by), retry_key=key, finished_at__gt=ended_after
    )
    return calls.order_by("-finished_at").values_list("pk", flat=True)


@prepared_count
def count_since(user_id: int, since: datetime) -> QuerySet[ToolCall, datetime]:
    calls = ToolCall.objects.filter(user=user_id, credential__isnull=False, created_at__gt=since)
    return calls.order_by().values_list("created_at", flat=True)
