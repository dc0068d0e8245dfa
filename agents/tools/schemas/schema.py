"""JSON Schemas: checking one when it is saved, and finding one's way in it."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import re2
from jsonschema import Draft202012Validator, FormatChecker, SchemaError
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from agents.wording import Phrase, WordedError

MAX_SCHEMA_CHARACTERS = 100_000
TYPE_NAMES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
ANY_TYPE = frozenset(TYPE_NAMES.values())

Schema = dict[str, Any]


class InvalidSchema(WordedError):
    pass


@lru_cache(maxsize=512)
def compile_pattern(pattern: str) -> Any:
    """RE2 runs in linear time, whereas a model's text could keep Python's `re` busy for hours."""
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern, options)


def parse_schema(text: str, *, of_object: bool = True) -> Schema:
    """Refuses a schema with which validation could fail, stall or reach for the network."""
    if len(text) > MAX_SCHEMA_CHARACTERS:
        raise InvalidSchema(Phrase("The schema is longer than %(limit)s characters.", limit=MAX_SCHEMA_CHARACTERS))
    try:
        schema = json.loads(text)
        json.dumps(schema, allow_nan=False, ensure_ascii=False).encode()
        if not isinstance(schema, dict) or (of_object and schema.get("type") != "object"):
            raise InvalidSchema(Phrase('The schema must be a JSON object with "type": "object".'))
        Draft202012Validator.check_schema(schema, format_checker=FormatChecker(()))
        schema.pop("$schema", None)  # jsonschema would switch to that draft's validator, and its patterns
        for part in list(subschemas(schema)):
            check_part(part, schema)
    except Unresolvable as error:
        raise InvalidSchema(Phrase("The reference “%(ref)s” is not within the schema.", ref=error.ref)) from None
    except ValueError as error:
        raise InvalidSchema(Phrase("The schema is not valid JSON: %(error)s.", error=str(error))) from None
    except SchemaError as error:
        raise InvalidSchema(
            Phrase("The schema is wrong at %(place)s: %(error)s.", place=error.json_path, error=error.message)
        ) from None
    except RecursionError:
        raise InvalidSchema(Phrase("The schema is nested too deeply.")) from None
    return schema


def check_part(part: Schema, root: Schema) -> None:
    for keyword in ("patternProperties", "$dynamicRef", "$schema", *(() if part is root else ("$id",))):
        if keyword in part:
            raise InvalidSchema(Phrase("The schema uses “%(keyword)s”, which is not supported.", keyword=keyword))
    negated = ("not", "if")
    if any(other is part for other in in_place(beside(part, root, negated), root, negated)):
        raise InvalidSchema(Phrase("The schema refers to itself without end."))
    try:
        compile_pattern(part.get("pattern", ""))
    except re2.error:
        raise InvalidSchema(Phrase("The pattern “%(pattern)s” is not RE2 syntax.", pattern=part["pattern"])) from None


def subschemas(root: Schema) -> Iterator[Schema]:
    """Each once, also those that only a reference leads to, such as OpenAPI's components."""
    seen, waiting = set(), [root]
    while waiting:
        if isinstance(part := waiting.pop(), dict) and id(part) not in seen:
            seen.add(id(part))
            yield part
            waiting += DRAFT202012.subresources_of(part)
            if "$ref" in part and id(target := resolve(part["$ref"], root)) not in seen:
                Draft202012Validator.check_schema(target, format_checker=FormatChecker(()))
                waiting.append(target)


def in_place(schemas: list[Any], root: Schema, more: tuple[str, ...] = ()) -> list[Schema]:
    """The schemas, and all others that describe the same value, each once."""
    found: dict[int, Schema] = {}
    waiting = list(schemas)
    while waiting:
        if isinstance(part := waiting.pop(), dict) and id(part) not in found:
            found[id(part)] = part
            waiting += beside(part, root, more)
    return list(found.values())


def beside(schema: Schema, root: Schema, more: tuple[str, ...]) -> list[Any]:
    others = [other for keyword in ("allOf", "anyOf", "oneOf") for other in schema.get(keyword, [])]
    others += [schema.get(keyword) for keyword in ("then", "else", *more)]
    others += schema.get("dependentSchemas", {}).values()
    return others + ([resolve(schema["$ref"], root)] if "$ref" in schema else [])


def extras_in(parts: list[Schema]) -> list[Any]:
    """The schemas of the keys that these take without naming them. `{}` takes any value, as `true` does."""
    keywords = ("additionalProperties", "unevaluatedProperties")
    return [part[keyword] for part in parts for keyword in keywords if part.get(keyword, False) is not False]


def member_schemas(schemas: list[Any], root: Schema) -> Callable[[str], list[Any]]:
    """For an object that these describe: from a key to the schemas that name it or, if none does, take it unnamed."""
    parts = in_place(schemas, root)
    named, extras = [part["properties"] for part in parts if "properties" in part], extras_in(parts)
    return lambda key: [each[key] for each in named if key in each] or extras


def item_schemas(schemas: list[Any], root: Schema) -> Callable[[int], list[Any]]:
    """For a list that these describe: from an index to the schemas of that item."""
    parts = [(part.get("prefixItems", []), part.get("items")) for part in in_place(schemas, root)]
    parts = [(first, rest) for first, rest in parts if first or rest is not None]
    return lambda index: [first[index] if index < len(first) else rest for first, rest in parts]


def may_be_object(schema: Any, root: Schema) -> bool:
    return "object" in types_allowed(schema, root, {})


def types_allowed(schema: Any, root: Schema, known: dict[int, frozenset[str]]) -> frozenset[str]:
    """All types but those that its `type`, `enum` and `const` rule out. An integer counts as a number.

    `known` keeps the answers. Without it, the paths to a shared definition would multiply at each level.
    """

    def allowed(part: Any) -> frozenset[str]:
        if not isinstance(part, dict):
            return frozenset() if part is False else ANY_TYPE
        if id(part) not in known:
            required = [*part.get("allOf", ()), *([resolve(part["$ref"], root)] if "$ref" in part else ())]
            choices = [*([each] for each in required), *(part[key] for key in ("anyOf", "oneOf") if key in part)]
            known[id(part)] = own_types(part).intersection(*(set().union(*map(allowed, each)) for each in choices))
        return known[id(part)]

    try:
        return allowed(schema)
    except RecursionError:
        return ANY_TYPE


def own_types(part: Schema) -> frozenset[str]:
    named = [kinds] if isinstance(kinds := part.get("type", ANY_TYPE), str) else kinds
    types = frozenset("number" if kind == "integer" else kind for kind in named)
    values = [part["const"]] if "const" in part else part.get("enum")
    return types if values is None else types & set(map(type_of, values))


def type_of(value: object) -> str:
    return TYPE_NAMES[type(value)]


def resolve(reference: str, root: Schema) -> Any:
    try:
        return Registry().resolver_with_root(DRAFT202012.create_resource(root)).lookup(reference).contents
    except (TypeError, ValueError, AttributeError):  # the pointer leads through a number, say, or is no address
        raise Unresolvable(reference) from None
