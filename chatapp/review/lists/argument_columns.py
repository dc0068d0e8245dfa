"""The CSV of tool calls, in which each argument also has a column of its own, so that a spreadsheet can sum it."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

from chatapp.db.unreadable import UNREADABLE
from chatapp.review.lists import exports
from chatapp.review.lists.query_plans import Rows
from chatapp.review.lists.rows import FIRST_CALL_COLUMNS, LAST_CALL_COLUMNS, Row, object_in

MAX_COLUMNS = 200  # a model can make up any number of names
MAX_NAME_CHARACTERS = 200
NEGATIVE = re.compile(r"-(0|[1-9][0-9]*)(\.[0-9]+)?")


def as_csv(found: Rows, batches: Iterator[list[Row]]) -> Iterator[str]:
    """`batches` has the rows of `found`. The heading comes first, so their arguments are read twice."""
    spread = ([row | cells_of(row["arguments"]) for row in batch] for batch in batches)
    yield from exports.as_csv(spread, FIRST_CALL_COLUMNS + commonest_columns(found) + LAST_CALL_COLUMNS)


def commonest_columns(found: Rows) -> list[str]:
    counts = Counter[str]()
    for text in found.order_by().values_list("arguments", flat=True).iterator():
        with suppress(*UNREADABLE):  # such as those of an invalid call, which has none
            counts.update(cells_of(object_in(text)).keys())
    return sorted(name for name, _count in counts.most_common(MAX_COLUMNS))


def cells_of(value: Any, column: str = "arguments") -> Row:
    """By column, such as `arguments.amount` or, within an object, `arguments.body.amount`."""
    if not isinstance(value, dict):
        # An amount that was given as text would get an apostrophe for its minus sign, and drop out of a sum.
        return {column: Decimal(value) if isinstance(value, str) and NEGATIVE.fullmatch(value) else value}
    within = (cells_of(each, f"{column}.{name}") for name, each in value.items())
    return {name: cell for cells in within for name, cell in cells.items() if len(name) <= MAX_NAME_CHARACTERS}
