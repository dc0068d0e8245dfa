"""A search's best passages, from one ranking or from two that are fused."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet, Sum

from chatapp.documents.cutting import passages_of
from chatapp.documents.models import Document, Page, Passage, State
from chatapp.documents.search import words

HITS = 8
FUSED = 100  # of each ranking
RANK_OFFSET = 60  # the usual constant of reciprocal rank fusion
CHECKED_AT_ONCE = 100


class QueryVector(NamedTuple):
    issuer: str  # of the model that made it
    values: list[float]


class Place(NamedTuple):
    document_id: int
    page: int
    number: int


@dataclass(frozen=True)
class Hit:
    document: Document
    page: int
    number: int
    text: str


def search(
    collection_id: int, among: QuerySet[Document], query: str, vector: QueryVector | None = None, limit: int = HITS
) -> list[Hit]:
    """The best passages in those of the collection's documents that are `among` these, and ready."""
    ready, among = Document.objects.filter(collection=collection_id, state=State.READY), among.filter(state=State.READY)
    sums = ready.aggregate(documents=Count("pk"), passages=Sum("passage_count", default=0))
    rankings, allowed = [words.rank(collection_id, sums["passages"], query)], set(among.values_list("pk", flat=True))
    if vector:
        from chatapp.documents.search import vectors

        rankings.append(vectors.rank(collection_id, *vector))
    if len(allowed) < sums["documents"]:  # or `places_in` might have to look up every passage
        theirs = set(Passage.objects.filter(document__in=among).values_list("pk", flat=True))
        rankings = [[pk for pk in ranking if pk in theirs] for ranking in rankings]
    return hits_at(fused(islice(places_in(ranking, allowed), FUSED) for ranking in rankings)[:limit])


def places_in(passage_ids: list[int], document_ids: set[int]) -> Iterator[Place]:
    """Keeps their order, and leaves out those of other documents."""
    for at in range(0, len(passage_ids), CHECKED_AT_ONCE):
        ids = passage_ids[at : at + CHECKED_AT_ONCE]
        rows = Passage.objects.filter(pk__in=ids).values_list("pk", "document", "page", "number")
        places = {row[0]: Place(*row[1:]) for row in rows if row[1] in document_ids}
        yield from (places[pk] for pk in ids if pk in places)


def fused(rankings: Iterable[Iterable[Place]]) -> list[Place]:
    """Reciprocal rank fusion, which needs no scores that can be compared."""
    scores = defaultdict[Place, float](float)
    for ranking in rankings:
        for position, place in enumerate(ranking, 1):
            scores[place] += 1 / (RANK_OFFSET + position)
    return sorted(scores, key=scores.__getitem__, reverse=True)


def hits_at(places: list[Place]) -> list[Hit]:
    texts, documents = texts_at(places), Document.objects.in_bulk({place.document_id for place in places})
    found = (place for place in places if place in texts and place.document_id in documents)
    return [Hit(documents[place.document_id], place.page, place.number, texts[place]) for place in found]


def texts_at(places: list[Place]) -> dict[Place, str]:
    """The passages' texts. One whose document has been deleted meanwhile is missing."""
    wanted = [Q(document=pk, number=page) for pk, page in {place[:2] for place in places}]
    pages = Page.objects.filter(Q(*wanted, _connector=Q.OR)) if wanted else Page.objects.none()
    return {
        Place(page.document_id, page.number, number): page.text[start:end].strip()
        for page in pages
        for number, (start, end) in enumerate(passages_of(page.text), 1)
    }
