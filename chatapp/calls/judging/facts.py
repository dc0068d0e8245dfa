"""What is known of some calls besides the calls themselves. It is loaded once for all of them."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Max, Q, QuerySet

from agents.provenance import Trace
from chatapp.accounts.credentials import live_keys, may_use_clients
from chatapp.audit.versions import Config
from chatapp.calls.judging import totals
from chatapp.calls.judging.policies import Circumstances, ToolPolicy, policy_for
from chatapp.calls.judging.totals import Totals
from chatapp.calls.models import Batch, CallStatus, ToolCall
from chatapp.calls.models.calls import NEW, UNSTARTED, WAITING, has_status
from chatapp.catalog import cached
from chatapp.db.queries import prepared

REPEATS_WITHIN = timedelta(hours=24)
PREVIEW_LIFE = timedelta(minutes=5)  # far longer than any may take, from its start to that of its subject
TWIN_COLUMNS = ("id", "tool_id", "arguments_digest", "batch_id", "position", "status", "started_at", "created_at")


class Twin(NamedTuple):
    """One of the calls in a conversation that have the same tool and arguments."""

    batch_id: UUID
    position: int
    created_at: datetime
    unstarted: bool  # and it may yet start
    started: bool


class Facts:
    def __init__(
        self,
        config: Config,
        calls: Sequence[ToolCall],
        batches: Mapping[UUID, Batch],
        picked_tools: Mapping[UUID, Collection[str] | None],
    ) -> None:
        """`batches` holds each call's root batch.

        `picked_tools` has, for each batch, the names of the only tools that its caller allows, if it limits them.
        """
        self.batches = batches
        self.config, self.picked_tools, self.totals = config, picked_tools, Totals(most=totals.CALLS_AT_ONCE)
        self.twins = defaultdict[tuple[object, ...], dict[UUID, Twin]](dict)
        writes = defaultdict[UUID, list[ToolCall]](list)
        for call in calls:
            if (policy := self.policy(call)) and not policy.tool.only_reads:
                writes[scope_of(call)].append(call)
        digests = {call.arguments_digest for own in writes.values() for call in own}
        tools = {call.tool_id for own in writes.values() for call in own}
        starts = latest_starts(digests, tools, self.totals.now - REPEATS_WITHIN) if digests else []
        self.latest_starts = {(arguments, tool_id): at for arguments, tool_id, at in starts}
        for scope, own in writes.items():
            load = calls_in_conversation if own[0].conversation_id else calls_in_batch
            rows = {row[0]: row for row in load(scope, {call.arguments_digest for call in own})}
            rows |= {call.id: tuple(getattr(call, name) for name in TWIN_COLUMNS) for call in own}  # these are newer
            for pk, tool_id, arguments, batch_id, position, status, started_at, created_at in rows.values():
                twin = Twin(
                    batch_id, position, created_at, status == NEW or status in UNSTARTED, started_at is not None
                )
                self.twins[scope, tool_id, arguments][pk] = twin
        self.count_queued(calls)
        # A new call's credential has only just been checked.
        earlier = {(call.user_id, call.credential) for call in calls if call.credential and call.status != NEW}
        self.lapsed_clients = lapsed_clients(config, earlier) if earlier else set()
        # Of the calls, in any batch, that act on what these preview:
        keys = {call.preview_key for call in calls if call.preview}
        self.ends = ends_of(keys, self.totals.now - PREVIEW_LIFE) if keys else []
        self.keys_in_use = {key for key, finished_at in self.ends if finished_at is None}

    def is_untouched(self, preview_key: str, since: datetime) -> bool:
        """Whether no call that has the same preview has ended since then."""
        return not any(key == preview_key and finished_at and finished_at >= since for key, finished_at in self.ends)

    def count_queued(self, calls: Sequence[ToolCall]) -> None:
        """The calls of a batch that only wait for their turn will start before any that has yet to be approved."""
        summed = totals.summed_tools(self.config)
        behind = [call for call in calls if call.tool_id in summed and call.status in WAITING and call.batch.size != 1]
        if behind and not any(call.status == CallStatus.APPROVED for call in calls):
            for tool_id, user_id, arguments in queued_in({call.batch_id for call in behind}):
                self.totals.add(tool_id, user_id, json.loads(arguments))

    def policy(self, call: ToolCall) -> ToolPolicy | None:
        return policy_of(self.config, call.user_id, call.tool_id)

    def circumstances(self, call: ToolCall) -> Circumstances:
        assert call.tool_id
        others = [twin for pk, twin in self.twins_of(call).items() if pk != call.id]
        ahead = (
            twin.unstarted and (twin.position < call.position or call.original_arguments)  # an edit is always the later
            for twin in others
            if twin.batch_id == call.batch_id
        )
        waiting = (
            twin.unstarted and (twin.created_at < call.created_at or call.original_arguments)
            for twin in others
            if twin.batch_id != call.batch_id
        )
        return Circumstances(
            partial(self.totals.earlier, call.tool_id, call.user_id),
            call.conversation_id,
            call.batch.untrusted_source,
            twin_started=any(twin.started for twin in others),
            twin_ahead=any(ahead),
            twin_waiting=any(waiting),
            repeated_at=self.latest_starts.get((call.arguments_digest, call.tool_id)),
            traces=list(map(Trace._make, call.traces or ())),
            is_undo=call.undoes_id is not None,
            origin=self.batches[call.batch.lock_id].origin_in_rules,
        )

    def expect(self, call: ToolCall, status: CallStatus) -> None:
        """Notes that a call is about to take this status, for the judging of those after it.

        One that only waits for its turn counts towards their totals, as it will by the time that they start.
        """
        starts = status == CallStatus.RUNNING
        self.twins_of(call)[call.id] = Twin(call.batch_id, call.position, call.created_at, status in UNSTARTED, starts)
        if starts and call.preview_key:
            self.keys_in_use.add(call.preview_key)
        if status in (CallStatus.RUNNING, CallStatus.APPROVED) and call.tool_id:
            self.totals.add(call.tool_id, call.user_id, json.loads(call.arguments))

    def twins_of(self, call: ToolCall) -> dict[UUID, Twin]:
        return self.twins[scope_of(call), call.tool_id, call.arguments_digest]


def policy_of(config: Config, user_id: int, tool_id: int | None) -> ToolPolicy | None:
    """The policy for this user's calls of a tool, or None once the tool has been removed."""
    tool = cached.tools(config).get(tool_id or 0)
    return policy_for(config, user_id, tool) if tool else None


def lapsed_clients(config: Config, clients: set[tuple[int, str]]) -> set[tuple[int, str]]:
    """Of these users with their credentials' keys, those that may no longer make calls."""
    live = live_keys({key for _user, key in clients})
    return {
        (user_id, key)
        for user_id, key in clients
        if not (key in live and cached.user(config, user_id).is_active and may_use_clients(config, user_id))
    }


def scope_of(call: ToolCall) -> UUID:
    return call.conversation_id or call.batch_id


@prepared
def calls_in_conversation(conversation_id: UUID, digests: set[str]) -> QuerySet[ToolCall, Any]:
    calls = ToolCall.objects.filter(conversation_id=conversation_id, arguments_digest__in=digests)
    return calls.order_by().values_list(*TWIN_COLUMNS)


@prepared
def calls_in_batch(batch_id: UUID, digests: set[str]) -> QuerySet[ToolCall, Any]:
    return ToolCall.objects.filter(batch=batch_id, arguments_digest__in=digests).values_list(*TWIN_COLUMNS)


@prepared
def latest_starts(digests: set[str], tool_ids: set[int | None], since: datetime) -> QuerySet[ToolCall, Any]:
    calls = ToolCall.objects.filter(arguments_digest__in=digests, tool__in=tool_ids, started_at__gt=since)
    return calls.order_by().values_list("arguments_digest", "tool").annotate(latest=Max("started_at"))


@prepared
def queued_in(batch_ids: set[UUID]) -> QuerySet[ToolCall, Any]:
    calls = ToolCall.objects.filter(has_status([CallStatus.APPROVED]), batch__in=batch_ids)
    return calls.order_by().values_list("tool", "user", "arguments")


@prepared
def ends_of(preview_keys: set[str], since: datetime) -> QuerySet[ToolCall, tuple[str, datetime | None]]:
    """When each started call with one of these previews has lately ended, or None while it runs."""
    calls = ToolCall.objects.filter(preview__isnull=False, started_at__isnull=False, preview_key__in=preview_keys)
    return (
        calls.filter(Q(finished_at=None) | Q(finished_at__gte=since))
        .order_by()
        .values_list("preview_key", "finished_at")
    )
