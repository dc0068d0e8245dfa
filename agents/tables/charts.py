"""Checks a chart that code asks for, and gives what is stored of it."""

import json
from decimal import Decimal
from typing import Any

from agents.tables.base import TableError, no_column, quoted
from agents.text import clean, shorten
from agents.wording import Phrase

MAX_ROWS = {"bar": 200, "line": 2000, "scatter": 2000}
MAX_SERIES = 6  # as many as there are colours that can be told apart
MAX_LABEL_CHARACTERS = 200
MAX_NUMBER = 1e100


def chart_data(kind: Any, rows: Any, x: Any, y: Any, title: Any) -> bytes:
    """JSON with the `kind`, the `title`, the `columns` (x, then each y) and the `rows` as lists."""
    if not isinstance(kind, str) or kind not in MAX_ROWS:
        raise TableError(Phrase("A chart's kind is bar, line or scatter."))
    if not isinstance(rows, list | tuple) or not 0 < len(rows) <= MAX_ROWS[kind] or not all(map(is_row, rows)):
        raise TableError(
            Phrase(
                "A %(kind)s chart takes a list of 1 to %(limit)s dicts. Group the rows if there are more.",
                kind=kind,
                limit=MAX_ROWS[kind],
            )
        )
    x, *series = columns_of(rows, x, y)
    table = [
        [
            number(row, x, index) if kind == "scatter" else label(row.get(x)),
            *(number(row, name, index) for name in series),
        ]
        for index, row in enumerate(rows, 1)
    ]
    if not any(row[0] is not None and value is not None for row in table for value in row[1:]):
        raise TableError(Phrase("The chart has no numbers to draw."))
    names = [text(name) for name in (x, *series)]
    chart = {"kind": kind, "title": text(title or ", ".join(names[1:])), "columns": names, "rows": table}
    return json.dumps(chart, ensure_ascii=False, separators=(",", ":")).encode()


def is_row(row: object) -> bool:
    return isinstance(row, dict) and bool(row)


def columns_of(rows: Any, x: Any, y: Any) -> list[Any]:
    series = list(y) if isinstance(y, list | tuple) else [y]
    if not 0 < len(series) <= MAX_SERIES:
        raise TableError(Phrase("y names 1 to %(limit)s columns of numbers.", limit=MAX_SERIES))
    for name in (x, *series):
        if not isinstance(name, str | int) or not any(name in row for row in rows):
            raise no_column(name, list(rows[0]))
    return [x, *series]


def is_plottable(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < MAX_NUMBER


def number(row: dict[Any, Any], name: Any, index: int) -> float | None:
    value = row.get(name)
    value = float(value) if isinstance(value, Decimal) and value.is_finite() else value
    if value is not None and not is_plottable(value):
        raise TableError(
            Phrase(
                "The column %(name)s must hold numbers, and row %(row)s has %(cell)s.",
                name=quoted(name),
                row=index,
                cell=quoted(value),
            )
        )
    return value


def label(value: Any) -> str | float:
    return value if is_plottable(value) else "" if value is None else text(value)


def text(value: Any) -> str:
    return clean(shorten(str(value), MAX_LABEL_CHARACTERS))
