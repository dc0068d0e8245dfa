"""The shape of a large result, for a model that sees only its start."""

from collections import Counter
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from agents.decoding import decode, is_binary
from agents.tables import reading
from agents.tables.base import Grid, Options, TableError, is_workbook, quoted
from agents.tables.formats import records
from agents.tables.values import dates, numbers
from agents.text import shorten

MAX_COLUMNS = 60
MAX_KEYS = 20
MAX_DEPTH = 3
MAX_CHARACTERS = 3000
SAMPLE = 500
TYPES = {int: "number", float: "number", bool: "true or false", list: "list", dict: "object", type(None): "null"}


def describe(data: bytes) -> str:
    return shorten(shape_of(data), MAX_CHARACTERS)


def shape_of(data: bytes) -> str:
    text = None if is_workbook(data) else decode(data)
    if text and records.is_json(text):
        with suppress(TableError):
            value = records.parse(text)
            with suppress(TableError):
                return of_table(records.table_in(value))
            return f"JSON of this shape: {of_value(value)}"
    else:
        with suppress(TableError):
            return of_table(reading.read(data, Options(), strict=False))
    if text is None or is_binary(text):
        return "It is neither a table nor plain text."
    return f"Text of {text.count(chr(10)) + (not text.endswith(chr(10))):,} lines and {len(text):,} characters."


def of_table(table: Grid) -> str:
    columns = [
        f"{quoted(name)} ({of_column([row[place] for row in table.rows])})"
        for place, name in enumerate(table.columns[:MAX_COLUMNS])
    ]
    head = f"A table of {len(table.rows):,} rows and {len(table.columns):,} columns: "
    return "\n".join([head + ", ".join(columns) + ("." if len(columns) == len(table.columns) else ", …"), *table.notes])


def of_column(cells: list[Any]) -> str:
    kinds = Counter(map(kind_of, islice((cell for cell in cells if cell is not None), SAMPLE)))
    if "text" in kinds:
        del kinds["date"], kinds["number as text"]
    empty = cells.count(None)
    return " or ".join(kinds) + (f", {empty:,} empty" if empty else "") if kinds else "empty"


def kind_of(cell: Any) -> str:
    if not isinstance(cell, str):
        return TYPES[type(cell)]
    return "date" if dates.parse(cell) else "number as text" if numbers.parse(cell) else "text"


def of_value(value: Any, depth: int = 0) -> str:
    if isinstance(value, list):
        if not value or depth >= MAX_DEPTH:
            return f"[{len(value):,} items]"
        is_objects = all(isinstance(item, dict) for item in value[:SAMPLE])
        item = dict(chain.from_iterable(each.items() for each in value[:SAMPLE])) if is_objects else value[0]
        return f"[{len(value):,} of {of_value(item, depth + 1)}]"
    if isinstance(value, dict):
        if depth >= MAX_DEPTH:
            return f"{{{len(value):,} keys}}"
        keys = [f"{quoted(key)}: {of_value(item, depth + 1)}" for key, item in islice(value.items(), MAX_KEYS)]
        return "{" + ", ".join(keys) + (f", … {len(value):,} keys" if len(value) > MAX_KEYS else "") + "}"
    return TYPES.get(type(value), "text")
