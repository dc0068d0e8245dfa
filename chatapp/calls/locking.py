"""Opens calls for changing: takes their locks, and afterwards saves them and tells their callers."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.db.models import QuerySet

from chatapp.audit.versions import current_config
from chatapp.calls import cards
from chatapp.calls.loading import CONTEXT, by_batch, calls_with_ids, take_in
from chatapp.calls.models import ASKING, WAITING, Batch, Origin, ToolCall
from chatapp.calls.transitions import BatchNews, Caller, LockedCalls
from chatapp.db.queries import prepared
from chatapp.db.transactions import writing
from chatapp.events.bus import bus

# How to lock a conversation, and get the caller of its batches. The chat puts that here.
callers: dict[str, Callable[[UUID], AbstractContextManager[Caller]]] = {}


class LoneCaller:
    """The caller of a batch that belongs to no conversation."""

    def picked_tools(self) -> None:
        return None

    def is_deleted(self) -> bool:
        return False

    def calls_changed(self, news: BatchNews) -> None:
        """Tells a client that waits. The user's pages have been told already, with the inboxes."""
        if news.batch.origin == Origin.CLIENT:
            for status in news.statuses:  # it has one call
                transaction.on_commit(partial(bus.tell_client, news.batch.id, {"type": "status", "status": status}))


@contextmanager
def locked_calls(call_ids: Collection[UUID], caller: Caller | None = None) -> Iterator[LockedCalls]:
    """A transaction in which these calls, of any batches, can be changed. One that has been purged is left out.

    With a `caller`, they are all its own, and it holds its lock already.
    """
    with writing(), ExitStack() as stack:
        homes = homes_of(set(call_ids))
        opened: dict[UUID | None, Caller] = {None: LoneCaller()}
        for pk in sorted({conversation for _batch, _root, conversation in homes if conversation}):
            with suppress(ObjectDoesNotExist):
                opened[pk] = caller or stack.enter_context(callers[Origin.CHAT](pk))
        batches = lock_batches({root or batch_id for batch_id, root, conversation in homes if conversation in opened})
        of_batch = {batch.id: opened[batch.conversation_id] for batch in batches}
        with saving(LockedCalls(current_config(), batches, of_batch)) as locked:
            locked.named = take_in(locked, calls_with_ids(set(call_ids)))
            yield locked


@contextmanager
def saving(locked: LockedCalls) -> Iterator[LockedCalls]:
    yield locked
    follow_undos(locked)
    locked.save()
    cards.warn_of_repeats(locked)
    statuses, in_hand = dict[UUID, set[str]](), by_batch(locked.calls.values())
    for batch_id, calls in by_batch(each for each in locked.changed.values() if not each.batch.root_id).items():
        is_whole = len(in_hand[batch_id]) == locked.batches[batch_id].size
        statuses[batch_id] = (
            statuses_of((call.status, call.is_asking) for call in in_hand[batch_id])
            if is_whole
            else statuses_in(batch_id)
        )
        if statuses[batch_id].intersection(WAITING) and cards.refresh_beside(locked, calls):
            locked.save()
            statuses[batch_id] = statuses_in(batch_id)
    for batch_id, calls in by_batch(each for each in locked.changed.values() if not each.batch.root_id).items():
        news = BatchNews(
            locked.batches[batch_id], calls, statuses[batch_id], locked.interruption, batch_id in locked.grown
        )
        locked.callers[batch_id].calls_changed(news)


def follow_undos(locked: LockedCalls) -> None:
    """Updates the calls whose undos have changed. A call is `undone` while any of its undos took effect."""
    for undo in [call for call in locked.changed.values() if call.undoes_id]:
        call = undo.undoes
        assert call
        locked.unsaved[call.id] = locked.changed[call.id] = call
        others = ToolCall.objects.filter(undoes=call).exclude(pk=undo.id) if call.undone else ()
        if any(each.took_effect for each in [undo, *others]) != call.undone:
            call.undone = not call.undone
            locked.note(call, "undone", undo=undo, undone=call.undone, row=call.fingerprint())


@prepared
def homes_of(call_ids: set[UUID]) -> QuerySet[ToolCall, tuple[UUID, UUID | None, UUID | None]]:
    calls = ToolCall.objects.filter(pk__in=call_ids).order_by()
    return calls.values_list("batch", "batch__root", "conversation_id").distinct()


@prepared
def lock_batches(batch_ids: set[UUID]) -> QuerySet[Batch]:
    return Batch.objects.select_for_update(no_key=True).filter(pk__in=batch_ids).defer(*CONTEXT).order_by("pk")


def statuses_of(rows: Iterable[tuple[str, bool]]) -> set[str]:
    return {ASKING if is_asking else status for status, is_asking in rows}


def statuses_in(batch_id: UUID) -> set[str]:
    return statuses_of(status_rows(batch_id))


@prepared
def status_rows(batch_id: UUID) -> QuerySet[ToolCall, tuple[str, bool]]:
    return ToolCall.objects.filter(batch=batch_id).order_by().values_list("status", "is_asking").distinct()
