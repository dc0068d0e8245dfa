"""When a toolset's documents are brought up to date, and by which node.

A lease only spares two nodes the same work. Each step is safe without it.
"""

import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.db.models import Q
from django.dispatch import receiver
from django.utils import timezone

from chatapp.audit.changes import saved
from chatapp.audit.differences import RowChange
from chatapp.audit.versions import current_config
from chatapp.catalog.models import Toolset
from chatapp.catalog.sources.documents import Documents
from chatapp.db import leases
from chatapp.db.transactions import lock_available, writing
from chatapp.documents import originals
from chatapp.documents.indexing import embedding, folders, pages
from chatapp.documents.models import Collection, State

SCAN_EVERY = timedelta(seconds=30)
PASS_SECONDS = 60  # then the toolset and its folder are looked at again, and other toolsets get their turn
PAUSE_SECONDS = 0.002  # between transactions, for other writers
MAX_AT_ONCE = 2  # on one node

working: set[int] = set()  # the collections that this node has claimed


@receiver(saved)
def follow_toolsets(changes: list[RowChange], **_: Any) -> None:
    for change in changes:
        if isinstance(toolset := change.row, Toolset) and toolset.documents and not change.deleted:
            wake(Collection.objects.get_or_create(toolset=toolset)[0])


@writing()
def wake(collection: Collection) -> None:
    Collection.objects.filter(pk=collection.pk).update(due_at=timezone.now())


def renew_leases() -> None:
    with writing():
        ours = Collection.objects.filter(pk__in=set(working), lease_until__lt=leases.renewal_due())
        Collection.objects.filter(pk__in=lock_available(ours)).update(lease_until=leases.lease_end())


def claim() -> int | None:
    """A collection that is due, or whose node has gone, if this node has room. Give it to `work_on`."""
    now = timezone.now()
    free = Collection.objects.filter(Q(due_at__lte=now, lease_until=None) | Q(lease_until__lt=now))
    if len(working) < MAX_AT_ONCE and (found := free.exclude(pk__in=set(working)).order_by("due_at").first()):
        with writing():
            is_ours = free.filter(pk=found.pk).update(due_at=now + SCAN_EVERY, lease_until=leases.lease_end())
        if is_ours:
            working.add(found.pk)
            return found.pk
    return None


def work_on(collection_id: int) -> None:
    """Makes one pass at indexing a collection. It blocks, so give it a thread of its own."""
    try:
        if collection := Collection.objects.select_related("toolset").filter(pk=collection_id).first():
            deadline = time.monotonic() + PASS_SECONDS
            for _step in steps(collection):
                time.sleep(PAUSE_SECONDS)
                if time.monotonic() > deadline:
                    wake(collection)
                    break
        with writing():
            Collection.objects.filter(pk=collection_id).update(lease_until=None)
    finally:
        working.discard(collection_id)


def steps(collection: Collection) -> Iterator[object]:
    if not ((toolset := collection.toolset) and isinstance(source := toolset.source, Documents)):
        yield from discard(collection)
    elif toolset.enabled:
        if source.folder:
            yield from folders.scan(collection, Path(source.folder))
        yield from pages.index_waiting(collection)
        yield from originals.delete_removed(collection)
        if model := embedding.embedding_model(current_config(), toolset):
            yield from embedding.embed_waiting(collection, model)
    else:
        yield from originals.delete_removed(collection)


def discard(collection: Collection) -> Iterator[None]:
    """Removes a collection whose toolset has been deleted, or has another source now."""
    unused = Collection.objects.filter(Q(toolset=None) | Q(toolset__documents=""), pk=collection.pk)
    with writing():
        collection.documents.filter(collection__in=unused).update(state=State.REMOVED)
    yield from originals.delete_removed(collection)
    with writing():
        unused.delete()
