"""A toolset's files as they came: storing one, reading it back, and removing it."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta
from math import ceil

from django.db.models import QuerySet, Subquery
from django.utils import timezone

from agents.text import clean, one_line, shorten
from agents.wording import Phrase
from chatapp.common.visible import visible
from chatapp.conversations.storage.files import PART_BYTES
from chatapp.db.transactions import writing
from chatapp.documents.models import LISTED, Collection, Document, Page, Part, Passage, State, VectorBlock

MAX_DOCUMENTS = 10_000  # in a toolset
MAX_NAME_CHARACTERS = 1000
ABANDONED = timedelta(hours=1)  # a document that is still being stored by then has lost its node
# How many rows one transaction deletes. Each lot takes about as long as storing a part.
DELETED_AT_ONCE = {Passage: 50, VectorBlock: 20, Page: 100, Part: 1}


def safe_name(name: str) -> str:
    return shorten(visible(one_line(clean(name))), MAX_NAME_CHARACTERS)


def name_hash(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:10]


def listed(collection: Collection) -> QuerySet[Document]:
    return Document.objects.filter(collection=collection, state__in=LISTED)


def store(collection: Collection, name: str, data: bytes, stamp: str = "") -> Document:
    """Adds a version, to be indexed, unless the latest has these very bytes. Each part has its own transaction."""
    digest, latest = (
        hashlib.sha256(data).hexdigest(),
        listed(collection).filter(key=name_hash(name)).order_by("pk").last(),
    )
    with writing():
        if latest and latest.digest == digest:
            Document.objects.filter(pk=latest.pk).update(stamp=stamp)
            return latest
        document = collection.documents.create(
            name=name, key=name_hash(name), digest=digest, stamp=stamp, size=len(data), state=State.STORING
        )
    for number, start in enumerate(range(0, len(data), PART_BYTES)):
        with writing():
            document.parts.create(number=number, data=data[start : start + PART_BYTES])
    with writing():
        Document.objects.filter(pk=document.pk, state=State.STORING).update(state=State.WAITING)
    return document


@writing()
def note_unreadable(collection: Collection, name: str, fault: Phrase, stamp: str) -> None:
    """Lists a file whose bytes cannot be had, with the reason.

    Its earlier version goes, since it may no longer be true.
    """
    document = collection.documents.create(name=name, key=name_hash(name), stamp=stamp, state=State.WAITING)
    conclude(document, State.FAILED, fault)


@writing()
def conclude(document: Document, state: State, fault: Phrase | None = None) -> None:
    """Ends its wait, and has it take the place of its earlier versions."""
    if Document.objects.filter(pk=document.pk, state=State.WAITING).update(state=state, fault=fault):
        latest = versions_of(document).exclude(state=State.WAITING).order_by("-pk").values("pk")[:1]
        versions_of(document).filter(pk__lt=Subquery(latest)).update(state=State.REMOVED)


def versions_of(document: Document) -> QuerySet[Document]:
    return Document.objects.filter(collection=document.collection_id, key=document.key, state__in=LISTED, file=None)


def parts_of(document: Document) -> Iterator[bytes]:
    """Each step is one query, and raises DoesNotExist if the document has been deleted meanwhile."""
    for number in range(ceil(document.size / PART_BYTES)):
        yield bytes(Part.objects.get(document=document, number=number).data)


def delete_removed(collection: Collection) -> Iterator[None]:
    """Deletes what has been removed, and yields after each transaction."""
    abandoned = collection.documents.filter(state=State.STORING, created_at__lt=timezone.now() - ABANDONED)
    for document in [*collection.documents.filter(state=State.REMOVED), *abandoned]:
        for model, count in DELETED_AT_ONCE.items():
            rows = model._default_manager.filter(document=document)
            while ids := list(rows.values_list("pk", flat=True)[:count]):
                with writing():
                    rows.filter(pk__in=ids).delete()
                yield
        with writing():
            document.delete()
        yield
