"""Checks a model's JSON against a schema, in time that grows no faster than the JSON.

jsonschema does the work. Only the keywords that it gets wrong or can stall on are ours.
"""

import json
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from agents.text import shorten
from agents.tools.arguments import InvalidArguments, digest
from agents.tools.base import Arguments
from agents.tools.schemas.schema import Schema, compile_pattern, in_place, item_schemas, member_schemas
from agents.wording import Phrase, as_it_is, joined

MAX_FAULTS_NAMED = 5
MAX_FAULT_CHARACTERS = 300
BASE_STEPS, STEPS_A_CHARACTER = 20_000, 2  # a step is one keyword on one value, about 10 µs

Errors = Iterator[ValidationError]


# Our words for the faults that a person can cause in a form. jsonschema's own are in English alone.
BOUNDS = {
    "minimum": Phrase("it must be at least %(limit)s"),
    "maximum": Phrase("it must be at most %(limit)s"),
    "exclusiveMinimum": Phrase("it must be more than %(limit)s"),
    "exclusiveMaximum": Phrase("it must be less than %(limit)s"),
    "minLength": Phrase("its length must be at least %(limit)s"),
    "minItems": Phrase("its length must be at least %(limit)s"),
}
TYPES = {
    "string": Phrase("a string"),
    "number": Phrase("a number"),
    "integer": Phrase("an integer"),
    "boolean": Phrase("true or false"),
    "array": Phrase("an array"),
    "object": Phrase("an object"),
    "null": Phrase("null"),
}


class Fault(ValidationError):
    def __init__(self, phrase: Phrase) -> None:
        super().__init__(str(phrase))
        self.phrase = phrase


class TooInvolved(Exception):
    pass


@dataclass
class Run:
    steps_left: int
    first_faults: dict[tuple[int, int], Phrase | None] = field(default_factory=dict)


run: ContextVar[Run] = ContextVar("run")


def pattern(_validator: Any, pattern: str, instance: object, _schema: Schema) -> Errors:
    if isinstance(instance, str) and not compile_pattern(pattern).search(instance):
        yield Fault(
            Phrase("%(value)s does not match %(pattern)s", value=repr(shorten(instance, 60)), pattern=repr(pattern))
        )


def at_most(kind: type[str | list[Any] | dict[str, Any]], words: Phrase) -> Callable[..., Errors]:
    """jsonschema quotes the whole value and leaves out the limit, so its message says nothing once it is shortened."""

    def check(_validator: Any, limit: int, instance: object, _schema: Schema) -> Errors:
        if isinstance(instance, str | list | dict) and isinstance(instance, kind) and len(instance) > limit:
            yield Fault(Phrase(words.template, count=len(instance), limit=limit))

    return check


def multiple_of(_validator: Any, step: float, instance: object, _schema: Schema) -> Errors:
    """Checks `multipleOf` with fractions. In binary, 19.99 is no multiple of 0.01."""
    if type(instance) in (int, float) and Fraction(str(instance)) % Fraction(str(step)):
        yield Fault(
            Phrase("%(value)s is not a multiple of %(step)s", value=Decimal(str(instance)), step=Decimal(str(step)))
        )


def required(_validator: Any, names: list[str], instance: object, _schema: Schema) -> Errors:
    for name in names if isinstance(instance, dict) else ():
        if name not in instance:  # type: ignore[operator]
            yield Fault(Phrase("“%(name)s” is required", name=shorten(name, 100)))


def unique_items(_validator: Any, wanted: bool, instance: object, _schema: Schema) -> Errors:
    if wanted and isinstance(instance, list) and len(set(map(digest, instance))) < len(instance):
        yield Fault(Phrase("an item is there twice"))


def alternatives(most: int | None) -> Callable[..., Errors]:
    """Each branch is tried once on each value. In a recursive schema, the tries would multiply at each level."""

    def check(validator: Any, branches: list[Any], instance: object, _schema: Schema) -> Errors:
        known = run.get().first_faults
        for branch in branches:
            if (key := (id(instance), id(branch))) not in known:
                known[key] = next(map(describe, validator.descend(instance, branch)), None)
        faults = [known[id(instance), id(branch)] for branch in branches]
        if all(faults):
            distinct = list({str(fault): fault for fault in faults if fault}.values())[:MAX_FAULTS_NAMED]
            yield Fault(Phrase("it has none of the allowed forms (%(faults)s)", faults=joined(distinct, " / ")))
        elif most and faults.count(None) > most:
            yield Fault(Phrase("it has more than one of the allowed forms"))

    return check


def counted(keyword: Callable[..., Any]) -> Callable[..., Any]:
    def check(*arguments: Any) -> Any:
        run.get().steps_left -= 1
        if run.get().steps_left < 0:
            raise TooInvolved
        return keyword(*arguments)

    return check


OURS = {
    "pattern": pattern,
    "maxLength": at_most(str, Phrase("it has %(count)s characters, and may have at most %(limit)s")),
    "maxItems": at_most(list, Phrase("it has %(count)s items, and may have at most %(limit)s")),
    "maxProperties": at_most(dict, Phrase("it has %(count)s properties, and may have at most %(limit)s")),
    "multipleOf": multiple_of,
    "required": required,
    "uniqueItems": unique_items,
    "anyOf": alternatives(None),
    "oneOf": alternatives(1),
}
KEYWORDS: dict[str, Any] = {**Draft202012Validator.VALIDATORS, **OURS}
Validator = validators.extend(Draft202012Validator, {name: counted(each) for name, each in KEYWORDS.items()})  # type: ignore[no-untyped-call]


def describe(error: ValidationError) -> Phrase:
    place, words = shorten(error.json_path.removeprefix("$").removeprefix("."), 100), words_for(error)
    if len(str(words)) > MAX_FAULT_CHARACTERS:
        words = as_it_is(shorten(str(words), MAX_FAULT_CHARACTERS))
    return joined([as_it_is(place), words], ": ") if place else words


def words_for(error: ValidationError) -> Phrase:
    wanted: Any = error.validator_value
    if isinstance(error, Fault):
        return error.phrase
    if bound := BOUNDS.get(str(error.validator)):
        return Phrase(bound.template, limit=Decimal(str(wanted)))
    if error.validator == "type":
        kinds = [TYPES[kind] for kind in ([wanted] if isinstance(wanted, str) else wanted)]
        return Phrase("it must be %(kind)s", kind=joined(kinds, " / "))
    if error.validator == "enum":
        return Phrase("it must be one of %(values)s", values=shorten(json.dumps(wanted, ensure_ascii=False), 250))
    return as_it_is(error.message)


def first_faults(value: Any, schema: Schema) -> list[Phrase]:
    run.set(Run(BASE_STEPS + STEPS_A_CHARACTER * len(json.dumps(value))))
    try:
        return list(map(describe, islice(Validator(schema, registry=Registry()).iter_errors(value), MAX_FAULTS_NAMED)))
    except (TooInvolved, RecursionError):
        return [Phrase("it is too involved to check")]


def faults_in(value: Any, schema: Schema) -> str:
    """What is wrong with the value, in English, for a model."""
    return "; ".join(map(str, first_faults(value, schema)))


def validate(arguments: Arguments, schema: Schema) -> None:
    paths = islice(undeclared(arguments, [schema], schema), MAX_FAULTS_NAMED)
    unknown = [Phrase("%(name)s: there is no such argument", name=path) for path in paths]
    if faults := unknown or first_faults(arguments, schema):
        raise InvalidArguments(Phrase("The arguments do not fit the tool: %(faults)s.", faults=joined(faults, "; ")))


def undeclared(value: Any, schemas: list[Any], root: Schema, path: str = "") -> Iterator[str]:
    """The keys that no schema names. JSON Schema lets them pass; here a schema has to ask for them."""
    if not isinstance(value, dict | list):
        return
    if isinstance(value, list):
        items = item_schemas(schemas, root)
        for index, item in enumerate(value):
            yield from undeclared(item, items(index), root, f"{path}[{index}]")
        return
    if path and not any("properties" in part or "additionalProperties" in part for part in in_place(schemas, root)):
        return  # an argument that is declared as any object at all
    members = member_schemas(schemas, root)
    for key, item in value.items():
        place = f"{path}.{key}" if path else key
        if inner := members(key):
            yield from undeclared(item, inner, root, place or '""')
        else:
            yield shorten(place, 100)
