"""Opens calls for changing: takes their locks, and afterwards saves them and tells their callers."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.db.models import QuerySet

from chatapp.audit.versions import current_config
from chatapp.calls import cards
from chatapp.calls.loading import by_batch, calls_with_ids, take_in
from chatapp.calls.models import WAITING, Batch, ToolCall
from chatapp.calls.transitions import BatchNews, Caller, LockedCalls
from chatapp.db.queries import prepared
from chatapp.db.transactions import writing
from chatapp.events.bus import bus

# For each origin whose batches belong to a conversation: how to lock that, and get its caller.
callers: dict[str, Callable[[UUID], AbstractContextManager[Caller]]] = {}


class LoneCaller:
    """The caller of a batch that belongs to no conversation. Its user's pages are told to read the calls again."""

    def picked_tools(self) -> None:
        return None

    def is_deleted(self) -> bool:
        return False

    def calls_changed(self, news: BatchNews) -> None:
        for call in news.changed:
            transaction.on_commit(partial(bus.tell_user, call.user_id, {"type": "call", "id": str(call.id)}))


@contextmanager
def locked_calls(call_ids: Collection[UUID]) -> Iterator[LockedCalls]:
    """A transaction in which these calls, of any batches, can be changed. One that has been purged is left out."""
    with writing(), ExitStack() as stack:
        homes = homes_of(set(call_ids))
        opened: dict[UUID | None, Caller] = {None: LoneCaller()}
        for pk, origin in sorted({(conversation, origin) for _batch, conversation, origin in homes if conversation}):
            with suppress(ObjectDoesNotExist):
                opened[pk] = stack.enter_context(callers[origin](pk))
        batches = lock_batches({batch_id for batch_id, conversation, _origin in homes if conversation in opened})
        of_batch = {batch.id: opened[batch.conversation_id] for batch in batches}
        with saving(LockedCalls(current_config(), batches, of_batch)) as locked:
            take_in(locked, calls_with_ids(set(call_ids)))
            yield locked


@contextmanager
def saving(locked: LockedCalls) -> Iterator[LockedCalls]:
    yield locked
    locked.save()
    changed = by_batch(locked.changed.values())
    statuses = {batch_id: set(statuses_in(batch_id)) for batch_id in changed}
    for batch_id, calls in changed.items():
        if statuses[batch_id].intersection(WAITING) and cards.refresh_beside(locked, calls):
            locked.save()
            statuses[batch_id] = set(statuses_in(batch_id))
    for batch_id, calls in by_batch(locked.changed.values()).items():
        news = BatchNews(locked.batches[batch_id], calls, statuses[batch_id], locked.interruption)
        locked.callers[batch_id].calls_changed(news)


@prepared
def homes_of(call_ids: set[UUID]) -> QuerySet[ToolCall, tuple[UUID, UUID | None, str]]:
    calls = ToolCall.objects.filter(pk__in=call_ids).order_by()
    return calls.values_list("batch", "conversation_id", "batch__origin").distinct()


@prepared
def lock_batches(batch_ids: set[UUID]) -> QuerySet[Batch]:
    return Batch.objects.select_for_update(no_key=True).filter(pk__in=batch_ids).defer("context").order_by("pk")


@prepared
def statuses_in(batch_id: UUID) -> QuerySet[ToolCall, str]:
    return ToolCall.objects.filter(batch=batch_id).order_by().values_list("status", flat=True).distinct()
