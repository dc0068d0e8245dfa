"""A link from one tool to another, which is its preview or its undo. CEL makes the other's arguments."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agents.rules.checking import check_expression
from agents.rules.evaluation import execute, missing
from agents.rules.functions import Unevaluable
from agents.rules.syntax import InvalidRule
from agents.tools.base import Arguments
from agents.tools.schemas.schema import Schema, in_place
from agents.wording import Phrase, WordedError

MAX_FIELDS = 50  # of its arguments, and of what it shows
FIELD = re.compile(r"[^.\s][^.\n]{0,99}(\.[^.\n]{1,100}){0,9}")
PLAIN_PATH = re.compile(r"\w+(\.\w+)+", re.ASCII)


class InvalidLink(WordedError):
    pass


@dataclass(frozen=True)
class Link:
    tool: str
    arguments: Mapping[str, str] = field(default_factory=dict)
    show: tuple[str, ...] = ()  # of a preview's result; with none, all of it

    def arguments_for(self, variables: Mapping[str, Any]) -> Arguments:
        """Evaluates the link's arguments. One that comes out as null is left out. Raises InvalidLink."""
        values = {}
        for name, source in self.arguments.items():
            try:
                values[name] = value_of(source, variables)
            except Unevaluable as error:
                words = Phrase("Its argument “%(name)s” could not be made (%(error)s).", name=name, error=error.phrase)
                raise InvalidLink(words) from None
        return {name: value for name, value in values.items() if value is not None}


def value_of(source: str, variables: Mapping[str, Any]) -> Any:
    """Evaluates an expression to a JSON value.

    A plain path is followed here, since CEL would round an identifier of over 64 bits.
    """
    value: Any = variables
    if not PLAIN_PATH.fullmatch(source := source.strip()) or source.split(".")[0] not in variables:
        try:
            return json.loads(json.dumps(execute(source, variables), allow_nan=False))
        except (TypeError, ValueError):
            raise Unevaluable(Phrase("it is no JSON value")) from None
    for key in source.split("."):
        if not (isinstance(value, dict) and key in value):
            raise Unevaluable(missing(repr(key)))
        value = value[key]
    return value


def parse_link(stored: object, *, is_undo: bool) -> Link:
    """Raises InvalidLink."""
    keys = ["tool", "arguments"] if is_undo else ["tool", "arguments", "show"]
    if not isinstance(stored, dict) or not isinstance(stored.get("tool"), str):
        raise at("tool", Phrase("Give the name of a tool."))
    for key in sorted(stored.keys() - set(keys)):
        raise at(key, Phrase("There is no such key, only: %(known)s.", known=", ".join(keys)))
    arguments, show = stored.get("arguments", {}), stored.get("show", [])
    if not isinstance(arguments, dict) or len(arguments) > MAX_FIELDS:
        raise at("arguments", Phrase("Give a table of at most %(limit)s arguments.", limit=MAX_FIELDS))
    for name in (name for name, source in arguments.items() if not isinstance(source, str)):
        raise at(f"arguments.{name}", Phrase("Give CEL as a text, such as “args.order_id”."))
    if not (isinstance(show, list) and len(show) <= MAX_FIELDS) or not all(
        isinstance(each, str) and FIELD.fullmatch(each) for each in show
    ):
        raise at("show", Phrase("Give a list of at most %(limit)s fields, such as “total”.", limit=MAX_FIELDS))
    return Link(stored["tool"], dict(sorted(arguments.items())), tuple(show))


def check_link(link: Link, own: Schema, other: Schema, *, is_undo: bool) -> None:
    """Holds it against the schemas of its own tool and of the one that it names. Raises InvalidLink."""
    parts = in_place([other], other)
    known = {name for part in parts for name in part.get("properties", {})}
    for name, source in link.arguments.items():
        if name not in known and not any(part.get("additionalProperties") for part in parts):
            what = Phrase(
                "%(tool)s has no such argument, only: %(known)s.", tool=link.tool, known=", ".join(sorted(known))
            )
            raise at(f"arguments.{name}", what)
        try:
            check_expression(source, own, with_result=is_undo)
        except InvalidRule as error:
            raise at(f"arguments.{name}", error.phrase) from None
    for name in (name for name in other.get("required", []) if name not in link.arguments):
        raise at("arguments", Phrase("%(tool)s also needs “%(name)s”.", tool=link.tool, name=name))


def at(place: str, what: Phrase) -> InvalidLink:
    template = "%(place)s: %(what)s"  # it has no words to translate
    return InvalidLink(Phrase(template, place=place, what=what))
