"""Indexes a document's text, a few pages in each transaction.

Each transaction moves the document's `pages_indexed` on from the value that it began with, or writes nothing. So work
that was cut off goes on where it stood, and two workers cannot index a page twice.
"""

from collections.abc import Iterator
from pathlib import PurePosixPath

from django.db.models import F, Sum

from agents import attachments
from agents.attachments.content import Cause, explain
from agents.wording import Phrase, joined
from chatapp.db.rows import insert
from chatapp.db.transactions import writing
from chatapp.documents import originals
from chatapp.documents.cutting import pages_of, passages_of
from chatapp.documents.models import Collection, Document, Page, Part, Passage, State
from chatapp.documents.search.words import tokens_of

MAX_PAGES = 100_000  # in a toolset
ROWS_AT_ONCE = 40  # pages and passages
MAX_TITLE_CHARACTERS = 200


def index_waiting(collection: Collection) -> Iterator[object]:
    """Reads and indexes a toolset's waiting documents, the oldest first. Yields after each transaction."""
    waiting = collection.documents.filter(state=State.WAITING)
    for pk in list(waiting.order_by("pk").values_list("pk", flat=True)):
        if not (document := waiting.filter(pk=pk).first()):
            continue
        try:
            pages = read_pages(document)
        except attachments.Unreadable as error:
            if error.phrase != explain(Cause.BUSY, document.name):  # which the next pass tries again
                originals.conclude(document, State.FAILED, error.phrase)
        except Part.DoesNotExist:
            pass  # it has been removed
        else:
            yield from index_pages(document, pages)
        yield None


def read_pages(document: Document) -> list[str]:
    """Notes on the document what is left out of them. Raises Unreadable."""
    content = attachments.read(document.name, b"".join(originals.parts_of(document)))
    if not content.text.strip():
        raise attachments.Unreadable(Phrase("It has no text to search. It may be a picture or a scan."))
    pages = pages_of(content.text)
    others = Document.objects.filter(collection=document.collection_id, state=State.READY).exclude(key=document.key)
    if others.aggregate(pages=Sum("page_count", default=0))["pages"] + len(pages) > MAX_PAGES:
        raise attachments.Unreadable(Phrase("With it, the toolset would pass %(limit)s pages.", limit=MAX_PAGES))
    scans = Phrase("Scanned pages and pictures whose content is not searched: %(count)s.", count=len(content.pictures))
    if notes := list(filter(None, [scans if content.pictures else None, content.left_out])):
        with writing():
            Document.objects.filter(pk=document.pk).update(left_out=joined(notes, "\n"))
    return pages


def index_pages(document: Document, pages: list[str]) -> Iterator[float]:
    """Yields the share that is done. At the end the document is ready, unless it has been removed."""
    waiting = Document.objects.filter(pk=document.pk, state=State.WAITING)
    if document.page_count not in (0, len(pages)):  # an upgrade has changed how it is read, since it was begun
        start_afresh(document)
    while (done := waiting.values_list("pages_indexed", flat=True).first()) is not None:
        if done >= len(pages):
            originals.conclude(document, State.READY)
            return
        new_pages, passages = rows_from(document, pages, done)
        counts = {"page_count": len(pages), "passage_count": F("passage_count") + len(passages)}
        with writing():
            if waiting.filter(pages_indexed=done).update(pages_indexed=done + len(new_pages), **counts):
                insert(new_pages)
                insert(passages)
        yield (done + len(new_pages)) / len(pages)


@writing()
def start_afresh(document: Document) -> None:
    begun = Document.objects.filter(pk=document.pk, state=State.WAITING, page_count=document.page_count)
    if begun.update(page_count=0, pages_indexed=0, passage_count=0):
        document.passages.all().delete()
        document.pages.all().delete()


def rows_from(document: Document, texts: list[str], done: int) -> tuple[list[Page], list[Passage]]:
    """One transaction's rows, for the pages that follow those that are done."""
    pages, passages, title = list[Page](), list[Passage](), title_of(document)
    for page, text in enumerate(texts[done : done + ROWS_AT_ONCE], done + 1):
        pages.append(Page(document=document, number=page, text=text))
        for number, (start, end) in enumerate(passages_of(text), 1):
            tokens = tokens_of(document.collection_id, text[start:end], title)
            passages.append(Passage(document=document, page=page, number=number, tokens=tokens))
        if len(pages) + len(passages) >= ROWS_AT_ONCE:
            break
    return pages, passages


def title_of(document: Document) -> str:
    return document.name.removesuffix(PurePosixPath(document.name).suffix)[-MAX_TITLE_CHARACTERS:]
