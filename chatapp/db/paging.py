"""Walks a large table without holding it in memory, or a cursor open."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet


def key_batches(rows: QuerySet[Any], size: int) -> Iterator[list[Any]]:
    """The rows' primary keys in order, `size` at a time. Each batch is one query, which starts after the last key."""
    rest = keys = rows.order_by("pk").values_list("pk", flat=True)
    while ids := list(rest[:size]):
        yield ids
        rest = keys.filter(pk__gt=ids[-1])
