"""The fields of an example result, as a preview's `show` and an undo's CEL would name them."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from agents.rules.links import FIELD

MAX_OFFERED = 200
MAX_DEPTH = 4
IDENTIFIER = re.compile(r"(?!(in|true|false|null)\Z)[A-Za-z_]\w*", re.ASCII)

Path = tuple[str | int, ...]


def cel_for(variable: str, *path: str | int) -> str:
    """The CEL that reads this path, such as `result.items[0]["line-id"]`."""
    steps = (
        f".{key}" if isinstance(key, str) and IDENTIFIER.fullmatch(key) else f"[{json.dumps(key, ensure_ascii=False)}]"
        for key in path
    )
    return variable + "".join(steps)


def fields_in(value: Any) -> Iterator[tuple[Path, Any]]:
    """Outer ones first, with their values. A list's first item stands for all of them."""
    level: list[tuple[Path, Any]] = [((), value)]
    for _depth in range(MAX_DEPTH):
        level = [((*path, key), item) for path, parent in level for key, item in children(parent)]
        yield from level


def children(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value[:1])) if isinstance(value, list) else []


def expressions_in(result: Any) -> list[str]:
    """What an undo can take from it."""
    return [cel_for("result", *path) for path, _value in islice(fields_in(result), MAX_OFFERED)] or ["result"]


def showable_in(result: Any) -> dict[str, Any]:
    """What a preview can show of it, with the values. A key that has a dot in it cannot be named."""
    found: dict[str, Any] = {}
    for path, value in islice(fields_in(result), MAX_OFFERED):
        keys = [key for key in path if isinstance(key, str)]
        if FIELD.fullmatch(name := ".".join(keys)) and name.split(".") == keys:
            found.setdefault(name, value)
    return found
