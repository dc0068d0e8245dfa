"""Writes a value in a parameter's style: https://spec.openapis.org/oas/v3.1.1#style-examples"""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import quote

from agents.tools.arguments import InvalidArguments
from agents.tools.openapi.parts import Part
from agents.tools.web.sending import as_text
from agents.wording import Phrase

Pairs = list[tuple[str, str]]  # a name as it is, and its value percent-encoded
SEPARATORS = {"form": ",", "spaceDelimited": "%20", "pipeDelimited": "%7C"}
# What `allowReserved` leaves as it is. It never covers a character that would end the value, or be read as another.
RESERVED_IN_QUERY, RESERVED_IN_PATH = ":/?@!$'()*,=", ":@!$&'()*+,="


def encoded(value: Any, safe: str = "") -> str:
    return quote(as_text(value), safe=safe)


def encoder(place: Part, reserved: str) -> Callable[[Any], str]:
    return partial(encoded, safe=reserved if place.get("reserved") else "")


def pieces(value: Any, explode: bool, write: Callable[[Any], str] = encoded) -> list[str]:
    if isinstance(value, dict) and explode:
        return [f"{write(key)}={write(item)}" for key, item in value.items()]
    if isinstance(value, dict):
        return [write(each) for pair in value.items() for each in pair]
    return [write(item) for item in (value if isinstance(value, list) else [value])]


def in_path(value: Any, place: Part) -> str:
    explode, name = place["explode"], encoded(place["name"])
    parts = pieces(value, explode, encoder(place, RESERVED_IN_PATH))
    if place["style"] == "label":
        return "." + ("." if explode else ",").join(parts)
    if place["style"] == "simple":
        return ",".join(parts)
    if not explode:
        return f";{name}={','.join(parts)}"
    return "".join(f";{part}" if isinstance(value, dict) else f";{name}={part}" for part in parts)


def in_header(value: Any, place: Part) -> str:
    return ",".join(pieces(value, place["explode"], as_text)).strip()


def in_query(name: str, value: Any, place: Part) -> Pairs:
    if value is None:
        return []
    write = encoder(place, RESERVED_IN_QUERY)
    if place["style"] == "deepObject":
        return bracketed(name, value, write)
    if not place["explode"]:
        return [(name, SEPARATORS[place["style"]].join(pieces(value, False, write)))]
    if isinstance(value, dict):
        return [(key, piece) for key, item in value.items() if item is not None for piece in pieces(item, False, write)]
    return [(name, piece) for piece in pieces(value, False, write)]


def in_form(name: str, value: Any, style: Part | None) -> Pairs:
    """An argument as a form's fields. Without a stated style, whatever is nested goes in brackets."""
    nested = isinstance(value, dict) or (isinstance(value, list) and any(isinstance(x, dict | list) for x in value))
    return in_query(name, value, style or {"style": "deepObject" if nested else "form", "explode": True})


def bracketed(name: str, value: Any, write: Callable[[Any], str]) -> Pairs:
    if not isinstance(value, dict | list):
        return [(name, "" if value is None else write(value))]
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return [pair for key, item in items for pair in bracketed(f"{name}[{key}]", item, write)]


def own_pairs(name: str, pairs: Pairs, taken: set[str]) -> Pairs:
    if any(key in taken for key, _ in pairs):
        raise InvalidArguments(Phrase("The argument “%(name)s” would set a parameter that is not its own.", name=name))
    return pairs


def written(pairs: Pairs) -> str:
    return "&".join(f"{encoded(name)}={value}" for name, value in pairs)
