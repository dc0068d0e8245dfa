"""Embeds the passages of a toolset's documents, once they can be found by their words."""

from collections.abc import Iterator
from datetime import timedelta

from asgiref.sync import async_to_sync
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from agents.messages import Usage
from agents.prompting.trimming import tokens_of
from agents.providers.embeddings import embed
from agents.providers.errors import ProviderError
from agents.providers.models import Model
from agents.wording import Phrase, as_it_is, joined
from chatapp.audit.versions import Config
from chatapp.catalog import cached
from chatapp.catalog.models import Toolset
from chatapp.db.transactions import writing
from chatapp.documents.models import Collection, Document, State, VectorBlock
from chatapp.documents.search.hits import Place, texts_at
from chatapp.permissions import budgets, reservations

PASSAGES_AT_ONCE = 32
MAX_FAULTS = 5  # in one pass: a document that the model refuses must not hold up the rest
MAX_SECONDS = 120  # for one request, which a model on a small computer may need


def embedding_model(config: Config, toolset: Toolset) -> Model | None:
    model = cached.models(config).get(toolset.embedding_model_id or 0)
    return cached.ready_model(config, model, "") if model else None


def unembedded(documents: QuerySet[Document], model: Model) -> QuerySet[Document]:
    is_behind = ~Q(embedded_by=model.issuer) | Q(embedded_count__lt=F("passage_count"))
    return documents.filter(is_behind, state=State.READY)


def embed_waiting(collection: Collection, model: Model) -> Iterator[None]:
    """Yields after each request. A fault is kept for the admin, and its document is left for the next pass."""
    faults, waiting = list[Phrase](), unembedded(collection.documents.all(), model)
    for pk in list(waiting.order_by("pk").values_list("pk", flat=True)):
        fault = None
        while not fault and (document := waiting.filter(pk=pk).first()):
            if document.embedded_by != model.issuer:
                start_afresh(document, model)
            else:
                fault = embed_next(document, model)
            yield
        faults += [fault] if fault else []
        if len(faults) >= MAX_FAULTS:
            break
    if faults or collection.embedding_fault:
        with writing():
            Collection.objects.filter(pk=collection.pk).update(embedding_fault=faults[0] if faults else None)


@writing()
def start_afresh(document: Document, model: Model) -> None:
    """Drops a document's vectors when the embedding model changes, since one model's mean nothing to another."""
    unchanged = Document.objects.filter(pk=document.pk, embedded_by=document.embedded_by)
    if unchanged.update(embedded_by=model.issuer, embedded_count=0, embedded_until=0):
        document.vector_blocks.all().delete()


def embed_next(document: Document, model: Model) -> Phrase | None:
    """Embeds its next few passages, or says why not."""
    rows = document.passages.filter(pk__gt=document.embedded_until).order_by("pk").values_list("pk", "page", "number")
    places = {pk: Place(document.pk, page, number) for pk, page, number in rows[:PASSAGES_AT_ONCE]}
    texts = texts_at(list(places.values()))
    if not places or not texts.keys() >= set(places.values()):
        return None  # it is being deleted
    until = timezone.now() + timedelta(seconds=MAX_SECONDS)
    if isinstance(reservation := reservations.reserve(None, model, Usage(tokens_of(*texts.values())), until), Phrase):
        return reservation
    try:
        return embed_passages(document, model, {pk: texts[place] for pk, place in places.items()})
    finally:
        if reservation:
            reservations.release(reservation)


def embed_passages(document: Document, model: Model, texts: dict[int, str]) -> Phrase | None:
    from chatapp.documents.search import vectors

    try:
        reply = async_to_sync(embed)(model, list(texts.values()), seconds=MAX_SECONDS)
    except ProviderError as error:
        return joined([error.sentence(model.provider), as_it_is(error.detail)])
    block = VectorBlock(document=document, passage_ids=list(texts), data=vectors.packed(reply.vectors))
    unchanged = Document.objects.filter(
        pk=document.pk, embedded_by=model.issuer, embedded_until=document.embedded_until
    )
    with writing():
        charge(document.collection_id, model, reply.usage)
        if unchanged.update(embedded_until=max(texts), embedded_count=F("embedded_count") + len(texts)):
            block.save()
    return None


def charge(collection_id: int, model: Model, usage: Usage) -> None:
    cost = model.cost_for_budgets(usage) or 0
    budgets.spend_for_installation(usage.input, cost)
    Collection.objects.filter(pk=collection_id).update(
        embedding_tokens=F("embedding_tokens") + usage.input,
        embedding_cost=F("embedding_cost") + cost,
        embedding_fault=None,
    )
