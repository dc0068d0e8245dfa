"""A call's arguments: parsed once, strictly, and kept as canonical text."""

import hashlib
import json
import math
from contextlib import suppress
from decimal import Decimal
from typing import Any

from agents.text import clean, shorten
from agents.tools.base import Arguments
from agents.wording import Phrase, WordedError

MAX_CHARACTERS = 200_000
MAX_DEPTH = 32


class InvalidArguments(WordedError):
    pass


def parse_arguments(text: str) -> Arguments:
    """Blank text is a call without arguments."""
    if len(text) > MAX_CHARACTERS:
        raise InvalidArguments(Phrase("The arguments are longer than %(limit)s characters.", limit=MAX_CHARACTERS))
    if not isinstance(parsed := parse_json(text.strip() or "{}"), dict):
        raise InvalidArguments(Phrase("The arguments must be a JSON object."))
    return parsed


def parse_json(text: str) -> Any:
    """Refuses whatever two JSON parsers could read differently."""
    try:
        return normalise(json.loads(text, object_pairs_hook=unique_keys), 0)
    except ValueError as error:
        raise InvalidArguments(Phrase("The arguments are not valid JSON: %(error)s.", error=str(error))) from None
    except RecursionError:
        raise too_deep() from None


def check_digits(text: str | bytes) -> None:
    """Raises InvalidArguments if parsing this valid JSON rounds a number. A float's 17 digits, as C writes it, pass."""

    def check(written: str) -> None:
        with suppress(ArithmeticError):  # an exponent that no Decimal has
            if Decimal(written) in (Decimal(repr(number := float(written))), Decimal(f"{number:.17g}")):
                return
        words = Phrase("The number %(number)s has more digits than can be sent exactly. Round it to 15 digits.")
        raise InvalidArguments(Phrase(words.template, number=shorten(written, 50)))

    json.loads(text.strip() or "{}", parse_float=check)


def canonical(arguments: Arguments) -> str:
    return json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))


def digest(value: object) -> str:
    """The SHA-256 of a value's JSON, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def unique_keys(pairs: list[tuple[str, Any]]) -> Arguments:
    found: Arguments = {}
    for raw_key, value in pairs:
        if (key := clean(raw_key)) in found:
            raise InvalidArguments(Phrase("The argument “%(name)s” is given twice.", name=shorten(key, 100)))
        found[key] = value
    return found


def normalise(value: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise too_deep()
    match value:
        case str():
            return clean(value)
        case float() if not math.isfinite(value):
            raise InvalidArguments(Phrase("The arguments hold a number that is not finite."))
        case float() if value.is_integer() and abs(value) < 2**53:
            return int(value)  # 20.0 and 20 are the same call
        case list():
            return [normalise(item, depth + 1) for item in value]
        case dict():
            return {key: normalise(item, depth + 1) for key, item in value.items()}
    return value


def too_deep() -> InvalidArguments:
    return InvalidArguments(Phrase("The arguments are nested more than %(limit)s levels deep.", limit=MAX_DEPTH))
