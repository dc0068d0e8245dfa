"""The two tools of a toolset of documents: `search` and `read`."""

import asyncio
from dataclasses import replace
from functools import partial

from django.db.models import QuerySet

from agents.providers.embeddings import embed
from agents.providers.errors import ProviderError
from agents.providers.models import Model
from agents.tools.base import Arguments, Context, Result, Spent
from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.audit.versions import current_config
from chatapp.catalog.models import Tool
from chatapp.db.threads import on_thread
from chatapp.documents import results
from chatapp.documents.indexing.embedding import embedding_model, unembedded
from chatapp.documents.models import Collection, Document, State
from chatapp.documents.originals import name_hash
from chatapp.documents.search.hits import QueryVector, search
from chatapp.permissions import budgets

EMBEDDING_SECONDS = 10  # then the search goes on by words alone
WORDS_ALONE = Phrase("This search went by words alone, because the embedding model failed.")
OVER_BUDGET = Phrase("This search went by words alone, because a budget is used up.")


def is_over_budget(username: str) -> bool:
    """Whether any of the user's budgets is used up. A query costs too little to reserve for."""
    if not budgets.all_budgets(config := current_config()):
        return False
    return not all(balance.left for balance in budgets.balances(config, User.objects.get(username=username).pk))


class ToolsetTool:
    def __init__(self, tool: Tool) -> None:
        assert tool.toolset
        self.function, self.toolset = tool.function, tool.toolset

    def destination(self, arguments: Arguments) -> Phrase:
        name = self.toolset.name
        if self.function == "search" and self.toolset.embedding_model_id:
            return Phrase("Searches the documents of “%(name)s”, and sends the query to an embedding model", name=name)
        return Phrase("Reads the documents of “%(name)s” on this server", name=name)

    def secrets(self) -> list[str]:
        return []

    async def run(self, arguments: Arguments, context: Context) -> Result:
        if self.function == "read":
            page = int(arguments.get("page", 1))
            return await on_thread(results.threads, partial(self.read, arguments["document"], page))
        find = partial(self.search, arguments["query"], arguments.get("document"))
        if not (model := await on_thread(results.threads, lambda: embedding_model(current_config(), self.toolset))):
            return await on_thread(results.threads, find)
        if await on_thread(results.threads, partial(is_over_budget, context.user.username)):
            notes = [f"{OVER_BUDGET} Tell the user so."]
            return replace(await on_thread(results.threads, partial(find, notes=notes)), caveat=OVER_BUDGET)
        seconds = min(EMBEDDING_SECONDS, (context.deadline - asyncio.get_running_loop().time()) / 2)
        try:
            reply = await embed(model, [arguments["query"]], seconds=seconds)
        except ProviderError as error:
            note = f"{WORDS_ALONE} Tell the user so. {error.sentence(model.provider)}"
            return replace(await on_thread(results.threads, partial(find, notes=[note])), caveat=WORDS_ALONE)
        result = await on_thread(results.threads, partial(find, model, reply.vectors[0]))
        return replace(result, spent=Spent(reply.usage.input, model.cost_for_budgets(reply.usage)))

    @property
    def documents(self) -> QuerySet[Document]:
        return Document.objects.filter(collection__toolset=self.toolset)

    def named(self, name: str) -> Document:
        ready = self.documents.filter(state=State.READY)
        if document := ready.filter(key=name_hash(name)).order_by("pk").last():
            return document
        raise results.no_such(name, list(ready.order_by("name").values_list("name", flat=True)))

    def read(self, name: str, page: int) -> Result:
        return results.page_of(self.named(name), name, self.toolset.pk, page)

    def search(
        self,
        query: str,
        name: str | None,
        model: Model | None = None,
        vector: list[float] | None = None,
        notes: list[str] | None = None,
    ) -> Result:
        collection, notes = Collection.objects.get(toolset=self.toolset), notes or []
        among = self.documents.filter(pk=self.named(name).pk) if name else self.documents
        hits = search(collection.pk, among, query, QueryVector(model.issuer, vector) if model and vector else None)
        if waiting := self.documents.filter(state=State.WAITING).count():
            notes.append(f"New or changed documents that are still being indexed, and were not searched: {waiting}.")
        if model and (behind := unembedded(self.documents, model).count()):
            notes.append(f"Documents that have no embeddings yet, and were searched by words alone: {behind}.")
        return results.found(hits, {hit.document.pk: hit.document.name for hit in hits}, self.toolset.pk, notes)
