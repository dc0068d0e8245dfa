"""The built-in tools that search and read the files of a call's own branch.

A file is indexed by the first call that needs it, and its rows are deleted with it.
"""

import asyncio
from collections.abc import Iterator
from functools import partial
from uuid import UUID
from weakref import WeakValueDictionary

from agents.tools import base
from agents.tools.base import Arguments, Context, Failed, Result
from agents.wording import Phrase
from chatapp.calls.models import ToolCall
from chatapp.catalog.built_ins import READ_ATTACHMENT, SEARCH_ATTACHMENTS
from chatapp.conversations.branches import path_to
from chatapp.conversations.models import File, Message
from chatapp.conversations.storage.files import by_name
from chatapp.db.threads import on_thread
from chatapp.db.transactions import writing
from chatapp.documents import results
from chatapp.documents.cutting import pages_of
from chatapp.documents.indexing.pages import index_pages
from chatapp.documents.models import Collection, Document, State
from chatapp.documents.search.hits import search

indexing: WeakValueDictionary[UUID, asyncio.Lock] = WeakValueDictionary()  # by file, so that calls share the work


class AttachmentTool:
    def destination(self, arguments: Arguments) -> Phrase:
        return Phrase("Reads this conversation's files on this server")

    def secrets(self) -> list[str]:
        return []

    async def documents(self, name: str | None, context: Context) -> dict[str, Document]:
        """The file of that name, or all of the branch, indexed."""
        files = await on_thread(results.threads, partial(files_of_branch, UUID(context.call_id)))
        if name and name not in files:
            raise results.no_such(name, list(files))
        return {each: await indexed(file, context) for each, file in files.items() if name in (None, each)}


class SearchAttachments(AttachmentTool):
    async def run(self, arguments: Arguments, context: Context) -> Result:
        documents = await self.documents(arguments.get("document"), context)
        names = {document.pk: name for name, document in documents.items()}
        collection_id, among = next(iter(documents.values())).collection_id, Document.objects.filter(pk__in=names)
        hits = await on_thread(results.threads, partial(search, collection_id, among, arguments["query"]))
        return results.found(hits, names, None)


class ReadAttachment(AttachmentTool):
    async def run(self, arguments: Arguments, context: Context) -> Result:
        [(name, document)] = (await self.documents(arguments["document"], context)).items()
        page = int(arguments.get("page", 1))
        return await on_thread(results.threads, partial(results.page_of, document, name, None, page))


TOOLS: dict[str, base.Tool] = {SEARCH_ATTACHMENTS: SearchAttachments(), READ_ATTACHMENT: ReadAttachment()}


def files_of_branch(call_id: UUID) -> dict[str, File]:
    """The files on a call's branch that have text, by name. Raises Failed."""
    reply = Message.objects.filter(pk=ToolCall.objects.only("batch").get(pk=call_id).batch_id).first()
    ids = by_name(path_to(reply)) if reply else {}
    files = File.objects.exclude(text="").only("name", "conversation").in_bulk(ids.values())
    named = {name: files[pk] for name, pk in ids.items() if pk in files}
    if not named:
        raise Failed(Phrase("This conversation has no file with text."))
    return named


async def indexed(file: File, context: Context) -> Document:
    """Indexes an attachment.

    Each transaction is a job of its own, so that Stop acts between them, and the next call goes on from there.
    """
    async with indexing.setdefault(file.pk, asyncio.Lock()):
        steps = index_file(file)
        while (share := await on_thread(results.threads, partial(next, steps, None))) is not None:
            context.progress(file.name, share)
    return await on_thread(results.threads, partial(Document.objects.get, file=file))


def index_file(file: File) -> Iterator[float]:
    if not (document := Document.objects.filter(file=file).first()):
        assert file.conversation_id
        with writing():
            collection, _new = Collection.objects.get_or_create(conversation_id=file.conversation_id)
            values = {"collection": collection, "name": file.name, "state": State.WAITING}
            document, _new = Document.objects.get_or_create(values, file=file)
    if document.state == State.WAITING:
        yield from index_pages(document, pages_of(File.objects.values_list("text", flat=True).get(pk=file.pk)))
