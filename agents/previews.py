"""What a card shows of a preview's result. Only that is compared, and only that can rules read."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agents.tools.arguments import InvalidArguments, parse_json
from agents.wording import Phrase, WordedError

MAX_CHARACTERS = 20_000


class Unshowable(WordedError):
    pass


def shown_part(result: str, show: Sequence[str]) -> str:
    """The fields in `show`, of an object or of each in a list, as JSON text. Raises Unshowable."""
    value = value_of(result)
    if not show:
        return result if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    picked = pick(value, [field.split(".") for field in show])
    if not isinstance(value, dict | list) or (value != [] and is_empty(picked)):
        raise Unshowable(Phrase("Its result has none of the fields to show: %(fields)s.", fields=", ".join(show)))
    return json.dumps(picked, ensure_ascii=False)


def value_of(result: str) -> Any:
    """A result as CEL gets it: read as JSON, or else as the text that it is."""
    with suppress(InvalidArguments):
        return parse_json(result)
    return result


def pick(value: Any, paths: list[list[str]]) -> Any:
    if [] in paths:
        return value
    if isinstance(value, list):
        return [pick(item, paths) for item in value]
    if not isinstance(value, dict):
        return None
    keys = dict.fromkeys(path[0] for path in paths if path[0] in value)
    return {key: pick(value[key], [path[1:] for path in paths if path[0] == key]) for key in keys}


def is_empty(picked: Any) -> bool:
    return all(map(is_empty, picked)) if isinstance(picked, list) else not picked
