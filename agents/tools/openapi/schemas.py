"""From a server's schemas, of OpenAPI or of any draft, to self-contained JSON Schema 2020-12.

One policy serves API operations and MCP tools: a keyword that cannot be checked here is left to the server.
"""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import re2

from agents.tools.openapi.parts import Part, Unsupported, follow, look_up, malformed, mapping, sequence, text
from agents.tools.schemas.schema import (
    ANY_TYPE,
    MAX_SCHEMA_CHARACTERS,
    InvalidSchema,
    Schema,
    compile_pattern,
    parse_schema,
)
from agents.wording import Phrase

MAX_PARTS = 2000  # in one operation; more would hardly fit in MAX_SCHEMA_CHARACTERS
MAX_DEPTH = 40
MAX_NOTE_CHARACTERS = 1000

BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
KEPT: dict[str, Callable[[Any], bool]] = {  # each keyword, if its value is one that JSON Schema allows
    "type": lambda value: names_types([value] if isinstance(value, str) else value),
    "enum": lambda value: isinstance(value, list),
    "format": lambda value: isinstance(value, str),
    "multipleOf": lambda value: is_finite_number(value) and value > 0,
    **dict.fromkeys(("const", "default"), lambda _value: True),
    **dict.fromkeys(("readOnly", "uniqueItems"), lambda value: isinstance(value, bool)),
    **dict.fromkeys(BOUNDS, lambda value: is_finite_number(value)),
    **dict.fromkeys(COUNTS, lambda value: is_finite_number(value) and value >= 0 and value % 1 == 0),
}
FIRST_WINS = ("description", "default", "format", "additionalProperties")


class TooLarge(Unsupported):
    def __init__(self) -> None:
        super().__init__(
            Phrase(
                "Its schemas have more than %(parts)s parts, %(levels)s levels or %(characters)s characters.",
                parts=MAX_PARTS,
                levels=MAX_DEPTH,
                characters=MAX_SCHEMA_CHARACTERS,
            )
        )


@dataclass
class Converter:
    """For one operation. References are written out, unless they form a cycle or `compact` is set."""

    root: Part
    nullable: str  # the keyword that lets a value be null
    compact: bool
    levels: int  # of properties, below which a reference gives only its type
    drops_read_only: bool = True  # an API describes what it is sent and what it returns in one schema
    parts: int = 0
    shared: list[str] = field(default_factory=list)

    @classmethod
    def attempts(cls, root: Part, nullable: str, *, drops_read_only: bool = True) -> Iterator["Converter"]:
        """Converters to try in turn, each of which makes a smaller schema than the one before.

        The last two leave the inner parts to the server.
        """
        for compact, levels in ((False, MAX_DEPTH), (True, MAX_DEPTH), (False, 3), (False, 1)):
            yield cls(root, nullable, compact, levels, drops_read_only)

    def definitions(self) -> Schema:
        found: Schema = {}
        while (index := len(found)) < len(self.shared):
            found[f"d{index}"] = self.convert({"$ref": self.shared[index]})
        return found

    def finished(self, schema: Schema) -> Schema:
        """The schema with the definitions that it refers to. Raises Unsupported or InvalidSchema."""
        if definitions := self.definitions():
            schema = schema | {"$defs": definitions}
        pieces, size = [], 0
        for piece in json.JSONEncoder(ensure_ascii=False).iterencode(schema):  # a long enum can be referred to often
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_SCHEMA_CHARACTERS:
                raise TooLarge
        if re.search(r"(?<!\\)(\\\\)*\\u0000", written := "".join(pieces)):  # a database cannot hold it
            raise malformed("schema")
        return parse_schema(written)

    def convert(self, source: Any, trail: tuple[str, ...] = ()) -> Schema:
        return without_read_only(self.combined(source, trail))

    def combined(self, source: Any, trail: tuple[str, ...]) -> Schema:
        """`trail` holds the keywords and references that led here."""
        self.parts += 1
        if self.parts > MAX_PARTS or len(trail) > MAX_DEPTH:
            raise TooLarge
        if isinstance(source, bool):
            return {} if source else {"not": {}}
        source = {} if "properties" in trail and not isinstance(source, dict) else mapping(source, "schema")
        others = [self.combined(other, (*trail, "allOf")) for other in sequence(source.get("allOf"), "allOf")]
        if "$ref" in source:
            others.append(self.referred(source["$ref"], trail))
        for keyword in ("anyOf", "oneOf"):  # forms that only a dropped keyword tells apart would fail a oneOf
            if forms := sequence(source.get(keyword), keyword):
                others.append({"anyOf": [self.convert(form, (*trail, keyword)) for form in forms]})
        schema = own_keywords(source) | self.children(source, (*trail, "properties"))
        if not self.drops_read_only:
            schema.pop("readOnly", None)
        for other in others:
            schema = merged(schema, other)
        if names := self.conditional_names(source, trail):
            schema = merged(schema, {"properties": {name: {} for name in names}})
        return or_null(schema) if source.get(self.nullable) is True else schema

    def conditional_names(self, source: Part, trail: tuple[str, ...]) -> list[str]:
        """The properties that only a condition declares. The condition is dropped, and they must still be taken."""
        cases = [source.get("then"), source.get("else")]
        for keyword in ("dependentSchemas", "dependencies"):
            cases += source[keyword].values() if isinstance(source.get(keyword), dict) else ()
        converted = (self.convert(case, (*trail, "then")) for case in cases if isinstance(case, dict))
        return [name for case in converted for name in case.get("properties", {})]

    def referred(self, reference: Any, trail: tuple[str, ...]) -> Schema:
        try:
            target = look_up(reference, self.root)
        except Unsupported:
            if "properties" in trail:
                return {}
            raise  # nothing at all would be known of the value
        if reference in trail and "properties" not in trail[trail.index(reference) :]:
            return {}  # a subtype that includes the parent which lists it
        if trail.count("properties") > self.levels or (reference in trail and self.levels < MAX_DEPTH):
            kept = ("type", "readOnly", self.nullable) if isinstance(target, dict) else ()
            return self.combined({key: target[key] for key in kept if key in target}, trail)
        if reference not in trail and not (self.compact and "properties" in trail):
            return self.combined(target, (*trail, reference))
        if reference not in self.shared:
            self.shared.append(reference)
        is_dropped = self.drops_read_only and isinstance(target, dict) and target.get("readOnly")
        read_only = {"readOnly": True} if is_dropped else {}
        return {"$ref": f"#/$defs/d{self.shared.index(reference)}", **read_only}

    def children(self, source: Part, trail: tuple[str, ...]) -> Schema:
        found: Schema = {}
        source = with_modern_children(source)
        properties = mapping(source.get("properties"), "properties")
        if isinstance(properties.get("$ref"), str):  # no draft allows it, but people include properties so
            properties = follow(properties, self.root, "properties")
        if properties:
            found["properties"] = {name: self.convert(each, trail) for name, each in properties.items()}
        if first := sequence(source.get("prefixItems"), "prefixItems"):
            found["prefixItems"] = [self.convert(each, trail) for each in first]
        for keyword in ("items", "additionalProperties"):
            if (inner := source.get(keyword)) is not None:
                found[keyword] = inner if isinstance(inner, bool) else self.convert(inner, trail)
        return found


def checkable(written: str) -> str:
    """A tool's own schema as it is, if all of it can be checked, and otherwise converted. Raises InvalidSchema."""
    with suppress(InvalidSchema):
        parse_schema(written)
        return written
    try:
        root = json.loads(written)
        if not isinstance(root, dict) or "object" not in str(root.get("type", "object")):
            raise InvalidSchema(Phrase('The schema must be a JSON object with "type": "object".'))
        root["type"] = "object"  # which arguments are in any case
        with suppress(InvalidSchema):
            return json.dumps(parse_schema(json.dumps(root, ensure_ascii=False)), ensure_ascii=False)
        for converter in Converter.attempts(root, "nullable", drops_read_only=False):
            with suppress(TooLarge):
                return json.dumps(converter.finished(converter.convert(root, ("#",))), ensure_ascii=False)
        raise TooLarge
    except Unsupported as error:
        raise InvalidSchema(error.phrase) from None
    except RecursionError:
        raise InvalidSchema(Phrase("The schema is nested too deeply.")) from None


def with_modern_children(source: Part) -> Part:
    """A tuple as 2020-12 writes it. Keys that are named by a pattern become extras, whose names the server checks."""
    if isinstance(source.get("items"), list):
        source = source | {"prefixItems": source["items"], "items": source.get("additionalItems")}
    extras = source.get("additionalProperties", source.get("unevaluatedProperties") or None)
    if forms := list(mapping(source.get("patternProperties"), "patternProperties").values()):
        forms += [] if extras in (None, False) else [extras]
        extras = forms[0] if len(forms) == 1 else {"anyOf": forms}
    return source | {"additionalProperties": extras}


def is_finite_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def names_types(value: Any) -> bool:
    if not isinstance(value, list) or not all(kind in (*ANY_TYPE, "integer") for kind in value):
        return False
    return 0 < len(value) == len(set(value))


def own_keywords(source: Part) -> Schema:
    schema = {keyword: value for keyword, value in source.items() if keyword in KEPT and KEPT[keyword](value)}
    if description := text(source.get("description"), MAX_NOTE_CHARACTERS):
        schema["description"] = description
    if isinstance(required := source.get("required"), list):
        schema["required"] = list(dict.fromkeys(text(name, 1000) for name in required))
    if isinstance(pattern := source.get("pattern"), str) and compiles(pattern):
        schema["pattern"] = pattern
    if source.get("type") == "file" or is_raw_binary(source):
        schema |= {"type": "string", "format": "binary"}
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if source.get(exclusive) is True and bound in schema:
            schema[exclusive] = schema.pop(bound)
    return schema


def is_raw_binary(source: Part) -> bool:
    """Whether the schema describes binary content in the way of OpenAPI 3.1."""
    kind = text(source.get("contentMediaType"), 200)
    return bool(kind) and "contentEncoding" not in source and not re.match("text/|.*json", kind)


def compiles(pattern: str) -> bool:
    try:
        compile_pattern(pattern)
    except (re2.error, UnicodeError):
        return False
    return True


def merged(first: Schema, second: Schema) -> Schema:
    """One schema that asks for both. Only keywords that disagree stay in an allOf."""
    schema, disputed = dict(first), {}
    for keyword, value in second.items():
        if keyword not in schema:
            schema[keyword] = value
        elif keyword == "properties":
            mine = schema[keyword]
            schema[keyword] = mine | {name: merged(mine.get(name, {}), each) for name, each in value.items()}
        elif keyword in ("required", "allOf"):
            schema[keyword] = schema[keyword] + [each for each in value if each not in schema[keyword]]
        elif keyword not in FIRST_WINS and schema[keyword] != value:
            disputed[keyword] = value
    return schema | {"allOf": [*schema.get("allOf", []), disputed]} if disputed else schema


def or_null(schema: Schema) -> Schema:
    if schema.keys() & {"$ref", "allOf", "anyOf", "const"}:
        outer = {keyword: schema.pop(keyword) for keyword in ("description", "readOnly") if keyword in schema}
        return outer | {"anyOf": [without_read_only(schema), {"type": "null"}]}
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema


def without_read_only(schema: Schema) -> Schema:
    if dropped := {name for name, each in schema.get("properties", {}).items() if each.get("readOnly")}:
        schema["properties"] = {name: each for name, each in schema["properties"].items() if name not in dropped}
        schema["required"] = [name for name in schema.get("required", []) if name not in dropped]
    return schema
