"""JSON as a table: an array of objects, JSON lines, or an object that wraps one such array."""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from agents.tables.base import Grid, Options, TableError, check_size, listed, quoted, unique
from agents.wording import Phrase

START = re.compile(r'\s*(?://.*\s*)?(?:\{\s*["}]|\[\s*(?:[\[\]{"]|[-\d.]+\s*(?:,|\]\s*\Z)))')
SPACE = re.compile(r"\s*")
MAX_DEPTH = 4  # of the objects around an array
COLUMN_KEYS = ("columns", "fields", "headers")


def is_json(text: str) -> bool:
    return bool(START.match(text))


def finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


def parse(text: str) -> Any:
    """Several values, one after another, are given as a list. NaN and infinity are null."""
    decoder, values, at = json.JSONDecoder(parse_float=finite, parse_constant=finite, strict=False), [], 0
    try:
        while (space := SPACE.match(text, at)) and space.end() < len(text):
            value, at = decoder.raw_decode(text, space.end())
            values.append(value)
    except json.JSONDecodeError as error:
        raise TableError(
            Phrase("The JSON is not valid at line %(line)s, column %(column)s.", line=error.lineno, column=error.colno)
        ) from None
    except (RecursionError, ValueError):
        raise TableError(Phrase("The JSON is nested too deeply, or has a number that is too long.")) from None
    return values[0] if len(values) == 1 else values


def read(text: str, options: Options) -> Grid:
    return table_in(parse(text), options.sheet)


def table_in(value: Any, sheet: str | int | None = None) -> Grid:
    """`sheet` chooses among the arrays of an object, by a path such as "data.orders"."""
    if not isinstance(value, dict):
        return from_list(value)
    found = dict(arrays(value, ""))
    if sheet is None:
        found = {path: each for path, each in found.items() if each[0]} or found
    elif sheet in found:
        found = {str(sheet): found[str(sheet)]}
    if not found:
        raise no_rows()
    if len(found) > 1 or (sheet is not None and sheet not in found):
        raise TableError(
            Phrase("The JSON has these arrays: %(names)s. Choose one with sheet=NAME.", names=listed(list(found)))
        )
    [(path, (items, names))] = found.items()
    table = from_list([names, *items] if names else items)
    beside = [key for key in value if key != path.partition(".")[0] and not (names and key in COLUMN_KEYS)]
    table.notes.append(f"The rows are those of {quoted(path)}." + (f" Beside it: {listed(beside)}." if beside else ""))
    return table


def arrays(value: dict[str, Any], path: str, depth: int = 1) -> Iterator[tuple[str, tuple[list[Any], list[str]]]]:
    """Each array of rows by its path, with the names of its columns where the object lists those beside it."""
    key, names = column_names(value)
    for name, item in value.items():
        if isinstance(item, dict) and depth < MAX_DEPTH:
            yield from arrays(item, f"{path}{name}.", depth + 1)
        elif isinstance(item, list) and name != key:
            if all(isinstance(row, dict) for row in item):
                yield path + name, (item, [] if item else names)
            elif all(isinstance(row, list) for row in item):
                yield path + name, (item, names)


def column_names(value: dict[str, Any]) -> tuple[str, list[str]]:
    """Finds the columns' names in a result as databases give it.

    That is {"columns": [names, or objects with a name], "rows": [[values]]}.
    """
    if any(isinstance(item, list) and (not item or isinstance(item[0], list)) for item in value.values()):
        for key in COLUMN_KEYS:
            if isinstance(columns := value.get(key), list):
                names = [column.get("name") if isinstance(column, dict) else column for column in columns]
                if names and all(isinstance(name, str) for name in names):
                    return key, [str(name) for name in names]
    return "", []


def from_list(items: Any) -> Grid:
    if isinstance(items, list) and all(isinstance(item, dict) for item in items):
        columns = list(dict.fromkeys(chain.from_iterable(items)))
        check_size(len(items), len(columns))
        rows = [list(map(item.get, columns)) for item in items]
    elif isinstance(items, list) and all(isinstance(item, list) for item in items):
        width = max(map(len, items))
        check_size(len(items), width)
        names = items.pop(0) if all(isinstance(name, str) for name in items[0]) else []
        columns = unique(names + [""] * (width - len(names)))
        rows = [item + [None] * (width - len(item)) for item in items]
    else:
        raise no_rows()
    return Grid(rows, list(range(1, len(rows) + 1)), columns=columns)


def no_rows() -> TableError:
    return TableError(Phrase("The JSON holds no array of objects or of lists."))
