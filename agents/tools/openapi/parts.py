"""Finding one's way in a document, any part of which may have the wrong shape."""

from typing import Any
from urllib.parse import unquote

from agents.text import clean, shorten
from agents.wording import Phrase, WordedError

MAX_REFERENCES_IN_A_ROW = 20

Part = dict[str, Any]


class Unsupported(WordedError):
    """One operation cannot be a tool."""


def malformed(field: str) -> Unsupported:
    return Unsupported(Phrase("Its “%(field)s” is malformed.", field=field))


def mapping(value: Any, field: str) -> Part:
    if not isinstance(value, dict | None):
        raise malformed(field)
    return value or {}


def sequence(value: Any, field: str) -> list[Any]:
    if not isinstance(value, list | None):
        raise malformed(field)
    return value or []


def text(value: Any, length: int) -> str:
    return shorten(clean(str(value).strip()), length) if isinstance(value, str | int | float) else ""


def look_up(reference: Any, root: Part) -> Any:
    if not isinstance(reference, str):
        raise malformed("$ref")
    shown = text(reference, 200)
    if not reference.startswith("#"):
        raise Unsupported(Phrase("It refers to another document: “%(ref)s”.", ref=shown))
    found: Any = root
    try:
        for step in unquote(reference).removeprefix("#/").split("/") if reference != "#" else ():
            found = found[int(step) if isinstance(found, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        raise Unsupported(Phrase("The reference “%(ref)s” leads nowhere.", ref=shown)) from None
    return found


def follow(value: Any, root: Part, field: str) -> Part:
    for _ in range(1 + MAX_REFERENCES_IN_A_ROW):
        part = dict(mapping(value, field))
        if "$ref" not in part:
            return part
        value = mapping(look_up(part.pop("$ref"), root), field) | part
    raise Unsupported(
        Phrase(
            "Its references go round in a circle, or more than %(limit)s follow in a row.",
            limit=MAX_REFERENCES_IN_A_ROW,
        )
    )
