"""Conditions on a long list, each in the form that the database answers soonest for as many matches as it has."""

from functools import partial
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, UUIDField
from django.db.models.functions import Cast
from django.db.models.lookups import In

from chatapp.conversations import search
from chatapp.review.lists import spellings

Rows = QuerySet[Any, Any]

# Up to this many matches are gathered and sorted. With more, it is quicker to walk the list and test each row.
FEW = 10_000
FEW_WORDS = 30_000  # that test is slower for words
# A walk begins with the newest rows, so it fills a page soon only if the words are still in use.
RECENT_MATCHES, RECENT_TEXTS = 300, 30_000


def are_few(rows: Rows) -> bool:
    return rows.order_by()[:FEW].count() < FEW


def having(rows: Rows, column: str) -> Q:
    """A filter for the listed rows that one of `rows` names in this column."""
    if are_few(rows):
        return Q(pk__in=rows.values(column))
    return Q(Exists(rows.filter(**{column: OuterRef("pk")})))


def having_words(query: str, column: str, *kinds: search.Kind) -> Q:
    """A filter for the listed rows with a text that has the words, however it writes the numbers among them."""
    return Q(*(having_terms(each, column, *kinds) for each in spellings.of_numbers(query)), _connector=Q.OR)


def is_worth_walking(query: str, *kinds: search.Kind) -> bool:
    is_common = partial(search.is_common, query, *kinds)
    return is_common(least=FEW_WORDS) and is_common(least=min(FEW_WORDS, RECENT_MATCHES), among_newest=RECENT_TEXTS)


def having_terms(query: str, column: str, *kinds: search.Kind) -> Q:
    if not is_worth_walking(query, *kinds):
        found = search.matching(query, *kinds).values(column)
        # The cast has SQLite walk the conversations' index of times, which has their ids, and not read each one.
        return Q(pk__in=found) if column == "call" else Q(In(Cast("pk", UUIDField()), Subquery(found)))
    entries = search.containing(query).filter(*(Q(kind=kind) for kind in kinds), **{column: OuterRef("pk")})
    if column != "call":
        return Q(Exists(entries))
    lone = Q(Exists(entries.filter(conversation=None)), conversation_id=None)
    return lone | Q(Exists(entries.filter(conversation=OuterRef("conversation_id"))))
